//! The committed files are what the types make today.

use std::path::Path;

#[test]
fn committed_files_match_the_types() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..");
    for (path, text) in sandbar_schema::files().unwrap() {
        let committed = std::fs::read_to_string(repository.join(&path)).unwrap_or_default();
        assert!(committed == text, "{path} is out of date; run `make generate`");
    }
}

#[test]
fn the_reference_explains_every_condition() {
    let (_, page) = sandbar_schema::files().unwrap().into_iter().find(|(path, _)| path == "docs/api.md").unwrap();
    let constants = include_str!("../../src/conditions.rs").lines().filter(|line| line.starts_with("pub const"));
    let conditions: Vec<_> = constants.filter_map(|line| line.split('"').nth(1)).collect();
    assert!(conditions.contains(&"Ready"));
    for condition in conditions {
        assert!(page.contains(&format!("\n| `{condition}` |")), "add {condition} to reference.md");
    }
}
