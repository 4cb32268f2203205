//! From files to documents.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde_saphyr::{Spanned, UserMessageFormatter};

use super::document::Document;
use super::lookalikes;
use super::tree::Tree;

const SIZE_LIMIT: u64 = 8 << 20;

/// The documents in files, in directories' YAML and JSON files, and on standard input for `-`.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Document>> {
    let mut documents = Vec::new();
    for path in paths {
        if path == Path::new("-") {
            documents.extend(read_one("stdin", Ok(io::stdin()))?);
            continue;
        }
        for file in files_at(path).with_context(|| format!("cannot read {}", path.display()))? {
            documents.extend(read_one(&file.display().to_string(), File::open(&file))?);
        }
    }
    Ok(documents)
}

fn files_at(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|it| ending == *it)));
    files.sort();
    Ok(files)
}

fn read_one(file: &str, source: io::Result<impl Read>) -> Result<Vec<Document>> {
    let mut bytes = Vec::new();
    let read = source.and_then(|source| source.take(SIZE_LIMIT + 1).read_to_end(&mut bytes));
    if read.with_context(|| format!("cannot read {file}"))? as u64 > SIZE_LIMIT {
        bail!("{file} is larger than {} MiB; give only sandbar's objects", SIZE_LIMIT >> 20);
    }
    // A byte order mark decides, as PowerShell's `>` writes UTF-16.
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    if let Some((before, _)) = text.split_once(char::REPLACEMENT_CHARACTER).filter(|_| is_damaged) {
        bail!("{file}:{}: this is not UTF-8; save the file as UTF-8", before.split('\n').count());
    }
    parse(file, &text)
}

pub fn parse(file: &str, text: &str) -> Result<Vec<Document>> {
    // Joined files have a byte order mark at the start of each part.
    let text = text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");
    // `helm get values` prints a heading, and under it `null` for no values.
    let text = match ["USER-SUPPLIED VALUES:", "COMPUTED VALUES:"].iter().find_map(|heading| text.strip_prefix(heading))
    {
        Some(values) if values.trim() == "null" => "{}",
        values => values.unwrap_or(&text),
    };
    let values = |text: &str| Some(documents(file, text).ok()?.into_iter().map(|document| document.value).collect());
    if let Some(mistake) = lookalikes::find(text, &values) {
        bail!("{file}:{mistake}");
    }
    documents(file, text)
}

fn documents(file: &str, text: &str) -> Result<Vec<Document>> {
    let trees: Vec<Spanned<Tree>> = serde_saphyr::from_multiple(text).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line());
        anyhow!(
            "{file}:{line}: this is not valid YAML: {}",
            error.without_snippet().render_with_formatter(&UserMessageFormatter)
        )
    })?;
    let document = |tree: Spanned<Tree>| {
        let mut lines = BTreeMap::from([(String::new(), tree.referenced.line())]);
        Document { value: tree.value.into_json("", &mut lines), file: file.to_owned(), lines }
    };
    let documents: Vec<_> = trees.into_iter().flat_map(Tree::unlisted).map(document).collect();
    match documents.iter().find(|document| !document.value.is_object() && !document.value.is_null()) {
        Some(odd) => bail!("{}: expected fields, written as `name: value`", odd.place("")),
        None => Ok(documents.into_iter().filter(|document| document.value.is_object()).collect()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const CLEAN: &str = "kind: A\nspec:\n  list:\n  - name: x\n    config: |\n      a = 1\n---\nkind: B\n";

    fn values(bytes: &[u8]) -> Vec<Value> {
        read_one("f", Ok(bytes)).unwrap().into_iter().map(|document| document.value).collect()
    }

    #[test]
    fn files_read_the_same_however_they_were_saved() {
        let first = json!({"kind": "A", "spec": {"list": [{"name": "x", "config": "a = 1\n"}]}});
        let clean = [first, json!({"kind": "B"})];
        let wide = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{CLEAN}").encode_utf16().flat_map(unit).collect();
        for bytes in [
            Vec::from(CLEAN),
            format!("\u{feff}# é\n---\n{CLEAN}---\n# nothing\n---\n").replace('\n', "\r\n").into(),
            CLEAN.replace("kind: B", "\u{feff}kind: B").into(),
            json!({"kind": "List", "items": clean}).to_string().into(),
            wide(u16::to_le_bytes),
            wide(u16::to_be_bytes),
        ] {
            assert_eq!(values(&bytes), clean);
        }
    }

    #[test]
    fn a_field_is_placed_at_its_line_or_its_parents() {
        let documents = parse("f", &format!("# one\r\n{}", CLEAN.replace('\n', "\r\n"))).unwrap();
        let places = ["spec.list[0].config", "spec.list[0].missing", "spec.list", "other"];
        assert_eq!(places.map(|path| documents[0].place(path)), ["f:6", "f:5", "f:4", "f:2"]);
        assert_eq!(documents[1].place("kind"), "f:9");
    }

    #[test]
    fn a_character_that_only_looks_right_is_named_at_its_line() {
        let harmless = "# a\u{a0}“note”\nnote: it’s 5\u{a0}km – or “so”\ntext: |\n  a\u{a0}= “b”\n";
        assert_eq!(values(harmless.as_bytes())[0]["text"], "a\u{a0}= “b”\n");
        assert_eq!(values("a: \"say “hi”\"\nb: '\u{a0}'".as_bytes()), [json!({"a": "say “hi”", "b": "\u{a0}"})]);
        for (lines, said) in [
            ("apiVersion:\u{a0}v1\nkind: A", "f:5: column 12 has a no-break space (U+00A0)"),
            ("spec:\n\u{a0}\u{a0}nodeSelector: {a: b}", "f:6: column 1 has a no-break space"),
            ("kind: A\u{a0}", "f:5: column 8 has a no-break space"),
            ("nodeSelector:\n  pool:\u{202f}metal", "f:6: column 8 has a no-break space (U+202F)"),
            ("a: \"say “hi”\"\nkind:\u{3000}A", "f:6: column 6 has an unusual space"),
            ("\u{200b}kind: A", "f:5: column 1 has an invisible character"),
            ("kind: Sandbox\u{ad}Pool", "f:5: column 14 has an invisible character"),
            ("labels: {a: “true”}", "f:5: column 13 has a curly quote"),
            ("list:\n– a\n– b", "f:6: column 1 has a long dash"),
            ("kind： A\nspec: {}", "f:5: column 5 has a wide colon"),
        ] {
            let before = if lines.contains("say") { "#\n".repeat(4) } else { harmless.to_owned() };
            let refusal = parse("f", &format!("{before}{lines}\n")).unwrap_err().to_string();
            assert!(refusal.starts_with(said), "{lines:?}: {refusal}");
        }
    }

    #[test]
    fn what_cannot_be_read_is_refused_with_its_line() {
        let refusal = |bytes: &[u8]| read_one("f", Ok(bytes)).unwrap_err().to_string();
        assert!(refusal(b"a: 1\na: 2\n").starts_with("f:2: this is not valid YAML"));
        assert!(refusal(b"a: 1\nb: caf\xe9\n").starts_with("f:2: this is not UTF-8"));
        assert!(refusal(b"a: 1\n---\njust words\n").starts_with("f:3: expected fields"));
        assert!(refusal("[".repeat(100_000).as_bytes()).starts_with("f:1: this is not valid YAML"));
        assert!(read_one("f", Ok(io::repeat(b' '))).unwrap_err().to_string().contains("larger than 8 MiB"));
    }
}
