//! Configurations that cannot be written.

use std::path::Path;

use crate::effective::assert_only_added;
use crate::host::{CRI_2, DROP_IN, Host, IMPORTS, MAIN, UNIT, UNIT_DROP_IN, config, kata, runsc};

const MOUNT: &str = "/etc/containerd/read-only";
const COPY: &str = "/etc/sandbar/etc/containerd/config.toml";

fn host(release: &'static str, main: &str, command: &str) -> Host {
    Host::containerd(release, main).with(MOUNT, "").with(UNIT, format!("[Service]\r\nExecStart={command}\r\n"))
}

#[test]
fn an_imported_directory_that_can_be_written_is_used() {
    let main = config(3, "imports = ['/etc/containerd/conf.d/*.toml', '/srv/conf.d/*.toml']");
    host("2.1.4", &main, "containerd").round_trip(&["/srv/conf.d/50-sandbar-handlers.toml"]);
}

#[test]
fn otherwise_the_unit_reads_a_copy() {
    for (command, setting) in [
        ("/usr/bin/containerd --config ${CONFIG}", format!("Environment=CONFIG={COPY}")),
        ("/usr/bin/containerd", format!("ExecStart=\nExecStart=/usr/bin/containerd --config {COPY}")),
        ("containerd\\\n# why\n  -c /a $ARGS", format!("ExecStart=\nExecStart=containerd -c /a $ARGS -c {COPY}")),
    ] {
        for (release, version) in [("1.7.27", 2), ("2.1.4", 3)] {
            let before = host(release, &config(version, IMPORTS), command);
            let enabled = before.round_trip(&[COPY, UNIT_DROP_IN]);
            assert_eq!(enabled.text(UNIT_DROP_IN).split_once("[Service]\n").unwrap().1, format!("{setting}\n"));
            assert_only_added(&before, &enabled.clone().with(MAIN, enabled.text(COPY)), &["kata"]);
            let removals = enabled.plan(&[]).unwrap().edits.into_iter().map(|edit| edit.path);
            assert_eq!(removals.collect::<Vec<_>>(), [UNIT_DROP_IN, COPY].map(Path::new));
        }
    }
}

#[test]
fn the_copy_follows_its_original_and_is_mended() {
    let before = host("1.7.27", &config(2, ""), "containerd");
    let enabled = before.having(&[kata()]);
    for damaged in [enabled.clone().without(COPY), enabled.clone().without(UNIT_DROP_IN), before.having(&[runsc()])] {
        damaged.having(&[kata()]).assert_same(&enabled);
    }
    let updated = enabled.clone().edited(MAIN, |text| format!("{text}[{CRI_2}]\nsandbox_image = 'new'\n"));
    assert!(updated.having(&[kata()]).text(COPY).contains("sandbox_image"));
    // No restart is spent on moving the handlers.
    assert_eq!(enabled.without(MOUNT).plan(&[kata()]).unwrap().edits, []);
    assert_eq!([COPY, MAIN].map(|path| before.runtime.mode_for(Path::new(path))), [0o600, 0o644]);
}

#[test]
fn the_last_drop_in_has_the_units_command() {
    let theirs = "/usr/lib/systemd/system/runtime.service.d/10-flatcar.conf";
    let host = host("2.1.4", &config(3, ""), "containerd").with(theirs, "ExecStart=\nExecStart=containerd -c $FILE");
    assert!(host.having(&[kata()]).text(UNIT_DROP_IN).contains("Environment=FILE="));
}

#[test]
fn what_cannot_be_written_or_copied_is_refused() {
    host("2.1.4", &config(3, ""), "/opt/wrapper").assert_unsafe(&[MAIN, "read-only", "--config"]);
    let relative = host("2.1.4", &config(3, "imports = ['more.toml']"), "containerd");
    relative.with("/etc/containerd/more.toml", "oom_score = 1").assert_unsafe(&[MAIN, "read-only"]);
    let locked = Host::containerd("2.1.4", config(3, IMPORTS)).having(&[kata()]).with(MOUNT, "");
    assert_eq!(locked.plan(&[kata()]).unwrap().edits, []);
    locked.assert_refuses(&[], "ConfigUnsafe", &[DROP_IN, "read-only"]);
}
