//! Makes outside text fit for a status or a terminal.

/// Longest message in any status, in bytes.
pub const MESSAGE_LIMIT: usize = 1024;
/// Longest `lastFailure.logTail`, in bytes.
pub const LOG_TAIL_LIMIT: usize = 4096;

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
pub fn some_of<T: AsRef<str>>(names: &[T], most: usize) -> String {
    let shown = names.iter().take(most).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(most) {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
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
    fn escape_sequences_are_defused() {
        assert_eq!(message("a\x1b[2Jb\nc\0"), "a [2Jb\nc ");
    }
}
