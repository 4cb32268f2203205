//! Go's `filepath.Glob`, by which containerd finds imports. Unlike a shell's, its `*` matches a leading dot.

use std::path::{Path, PathBuf};

use super::draft::{Draft, MAX_FILES, too_many_files};
use crate::types::Result;

pub(crate) fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '[', '\\'])
}

pub(crate) fn expand(files: &Draft, pattern: &Path) -> Result<Vec<PathBuf>> {
    let mut found = vec![PathBuf::new()];
    let mut expanding = false;
    for part in pattern.iter().map(|part| part.to_string_lossy()) {
        expanding |= is_pattern(&part);
        let mut next = Vec::new();
        for dir in found {
            if expanding {
                let entries = files.list(&dir)?.into_iter().filter(|entry| matches(&part, &entry.name));
                next.extend(entries.map(|entry| dir.join(entry.name)));
            } else {
                next.push(dir.join(&*part));
            }
        }
        if next.len() > MAX_FILES {
            return Err(too_many_files(pattern));
        }
        found = next;
    }
    Ok(found)
}

pub fn matches(pattern: &str, name: &str) -> bool {
    let (pattern, name): (Vec<char>, Vec<char>) = (pattern.chars().collect(), name.chars().collect());
    let (mut pattern, mut name) = (&pattern[..], &name[..]);
    let mut last_star = None;
    loop {
        if let ['*', rest @ ..] = pattern {
            pattern = rest;
            last_star = Some((pattern, name));
        } else if pattern.is_empty() && name.is_empty() {
            return true;
        } else if let Some(rest) = name.first().and_then(|&next| consume(pattern, next)) {
            (pattern, name) = (rest, &name[1..]);
        } else if let Some((after_star, [_, shorter @ ..])) = last_star {
            (pattern, name) = (after_star, shorter);
            last_star = Some((pattern, name));
        } else {
            return false;
        }
    }
}

/// The rest of the pattern, if its first term matches the character.
fn consume(pattern: &[char], next: char) -> Option<&[char]> {
    let (negated, mut rest) = match pattern {
        ['?', rest @ ..] => return Some(rest),
        ['[', '^', rest @ ..] => (true, rest),
        ['[', rest @ ..] => (false, rest),
        _ => return literal(pattern).filter(|(wanted, _)| *wanted == next).map(|(_, rest)| rest),
    };
    let mut matched = false;
    loop {
        let (low, after) = literal(rest)?;
        let (high, after) = if let ['-', range_end @ ..] = after { literal(range_end)? } else { (low, after) };
        matched |= (low..=high).contains(&next);
        match after {
            [']', after @ ..] => return (matched != negated).then_some(after),
            _ => rest = after,
        }
    }
}

fn literal(pattern: &[char]) -> Option<(char, &[char])> {
    match pattern {
        ['\\', first, rest @ ..] | [first, rest @ ..] => Some((*first, rest)),
        [] => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn matches_as_go_does() {
        for (pattern, name, expected) in [
            ("*.toml", "a.toml", true),
            ("*.toml", ".hidden.toml", true),
            ("*.toml", "a.toml.bak", false),
            ("*a*b", "xaxab", true),
            ("[0-9][0-9]-*", "50-x", true),
            ("[^0-4]*", "40-x", false),
            ("[ab]?*", "a", false),
            ("\\**", "*x", true),
            ("[*", "[x", false),
        ] {
            assert_eq!(super::matches(pattern, name), expected, "{pattern} on {name}");
        }
    }
}
