//! People and other tools edit containerd's files while our handlers are in them.

use crate::effective::assert_only_added;
use crate::host::{CRI_2, CRI_3, DROP_IN, Host, IMPORTS, MAIN, config, foreign_handler, kata};

const END: &str = "# END sandbar\n";

fn without_comments(text: &str) -> String {
    text.split_inclusive('\n').filter(|line| !line.starts_with('#')).collect()
}

#[test]
fn edits_around_and_inside_our_block_are_kept_and_cost_no_restart() {
    let gpu = foreign_handler(CRI_2, "gpu");
    for release in ["1.7.27", "2.1.4"] {
        let host = Host::containerd(release, config(2, ""));
        let enabled = host.having(&[kata()]).edited(MAIN, |text| {
            format!("# Reviewed.\n{}[debug]\nlevel = 'warn'", text.replace(END, &format!("{gpu}{END}")))
        });
        enabled.having(&[kata()]).assert_same(&enabled);
        assert_eq!(
            enabled.having(&[]).text(MAIN),
            format!("# Reviewed.\n{}{gpu}[debug]\nlevel = 'warn'", config(2, ""))
        );
    }
}

#[test]
fn the_line_ending_that_we_added_stays_once_something_follows_it() {
    let enabled = Host::containerd("2.1.4", "version = 3").having(&[kata()]).edited(MAIN, |text| text + "[debug]\n");
    assert_eq!(enabled.having(&[]).text(MAIN), "version = 3\n[debug]\n");
}

#[test]
fn a_file_that_we_made_stays_once_it_holds_settings_of_others() {
    let enabled = Host::containerd("2.1.4", "").without(MAIN).having(&[kata()]);
    let enabled = enabled.edited(MAIN, |text| text + "[debug]\nlevel = 'warn'\n");
    assert_eq!(enabled.having(&[]).text(MAIN), "version = 3\n[debug]\nlevel = 'warn'\n");
}

#[test]
fn the_runc_that_we_declared_stays_once_it_is_needed_or_changed() {
    let enabled = Host::containerd("1.7.27", "version = 2\n").having(&[kata()]);
    for edited in [
        enabled.clone().edited(MAIN, |text| text + &foreign_handler(CRI_2, "gpu")),
        enabled.edited(MAIN, |text| text.replace("SystemdCgroup = false", "SystemdCgroup = true")),
    ] {
        edited.having(&[kata()]).assert_same(&edited);
        assert_only_added(&edited.having(&[]), &edited, &["kata"]);
    }
}

#[test]
fn a_handler_stays_ours_when_a_tool_drops_the_comments() {
    let host = Host::containerd("1.7.27", config(2, ""));
    let rewritten = host.having(&[kata()]).edited(MAIN, |text| without_comments(&text).replace('"', "'"));
    rewritten.having(&[kata()]).assert_same(&rewritten);
    assert_eq!(rewritten.having(&[]).text(MAIN), config(2, "").replace('"', "'"));
}

#[test]
fn a_file_converted_to_crlf_is_cleaned() {
    let crlf = |text: String| text.replace('\n', "\r\n");
    let host = Host::containerd("1.7.27", "version = 2\n# The end.");
    host.having(&[kata()]).edited(MAIN, crlf).having(&[]).assert_same(&host.edited(MAIN, crlf));
}

#[test]
fn damage_to_our_part_is_mended() {
    for (top, path) in [("", MAIN), (IMPORTS, DROP_IN)] {
        let enabled = Host::containerd("2.1.4", config(3, top)).having(&[kata()]);
        for (from, to) in [
            ("/opt/sandbar/handlers/kata/containerd", "/usr/bin/containerd"),
            ("kata.options]", "kata.options"),
            ("runtimes.kata]", "runtimes.kata"),
            ("kata.v2\"", "kata.v2"),
            ("katacontainers.*\"]", "katacontainers.*\""),
            (END, "  Added = 1\n# END sandbar\n"),
        ] {
            enabled.clone().edited(path, |text| text.replace(from, to)).having(&[kata()]).assert_same(&enabled);
        }
    }
}

#[test]
fn a_lost_or_garbled_drop_in_is_written_again() {
    let enabled = Host::containerd("2.1.4", config(3, IMPORTS)).having(&[kata()]);
    for damaged in
        [enabled.clone().without(DROP_IN), enabled.clone().with(DROP_IN, ""), enabled.clone().with(DROP_IN, "\0\0[")]
    {
        assert!(damaged.plan(&[kata()]).unwrap().registered.is_empty());
        damaged.having(&[kata()]).assert_same(&enabled);
    }
}

#[test]
fn a_drop_in_goes_when_its_import_has_gone() {
    let reset = Host::containerd("2.1.4", config(3, ""));
    for top in [IMPORTS, "imports = []"] {
        let orphaned = Host::containerd("2.1.4", config(3, top)).having(&[kata()]).with(MAIN, config(3, ""));
        orphaned.having(&[]).assert_same(&reset);
        orphaned.having(&[kata()]).assert_same(&reset.having(&[kata()]));
    }
}

#[test]
fn imports_of_others_after_ours_are_kept() {
    let enabled = Host::containerd("2.1.4", config(3, "imports = []")).having(&[kata()]);
    let enabled = enabled.edited(MAIN, |text| text.replace(".toml\"]", ".toml\", '/srv/*.toml']"));
    assert_eq!(enabled.having(&[]).text(MAIN), config(3, "imports = ['/srv/*.toml']"));
}

#[test]
fn handlers_follow_the_cri_section_to_its_new_owner() {
    let add_on = |host: Host| host.with("/etc/containerd/conf.d/gpu.toml", config(2, ""));
    let host = Host::containerd("1.7.27", config(2, IMPORTS));
    add_on(host.having(&[kata()])).having(&[kata()]).assert_same(&add_on(host).having(&[kata()]));
}

#[test]
fn an_upgrade_of_containerd_moves_nothing() {
    let host = Host::containerd("1.7.27", format!("version = 2\n{IMPORTS}"));
    let upgraded = Host { version: "2.1.4", ..host.having(&[kata()]) };
    upgraded.having(&[kata()]).assert_same(&upgraded);
    upgraded.having(&[]).assert_same(&host);
}

#[test]
fn our_drop_in_follows_a_migrated_main_file() {
    let migrated = Host::containerd("2.1.4", config(2, IMPORTS)).having(&[kata()]).with(MAIN, config(3, IMPORTS));
    migrated.having(&[kata()]).assert_same(&Host::containerd("2.1.4", config(3, IMPORTS)).having(&[kata()]));
}

#[test]
fn a_handler_that_was_made_the_default_is_not_removed() {
    let enabled = Host::containerd("2.1.4", config(3, "")).having(&[kata()]);
    let enabled = enabled.edited(MAIN, |text| format!("{text}[{CRI_3}.containerd]\ndefault_runtime_name = 'kata'\n"));
    enabled.having(&[kata()]).assert_same(&enabled);
    enabled.assert_refuses(&[], "ConfigUnsafe", &[MAIN, "default_runtime_name"]);
}

#[test]
fn a_file_that_others_broke_is_still_cleaned() {
    let break_it = |text: String| text.replace("SystemdCgroup = true", "SystemdCgroup = yes");
    let host = Host::containerd("1.7.27", config(2, ""));
    let broken = host.having(&[kata()]).edited(MAIN, break_it);
    broken.assert_unsafe(&[MAIN, "line 6"]);
    broken.having(&[]).assert_same(&host.edited(MAIN, break_it));
}
