//! Kata's RPM builds the guest's image at each boot, in a unit that nothing is ordered after.

use std::path::Path;
use std::time::Duration;

use crate::host::{Host, QUERY_TIMEOUT, journal};
use crate::model::later;

const UNIT: &str = "kata-osbuilder-generate.service";
const DEADLINE: Duration = Duration::from_mins(10);

/// Waits while that unit is queued or runs. Gives its last words if it has failed, and fails if it is still at work.
pub fn wait(host: Host, cancelled: &dyn Fn() -> bool) -> Result<Option<String>, String> {
    if !host.root.exists(&Path::new("/usr/lib/systemd/system").join(UNIT)) {
        return Ok(None);
    }
    let ask = |command: &[&str]| host.system.run(command, QUERY_TIMEOUT).map(|it| it.stdout).unwrap_or_default();
    let deadline = later(host.system.now(), DEADLINE);
    while host.system.now() < deadline && !cancelled() {
        let properties = ask(&["systemctl", "show", "--property=ActiveState,Job", UNIT]);
        let property = |name| properties.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
        match (property("ActiveState="), property("Job=")) {
            ("activating", _) => {}
            ("failed", "" | "0") => {
                let words =
                    ask(&["journalctl", "--no-pager", "--quiet", "--output=cat", "--lines=15", "-b", "-u", UNIT]);
                return Ok(Some(journal::masked(&format!("{words}{UNIT} failed, so Kata may have no guest image"))));
            }
            (_, "" | "0") => return Ok(None),
            _ => {}
        }
        host.system.sleep(Duration::from_secs(1));
    }
    Err(format!("{UNIT} is still building Kata's guest image"))
}
