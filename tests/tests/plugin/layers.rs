//! The plugin's imports go one way.

use std::process::Command;

use sandbar_tests::{repository, run};

#[test]
fn only_commands_use_the_other_folders() {
    let mut grep = Command::new("grep");
    let found =
        run(grep.current_dir(repository("controller/cli/src")).args(["-roE", "crate::[a-z{]+", "--include=*.rs"]));
    let is_astray = |line: &&str| {
        let (file, used) = line.split_once(":crate::").unwrap();
        !["main.rs", "commands/", used].iter().any(|start| file.starts_with(start))
    };
    assert_eq!(found.lines().filter(is_astray).collect::<Vec<_>>(), [""; 0]);
}
