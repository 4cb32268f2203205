//! Text for people. Everything on a page passes through [`one_line`], so nothing from a cluster or a file can steer
//! the terminal.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;

/// What a piece of text means to the reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Busy,
    Wary,
    Bad,
}

impl Tone {
    pub fn of(self, text: impl AsRef<str>) -> Span {
        Span { tone: self, text: one_line(text.as_ref()) }
    }

    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Faint => Style::new().dimmed(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Busy => AnsiColor::Cyan.on_default(),
            Self::Wary => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default().bold(),
        }
    }
}

/// Safe text in one tone.
#[derive(Clone, Debug)]
pub struct Span {
    tone: Tone,
    text: String,
}

impl Span {
    fn width(&self) -> usize {
        self.text.chars().count()
    }
}

pub fn plain(text: impl AsRef<str>) -> Span {
    Tone::Plain.of(text)
}

/// Lines to print.
#[derive(Clone, Debug, Default)]
pub struct Page {
    lines: Vec<Vec<Span>>,
}

impl Page {
    pub fn line(&mut self, spans: impl IntoIterator<Item = Span>) {
        self.lines.push(spans.into_iter().collect());
    }

    pub fn text(&mut self, text: impl AsRef<str>) {
        self.line([plain(text)]);
    }

    pub fn append(&mut self, other: Self) {
        self.lines.extend(other.lines);
    }

    /// One empty line, but never the first or a second.
    pub fn gap(&mut self) {
        if self.lines.last().is_some_and(|line| !line.is_empty()) {
            self.lines.push(Vec::new());
        }
    }

    /// A heading and its indented lines, or nothing if there are none.
    pub fn section<T: AsRef<str>>(&mut self, heading: &str, lines: impl IntoIterator<Item = T>) {
        let mut lines = lines.into_iter().peekable();
        if lines.peek().is_some() {
            self.gap();
            self.line([Tone::Strong.of(heading)]);
            lines.for_each(|line| self.text(format!("  {}", line.as_ref())));
        }
    }

    /// Aligned columns, under `headings` if there are any.
    pub fn table(&mut self, indent: usize, headings: &[&str], mut rows: Vec<Vec<Span>>) {
        if !headings.is_empty() && !rows.is_empty() {
            rows.insert(0, headings.iter().map(|heading| Tone::Faint.of(heading)).collect());
        }
        let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
        let widest = |column| rows.iter().filter_map(|row| row.get(column)).map(Span::width).max().unwrap_or(0);
        let widths: Vec<usize> = (0..columns).map(widest).collect();
        for row in rows {
            let (mut line, mut padding) = (Vec::new(), indent);
            for (cell, width) in row.into_iter().zip(&widths) {
                let next = width - cell.width() + 2;
                line.extend([plain(" ".repeat(padding)), cell]);
                padding = next;
            }
            self.line(line);
        }
    }

    /// Cuts the page to fit a screen, so that a redraw does not scroll.
    pub fn clipped(mut self, columns: usize, rows: usize) -> Self {
        if self.lines.len() > rows {
            let kept = rows.saturating_sub(1);
            let note = format!("({} more lines do not fit)", self.lines.len() - kept);
            self.lines.truncate(kept);
            self.line([Tone::Faint.of(note)]);
        }
        for line in self.lines.iter_mut().filter(|line| line.iter().map(Span::width).sum::<usize>() > columns) {
            let mut room = columns.saturating_sub(3);
            for span in line.iter_mut() {
                span.text = span.text.chars().take(room).collect();
                room -= span.width();
            }
            line.push(plain("..."));
        }
        self
    }

    pub fn render(&self, colour: bool) -> String {
        let mut all = String::new();
        for line in &self.lines {
            let mut text = String::new();
            for span in line.iter().filter(|span| !span.text.is_empty()) {
                let style = if colour { span.tone.style() } else { Style::new() };
                let _ = write!(text, "{style}{}{style:#}", span.text);
            }
            all.push_str(text.trim_end());
            all.push('\n');
        }
        all
    }
}

/// Whether a terminal would obey the character, or reorder the line for it.
pub fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn one_line(text: &str) -> String {
    text.replace(is_unsafe, " ")
}

/// `1 node`, `2 nodes`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `700 MiB`, `2.1 GiB`.
pub fn size(bytes: i64) -> String {
    match bytes >> 20 {
        ..1 => format!("{} KiB", bytes >> 10),
        mebibytes @ ..1024 => format!("{mebibytes} MiB"),
        mebibytes => format!("{}.{} GiB", mebibytes >> 10, mebibytes % 1024 * 10 / 1024),
    }
}

/// `45s`, `12m`, `3h`, `9d`. A time ahead of this machine's clock is `0s`.
pub fn age(since: Timestamp, now: Timestamp) -> String {
    match now.duration_since(since).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_cannot_steer_the_terminal_or_forge_a_line() {
        let mut page = Page::default();
        page.line([Tone::Bad.of("a\x1b[2Jb\u{9b}1m\nc\u{202e}d\r")]);
        assert_eq!(page.render(false), "a [2Jb 1m c d\n");
        assert_eq!(page.render(true), "\x1b[1m\x1b[31ma [2Jb 1m c d \x1b[0m\n");
    }

    #[test]
    fn a_clipped_page_fits_and_says_what_is_missing() {
        let mut page = Page::default();
        (0..5).for_each(|_| page.line([plain("é".repeat(20)), plain("x".repeat(20))]));
        let cut = format!("{}xxxxxxx...\n", "é".repeat(20));
        assert_eq!(page.clone().clipped(30, 3).render(false), format!("{cut}{cut}(3 more lines do not fit)\n"));
        assert_eq!(page.clipped(0, 0).render(false), "...\n");
    }
}
