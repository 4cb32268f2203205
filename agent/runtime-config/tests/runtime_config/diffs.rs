//! Diffs go to the log, so they show our lines and nobody's secrets.

use std::path::Path;

use sandbar_runtime_config::masked_diff;

use crate::host::{CRI_2, Host, MAIN, config, kata};

fn diff(before: Option<&str>, after: Option<&str>) -> String {
    masked_diff(Path::new(MAIN), before.map(str::as_bytes), after.map(str::as_bytes))
}

#[test]
fn our_lines_are_shown_beside_masked_ones() {
    let before = format!("{}[{CRI_2}.registry.configs.mirror.auth]\n# hunter2\npassword = 'hunter2'", config(2, ""));
    let after = Host::containerd("1.7.27", &before).having(&[kata()]).text(MAIN);
    insta::assert_snapshot!(diff(Some(&before), Some(&after)));
    assert_eq!(diff(Some(&before), Some(&before)), "");
}

#[test]
fn no_spelling_of_a_secret_leaks() {
    for text in [
        "unheard_of = 'hunter2'",
        "pin = 7777",
        "version = 2 # hunter2",
        "[debug] # hunter2",
        "auth = { password = 'hunter2' }",
        "imports = [{ password = 'hunter2' }]",
        "imports = ['https://me:hunter2@mirror.example']",
        "headers = [\n  'hunter2',\n]",
        "key = '''\nhunter2 = true\n[hunter2]\n'''",
        "key = \"\"\"\nhunter2 = true\n",
        "key = \"\"\"{{ .Start }}\nhunter2 = true\n",
        "password = \"hunter2",
        "hunter2",
        "[mirrors.\"me:hunter2@mirror.example\"]",
        "password = {{ printf \"%q\" \"hunter2\" }}",
        "\u{feff}password = 'hunter2'\r\n",
    ] {
        for shown in [diff(None, Some(text)), diff(Some(text), None), diff(Some(text), Some(&format!("a = 0\n{text}")))]
        {
            assert!(shown.contains("@@") && !shown.contains("hunter2") && !shown.contains("7777"), "{shown}");
        }
    }
}
