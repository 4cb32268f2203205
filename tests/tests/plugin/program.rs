//! Runs the plugin as a user does.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use sandbar_tests::{Cluster, Value, run, try_run};

/// Cargo puts it one directory above the tests.
pub fn path() -> PathBuf {
    let path = env::current_exe().unwrap_or_default().with_file_name("../kubectl-sandbar");
    assert!(path.exists(), "there is no {}: run `cargo build --package kubectl-sandbar`", path.display());
    path
}

/// Takes the words after `kubectl sandbar`, split at spaces.
#[derive(Clone, Copy)]
pub struct Plugin<'a>(pub &'a Cluster);

impl Plugin<'_> {
    pub fn command(self, words: &str) -> Command {
        let mut command = self.0.command(path());
        command.args(words.split_whitespace());
        command
    }

    #[track_caller]
    pub fn says(self, words: &str) -> String {
        run(&mut self.command(words))
    }

    #[track_caller]
    pub fn json(self, words: &str) -> Value {
        serde_json::from_str(&self.says(&format!("{words} -o json"))).unwrap_or_default()
    }

    /// All that it printed.
    #[track_caller]
    pub fn fails(self, words: &str) -> String {
        let outcome = try_run(&mut self.command(words));
        assert!(outcome.is_err(), "`{words}` succeeded: {outcome:?}");
        outcome.err().unwrap_or_default()
    }
}
