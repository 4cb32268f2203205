//! Standard output and standard error.

use std::env;
use std::io::{self, ErrorKind, IsTerminal, Write};

use anyhow::{Context, Result};
use serde::Serialize;

use super::page::{Page, is_unsafe, one_line};

/// A form of output for programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

/// The reader has seen enough, as `head` does. That is no failure.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub struct PipeClosed;

/// Where results go.
#[derive(Clone, Copy, Debug)]
pub struct Output {
    pub format: Option<Format>,
    terminal: bool,
    colour: bool,
}

impl Output {
    pub fn new(format: Option<Format>) -> Self {
        let terminal = io::stdout().is_terminal() && env::var_os("TERM").is_none_or(|name| name != "dumb");
        Self { format, terminal, colour: terminal && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) }
    }

    /// The terminal's columns and rows, if a person is reading.
    pub fn screen(self) -> Option<(usize, usize)> {
        let size = || terminal_size::terminal_size_of(io::stdout()).map(|(x, y)| (x.0.into(), y.0.into()));
        (self.terminal && self.format.is_none()).then(|| size().unwrap_or((80, 24)))
    }

    /// `report` as data if that was asked for, and else as `page` lays it out.
    pub fn render<T: Serialize>(self, report: &T, page: impl FnOnce(&T) -> Page) -> Result<String> {
        match self.format {
            Some(Format::Json) => json(report),
            Some(Format::Yaml) => yaml(report),
            None => Ok(page(report).render(self.colour)),
        }
    }

    /// For what has no other form: YAML, unless JSON was asked for.
    pub fn data(self, value: &impl Serialize) -> Result<()> {
        print(&if self.format == Some(Format::Json) { json(value) } else { yaml(value) }?)
    }

    pub fn show<T: Serialize>(self, report: &T, page: impl FnOnce(&T) -> Page) -> Result<()> {
        print(&self.render(report, page)?)
    }
}

pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(PipeClosed.into()),
        written => written.context("cannot write to standard output"),
    }
}

/// Progress, warnings and errors. If nobody can read them, the work still goes on.
pub fn remark(text: &str) {
    for line in text.lines() {
        let _ = writeln!(io::stderr(), "{}", one_line(line));
    }
}

pub fn json(value: &impl Serialize) -> Result<String> {
    // JSON needs only the first 32 control characters escaped. The others can stand only inside strings.
    let escaped = |character: char| match character {
        _ if character != '\n' && is_unsafe(character) => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    };
    Ok(serde_json::to_string_pretty(value)?.chars().map(escaped).collect::<String>() + "\n")
}

pub fn yaml(value: &impl Serialize) -> Result<String> {
    // An address or a digest stays on its key's line, where grep and sed expect it.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    let text = serde_saphyr::to_string_with_options(value, options)?;
    // JSON is YAML too, and has an escape for everything.
    if text.contains(|character| character != '\n' && character != '\t' && is_unsafe(character)) {
        return json(value);
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn data_is_safe_to_print_and_reads_back_the_same() {
        for text in ["a\x1b[2J", "b\u{9b}\u{7f}", "c\u{202e}\nd\n", "20260928.0", "true", "yes", "1e3", "0755"] {
            let value = json!({"message": text});
            for printed in [super::json(&value).unwrap(), super::yaml(&value).unwrap()] {
                assert!(!printed.replace('\n', "").contains(super::is_unsafe), "{printed:?}");
                assert_eq!(serde_saphyr::from_str::<Value>(&printed).unwrap(), value);
            }
        }
    }
}
