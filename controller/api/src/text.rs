//! Makes outside text fit for a status or a terminal.

use std::fmt::Display;

/// Longest message in any status, in bytes.
pub const MESSAGE_LIMIT: usize = 1024;
/// Longest `lastFailure.logTail`, in bytes.
pub const LOG_TAIL_LIMIT: usize = 4096;

/// What stands in place of a secret.
pub const MASK: &str = "[masked]";

const SECRET_WORDS: [&str; 12] = [
    "password",
    "passwd",
    "secret",
    "token",
    "credential",
    "auth",
    "bearer",
    "apikey",
    "accesskey",
    "privatekey",
    "_key",
    "-key",
];
const ELLIPSIS: &str = "...";

/// The start of `text`, within [`MESSAGE_LIMIT`] and without control characters.
pub fn message(text: &str) -> String {
    let text = printable(text);
    if text.len() <= MESSAGE_LIMIT {
        return text;
    }
    format!("{}{ELLIPSIS}", &text[..text.floor_char_boundary(MESSAGE_LIMIT - ELLIPSIS.len())])
}

/// The end of `text`, within [`LOG_TAIL_LIMIT`] and without control characters.
pub fn log_tail(text: &str) -> String {
    let text = printable(text);
    if text.len() <= LOG_TAIL_LIMIT {
        return text;
    }
    format!("{ELLIPSIS}{}", &text[text.ceil_char_boundary(text.len() - LOG_TAIL_LIMIT + ELLIPSIS.len())..])
}

/// Replaces what a terminal would obey. Line breaks stay.
pub fn printable(text: &str) -> String {
    text.trim().chars().map(|c| if c.is_control() && c != '\n' { ' ' } else { c }).collect()
}

/// `a, b, c and 4 more`.
pub fn some_of<T: Display>(names: &[T], most: usize) -> String {
    let shown = names.iter().take(most).map(T::to_string).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(most) {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// `text` without passwords, tokens, and URLs' logins and queries. Nothing else is cut.
pub fn masked(text: &str) -> String {
    text.split('\n').map(|line| mask_values(&mask_queries(&mask_logins(line)))).collect::<Vec<_>>().join("\n")
}

/// Quoting differs between programs, so all that follows a secret's name goes.
fn mask_values(line: &str) -> String {
    let lower = line.to_ascii_lowercase();
    let value_starts = SECRET_WORDS.iter().flat_map(|word| lower.match_indices(word)).filter_map(|(start, _)| {
        let name_end = lower[start..].trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        let rest = name_end.trim_start_matches([' ', '"', '\'', '\\']);
        let assigned = rest.starts_with([':', '=']) && !lower[..start].ends_with("un");
        (assigned || lower[start..].starts_with("bearer ")).then(|| lower.len() - name_end.len())
    });
    value_starts.min().map_or_else(|| line.to_owned(), |end| format!("{} {MASK}", &line[..end]))
}

fn mask_logins(line: &str) -> String {
    let parts = line.split("://").enumerate().map(|(index, part)| {
        let authority = part.split(|c: char| c == '/' || c.is_whitespace()).next().filter(|_| index > 0);
        authority.and_then(|it| it.rfind('@')).map_or_else(|| part.to_owned(), |at| format!("{MASK}{}", &part[at..]))
    });
    parts.collect::<Vec<_>>().join("://")
}

/// A query may be a signature.
fn mask_queries(line: &str) -> String {
    let ends_url = |c: char| c == '"' || c.is_whitespace();
    let words = line.split_inclusive(ends_url).map(|word| {
        let url = word.trim_end_matches(ends_url);
        match url.split_once("://").and_then(|(_, rest)| rest.split_once('?')) {
            Some((_, query)) if !query.is_empty() => {
                format!("{}{MASK}{}", &url[..url.len() - query.len()], &word[url.len()..])
            }
            _ => word.to_owned(),
        }
    });
    words.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_is_cut_between_characters() {
        let text = format!("start{}end", "é".repeat(1 << 20));
        assert!(message(&text).len() <= MESSAGE_LIMIT && message(&text).starts_with("start"));
        assert!(log_tail(&text).len() <= LOG_TAIL_LIMIT && log_tail(&text).ends_with("end"));
    }

    #[test]
    fn secrets_are_masked_however_they_are_quoted() {
        for line in [
            "12| password = \"hunter2\"",
            r#"msg="starting" config="{\"Password\":\"hunter2\"}""#,
            "Start cri plugin with config {Auth:{Username:me Password:hunter2}}",
            "header Bearer hunter2",
            "fetch https://me:hunter2@mirror.test/v2/ failed",
            "proxies=http://a:b@one,http://me:hunter2@two",
            "GET \"https://mirror.test/a.tar?back=https://b&sig=hunter2\" failed",
            "privateKey: hunter2",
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
        for line in [
            "no runtime for \"runsc\" is configured",
            "401 Unauthorized: authentication required",
            "is https://a.test/b there?\r\nask me@a.test\n",
        ] {
            assert_eq!(masked(line), line);
        }
    }

    #[test]
    fn escape_sequences_are_defused() {
        assert_eq!(message("a\x1b[2Jb\nc\0"), "a [2Jb\nc ");
    }
}
