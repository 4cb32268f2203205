//! Quotes the host's journal, without its secrets.

use jiff::Timestamp;
use sandbar_api::text;

use super::{QUERY_TIMEOUT, System};

const LINES: usize = 15;
const SECRET_WORDS: [&str; 10] =
    ["password", "passwd", "secret", "token", "credential", "auth", "bearer", "apikey", "_key", "-key"];

/// The last words of `unit` and of the shims since `since`. Complaints are preferred, as a runtime says
/// much after the line that matters.
pub fn tail(system: &dyn System, unit: &str, since: Timestamp) -> Option<String> {
    let (own, about) = (format!("_SYSTEMD_UNIT={unit}"), format!("UNIT={unit}"));
    let since = format!("--since=@{}", since.as_second());
    let options = ["journalctl", "--no-pager", "--quiet", "--output=cat", "--lines=500", &since];
    let command = [&options[..], &[&own, "+", &about, "+", "SYSLOG_IDENTIFIER=kata"]].concat();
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
    text::log_tail(&output.lines().map(mask_line).collect::<Vec<_>>().join("\n"))
}

/// Quoting differs between programs, so all that follows a secret's name goes.
fn mask_line(line: &str) -> String {
    let lower = line.to_ascii_lowercase();
    let value_starts = SECRET_WORDS.iter().flat_map(|word| lower.match_indices(word)).filter_map(|(start, _)| {
        let name_end = lower[start..].trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        let rest = name_end.trim_start_matches([' ', '"', '\'', '\\']);
        let assigned = rest.starts_with([':', '=']) && !lower[..start].ends_with("un");
        (assigned || lower[start..].starts_with("bearer ")).then(|| lower.len() - name_end.len())
    });
    let line = value_starts.min().map_or_else(|| line.to_owned(), |end| format!("{} [masked]", &line[..end]));
    line.split(' ').map(mask_userinfo).collect::<Vec<_>>().join(" ")
}

fn mask_userinfo(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else { return word.to_owned() };
    match rest.split('/').next().and_then(|authority| authority.rfind('@')) {
        Some(at) => format!("{scheme}://[masked]{}", &rest[at..]),
        None => word.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_however_they_are_quoted() {
        for line in [
            "12| password = \"hunter2\"",
            r#"msg="starting" config="{\"Password\":\"hunter2\"}""#,
            "Start cri plugin with config {Auth:{Username:me Password:hunter2}}",
            "header Bearer hunter2",
            "fetch https://me:hunter2@mirror.test/v2/ failed",
            "api_key=hunter2",
            "X-Api-Key: hunter2",
            "secret-access-key-id = hunter2",
            "IDENTITY_TOKEN=hunter2 é",
        ] {
            assert!(!masked(line).contains("hunter2"), "{line}");
        }
    }

    #[test]
    fn the_cause_stays_readable() {
        for line in ["no runtime for \"runsc\" is configured", "401 Unauthorized: authentication required"] {
            assert_eq!(masked(line), line);
        }
    }

    #[test]
    fn a_complaint_is_not_drowned_by_routine() {
        let journal = format!("level=warning msg=\"failed to load plugin\"\n{}", "level=info msg=serving\n".repeat(99));
        assert_eq!(telling_lines(&journal), "level=warning msg=\"failed to load plugin\"");
    }
}
