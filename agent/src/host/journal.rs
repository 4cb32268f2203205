//! Quotes the host's journal, without its secrets.

use jiff::Timestamp;
use sandbar_api::text;

use super::{QUERY_TIMEOUT, System};

const LINES: usize = 15;

/// The last words of `unit` and of the shims since `since`. Complaints are preferred, as a runtime says
/// much after the line that matters.
pub fn tail(system: &dyn System, unit: &str, since: Timestamp) -> Option<String> {
    let (own, about) = (format!("_SYSTEMD_UNIT={unit}"), format!("UNIT={unit}"));
    let since = format!("--since=@{}", since.as_second());
    let options = ["journalctl", "--no-pager", "--quiet", "--output=cat", "--lines=500", &since];
    // Any user can write to the journal, with any field that does not begin with an underscore.
    let command = [&options[..], &[&own, "+", &about, "_PID=1", "+", "SYSLOG_IDENTIFIER=kata", "_UID=0"]].concat();
    let output = system.run(&command, QUERY_TIMEOUT).ok().filter(|output| output.success)?;
    Some(masked(&telling_lines(&output.stdout))).filter(|tail| !tail.is_empty())
}

fn telling_lines(journal: &str) -> String {
    let routine = |line: &&str| line.contains("level=info") || line.contains("level=debug");
    let mut lines: Vec<&str> = journal.lines().filter(|line| !routine(line)).collect();
    if lines.is_empty() {
        lines = journal.lines().collect();
    }
    lines[lines.len().saturating_sub(LINES)..].join("\n")
}

/// The end of a program's output, fit for a log or a status.
pub fn masked(output: &str) -> String {
    text::log_tail(&text::masked(output))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_complaint_is_not_drowned_by_routine() {
        let journal = format!("level=warning msg=\"failed to load plugin\"\n{}", "level=info msg=serving\n".repeat(99));
        assert_eq!(telling_lines(&journal), "level=warning msg=\"failed to load plugin\"");
    }
}
