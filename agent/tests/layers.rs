//! The agent's folders import one way, and its core is pure.
#![expect(clippy::unwrap_used, reason = "a helper fails its test by panicking")]

use std::fs;
use std::path::{Path, PathBuf};

/// Each folder, and what it may use beside the API's types.
const ARROWS: [(&str, &[&str]); 8] = [
    ("model", &["sandbar_runtime_config"]),
    ("decide", &["model", "sandbar_runtime_config"]),
    ("host", &["model", "sandbar_runtime_config"]),
    ("cluster", &["model", "sandbar_service"]),
    ("install", &["host", "model", "sandbar_payload", "sandbar_runtime_config"]),
    ("observe", &["install", "host", "model", "sandbar_payload", "sandbar_runtime_config"]),
    ("act", &["install", "host", "cluster", "model", "sandbar_runtime_config"]),
    (
        "run",
        &[
            "act",
            "observe",
            "install",
            "cluster",
            "host",
            "decide",
            "model",
            "sandbar_runtime_config",
            "sandbar_service",
        ],
    ),
];
const IMPURE: [&str; 10] = [
    "std::fs",
    "std::env",
    "std::thread",
    "std::process",
    "tokio",
    "Client",
    "::now()",
    "fastrand",
    "nix::",
    "tracing",
];

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Each file below `dir`, with its text up to its tests.
fn files(dir: &Path) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).filter(|it| !it.ends_with("tests"));
    let code =
        |path: &Path| fs::read_to_string(path).unwrap().split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![(path.clone(), code(&path))] }).collect()
}

#[test]
fn there_are_eight_folders_and_each_imports_only_what_its_arrow_names() {
    assert_eq!(fs::read_dir(source()).unwrap().count(), ARROWS.len() + ["lib.rs", "main.rs"].len());
    let crates = ["sandbar_payload", "sandbar_runtime_config", "sandbar_service"].map(|it| (it, format!("{it}::")));
    let folders = ARROWS.map(|(folder, _)| (folder, format!("crate::{folder}")));
    for (folder, allowed) in ARROWS {
        for (path, code) in files(&source().join(folder)) {
            assert!(!code.contains("crate::{"), "{} hides its imports", path.display());
            for (name, _) in folders.iter().chain(&crates).filter(|(_, import)| code.contains(import)) {
                assert!(*name == folder || allowed.contains(name), "{} imports {name}", path.display());
            }
        }
    }
}

#[test]
fn the_core_has_no_io_clock_or_chance() {
    for dir in [source().join("model"), source().join("decide"), source().join("../../controller/rules/src")] {
        for (path, code) in files(&dir) {
            assert_eq!(IMPURE.iter().find(|word| code.contains(**word)), None, "{}", path.display());
        }
    }
}

#[test]
fn only_events_edit_the_state() {
    for (path, code) in files(&source()) {
        assert!(!code.contains("&mut State") && !code.contains("state_mut"), "{}", path.display());
        assert!(!code.contains("struct_excessive_bools") || path.ends_with("model/progress.rs"), "{}", path.display());
    }
}
