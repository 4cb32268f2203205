//! Characters from web pages and word processors that look like YAML's own. Some break a file lines further down, and
//! others change its meaning in silence. In prose they are harmless, so the parser decides which matter.

use serde_json::Value;

/// What the character is called, and what was meant.
fn lookalike(character: char) -> Option<(&'static str, &'static str)> {
    Some(match character {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => ("a no-break space", " "),
        '\u{1680}' | '\u{2000}'..='\u{200a}' | '\u{205f}' | '\u{3000}' => ("an unusual space", " "),
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => ("an invisible character", ""),
        '“' | '”' | '„' => ("a curly quote", "\""),
        '‘' | '’' | '‚' => ("a curly quote", "'"),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => ("a long dash", "-"),
        '：' => ("a wide colon", ":"),
        _ => return None,
    })
}

fn retyped(text: &str, only_blanks: bool) -> String {
    let mut plain = String::new();
    for character in text.chars() {
        match lookalike(character).filter(|(_, meant)| !only_blanks || meant.trim().is_empty()) {
            Some((_, meant)) => plain.push_str(meant),
            None => plain.push(character),
        }
    }
    plain
}

/// Whether they differ in nothing but prose.
fn agree(read: &Value, meant: &Value) -> bool {
    match (read, meant) {
        (Value::Object(read), Value::Object(meant)) => {
            read.keys().eq(meant.keys()) && read.values().zip(meant.values()).all(|(read, meant)| agree(read, meant))
        }
        (Value::Array(read), Value::Array(meant)) => {
            read.len() == meant.len() && read.iter().zip(meant).all(|(read, meant)| agree(read, meant))
        }
        (Value::String(read), Value::String(meant)) => {
            let is_name = meant.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:@".contains(&byte));
            read == meant || !is_name && retyped(read, false) == retyped(meant, false)
        }
        _ => read == meant,
    }
}

/// `LINE: ...` for the first lookalike that changes what `parse` reads.
pub fn find(text: &str, parse: &dyn Fn(&str) -> Option<Value>) -> Option<String> {
    let found: Vec<_> = text.char_indices().filter_map(|(at, it)| Some((at, it, lookalike(it)?))).collect();
    found.first()?;
    // Curly quotes inside a quoted text break it once they are retyped.
    let (only_blanks, meant) = [false, true].into_iter().find_map(|only| Some((only, parse(&retyped(text, only))?)))?;
    let is_harmless_up_to = |end: usize| {
        parse(&(text[..end].to_owned() + &retyped(&text[end..], only_blanks))).is_some_and(|read| agree(&read, &meant))
    };
    if is_harmless_up_to(text.len()) {
        return None;
    }
    let first = found.partition_point(|(at, character, _)| is_harmless_up_to(at + character.len_utf8()));
    let &(at, character, (name, meant)) = found.get(first)?;
    let (line, column) = (text[..at].split('\n').count(), text[..at].rsplit('\n').next()?.chars().count() + 1);
    let remedy = match meant {
        "" => "delete it".to_owned(),
        " " => "type a plain space in its place".to_owned(),
        _ => format!("type {meant} in its place"),
    };
    Some(format!("{line}: column {column} has {name} (U+{:04X}); {remedy}", u32::from(character)))
}
