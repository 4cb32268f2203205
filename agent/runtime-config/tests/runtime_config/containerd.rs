//! containerd on its own.

use std::path::PathBuf;

use sandbar_runtime_config::Handler;

use crate::effective::{HANDLERS, assert_only_added, effective};
use crate::host::{
    CRI_1, CRI_2, CRI_3, DROP_IN, Host, IMPORTS, MAIN, SELINUX, config, foreign_handler, kata, runc, runsc,
};

const BESIDE_MAIN: &str = "/etc/containerd/sandbar-handlers.toml";
const ADD_ON: &str = "/etc/containerd/conf.d/80-add-on.toml";
const RELEASES: [&str; 5] = ["1.6.20~ds1", "1.7.27", "v2.0.5", "2.2.1", "2.3.1"];

#[track_caller]
fn enable(host: &Host, changed: &[&str]) -> Host {
    let enabled = host.round_trip(changed);
    assert_only_added(host, &enabled, &["kata"]);
    enabled
}

#[test]
fn a_missing_file_is_made_and_removed_again() {
    for release in RELEASES {
        let text = enable(&Host::containerd(release, "").without(MAIN), &[MAIN]).text(MAIN);
        assert!(text.starts_with(if release.starts_with('1') { "version = 2\n" } else { "version = 3\n" }));
    }
}

#[test]
fn a_file_with_no_settings_stays() {
    for release in RELEASES {
        for text in ["", "\n", "# Nothing yet.", "version = 2"] {
            enable(&Host::containerd(release, text), &[MAIN]);
        }
    }
}

#[test]
fn the_built_in_runc_is_declared_only_where_it_would_be_lost() {
    for release in RELEASES {
        let host = Host::containerd(release, format!("version = 2\n[{CRI_2}.cni]\nconf_dir = '/srv/net'\n"));
        assert_eq!(enable(&host, &[MAIN]).text(MAIN).contains("runtimes.runc]"), release.starts_with('1'));
    }
}

#[test]
fn the_table_follows_the_version_of_the_file() {
    for (release, text, cri) in [
        ("1.7.27", format!("# version = 2\n{}", runc(CRI_1)), CRI_1),
        ("1.6.20", format!("version = 1\n{}", runc(CRI_1)), CRI_1),
        ("1.7.27", config(2, ""), CRI_2),
        ("2.3.1", config(2, ""), CRI_2),
        ("2.0.5", config(3, ""), CRI_3),
        ("2.3.1", config(4, ""), CRI_3),
    ] {
        let host = Host::containerd(release, &text);
        let after = enable(&host, &[MAIN]).text(MAIN);
        assert!(after.strip_prefix(&text).unwrap().contains(&format!("[{cri}.containerd.runtimes.kata]")));
        assert!(host.plan(&[]).unwrap().systemd_cgroup);
    }
}

#[test]
fn a_version_that_the_release_does_not_know_is_refused() {
    for (release, version) in [("1.7.27", 3), ("1.6.20", 4), ("2.2.1", 4), ("2.3.1", 5)] {
        Host::containerd(release, config(version, "")).assert_unsafe(&[MAIN, "line 1", "version"]);
    }
}

#[test]
fn cri_settings_in_version_1_are_refused_on_containerd_2() {
    Host::containerd("2.1.4", runc(CRI_1)).assert_unsafe(&[MAIN, "config migrate"]);
}

#[test]
fn an_old_or_unknown_release_is_refused_but_can_be_cleaned() {
    for version in ["1.5.18", "", "unknown"] {
        let host = Host::containerd("1.7.27", config(2, ""));
        let enabled = Host { version, ..host.having(&[kata()]) };
        enabled.assert_refuses(&[kata()], "RuntimeUnsupported", &["1.6 or later"]);
        enabled.having(&[]).assert_same(&host);
    }
}

#[test]
fn a_disabled_cri_is_never_turned_on() {
    for release in RELEASES {
        for text in ["disabled_plugins = ['cri']", "version = 2\ndisabled_plugins = ['io.containerd.grpc.v1.cri']"] {
            Host::containerd(release, text).assert_unsafe(&[MAIN, "CRI plugin is disabled"]);
        }
        enable(&Host::containerd(release, config(2, "disabled_plugins = ['io.containerd.internal.v1.opt']")), &[MAIN]);
    }
}

#[test]
fn comments_floats_and_a_last_line_without_ending_are_kept() {
    let text = format!(
        "{}# [{CRI_2}.containerd.runtimes.kata]\n[plugins.'io.containerd.internal.v1.tracing']\n\
         sampling_ratio = 1.0 # all\nservice_name = '''\n# END sandbar\n[not.a.table]'''",
        config(2, "")
    );
    for release in RELEASES {
        assert!(enable(&Host::containerd(release, &text), &[MAIN]).text(MAIN).starts_with(&text));
    }
}

#[test]
fn crlf_is_kept() {
    for release in RELEASES {
        let text = config(2, "").replace('\n', "\r\n");
        for text in [&text, text.trim_end()] {
            let after = enable(&Host::containerd(release, text), &[MAIN]).text(MAIN);
            assert_eq!(after.matches('\n').count(), after.matches("\r\n").count());
        }
    }
}

#[test]
fn a_byte_order_mark_or_latin_1_is_for_containerd_1_only() {
    for (start, cause) in [(&b"\xEF\xBB\xBF"[..], "byte order mark"), (b"# caf\xE9\n", "UTF-8")] {
        let bytes = [start, config(2, "").as_bytes()].concat();
        let enabled = enable(&Host::containerd("1.7.27", &bytes), &[MAIN]);
        assert!(enabled.disk.0[&PathBuf::from(MAIN)].starts_with(&bytes));
        Host::containerd("2.1.4", &bytes).assert_unsafe(&[MAIN, "line 1", cause]);
    }
}

#[test]
fn a_drop_in_has_the_version_of_the_main_file() {
    for (release, version) in [("2.0.5", 2), ("2.3.1", 2), ("2.2.1", 3), ("2.3.1", 4)] {
        let enabled = enable(&Host::containerd(release, config(version, IMPORTS)), &[DROP_IN]);
        assert!(enabled.text(DROP_IN).starts_with(&format!("version = {version}\n")));
    }
}

#[test]
fn a_list_of_imports_is_extended() {
    for list in ["[]", "[ ]", "['site.toml']", "[\n  'site.toml', # ours\n]", "[ # none\n]"] {
        let host = Host::containerd("2.1.4", config(3, &format!("imports = {list}")));
        enable(&host.with("/etc/containerd/site.toml", "oom_score = -5"), &[BESIDE_MAIN, MAIN]);
    }
}

#[test]
fn a_directory_that_nothing_imports_is_not_used() {
    enable(&Host::containerd("2.2.1", config(3, "")).with(ADD_ON, "version = 3\n"), &[MAIN]);
}

#[test]
fn containerd_1_gets_the_handler_in_the_file_that_owns_the_cri() {
    let add_on = config(2, &format!("[{CRI_2}.containerd]\ndefault_runtime_name = 'gpu'"));
    for (release, changed) in [("1.6.20", ADD_ON), ("1.7.27", ADD_ON), ("2.1.4", DROP_IN), ("2.3.1", DROP_IN)] {
        let host =
            Host::containerd(release, config(2, IMPORTS)).with(ADD_ON, add_on.clone() + &foreign_handler(CRI_2, "gpu"));
        assert_eq!(effective(&enable(&host, &[changed]))["CRI.containerd.default_runtime_name"], "gpu");
    }
    enable(&Host::containerd("1.7.27", config(2, IMPORTS)).with(ADD_ON, "[debug]\nlevel = 'warn'"), &[MAIN]);
}

#[test]
fn imports_that_lead_in_a_circle_are_read_once() {
    let host = Host::containerd("1.7.27", config(2, IMPORTS)).with(ADD_ON, format!("imports = ['{MAIN}']"));
    host.round_trip(&[MAIN]);
}

#[test]
fn a_dangling_import_is_refused_unless_it_is_ours() {
    let importing = |path| Host::containerd("2.1.4", config(3, &format!("imports = ['{path}']")));
    importing("/opt/gone/handlers.toml").assert_unsafe(&[MAIN, "line 2", "missing file"]);
    importing("/opt/sandbar/theirs.toml").assert_unsafe(&[MAIN, "missing file"]);
    let clean = Host::containerd("2.1.4", config(3, "imports = []"));
    assert_only_added(&clean, &importing(BESIDE_MAIN).having(&[kata()]), &["kata"]);
    importing(BESIDE_MAIN).having(&[]).assert_same(&clean);
}

#[test]
fn a_drop_in_newer_than_the_main_file_is_refused_where_it_is_fatal() {
    Host::containerd("2.3.1", config(2, IMPORTS)).with(ADD_ON, "version = 4").assert_unsafe(&[ADD_ON, "higher"]);
}

#[test]
fn inline_tables_are_extended_in_place() {
    let runc = "runc = { runtime_type = 'io.containerd.runc.v2' }";
    for tables in [
        format!("[{CRI_2}]\ncontainerd = {{ runtimes = {{ {runc} }} }}"),
        format!("[{CRI_2}]\ncontainerd = {{ runtimes.{runc}, no_pivot = true }}"),
        format!("[{CRI_2}]\ncontainerd = {{ no_pivot = true }}"),
        format!("{CRI_2} = {{ containerd = {{ }} }}"),
        format!("{CRI_2} = {{ containerd.runtimes = {{ {runc} }} }}"),
        "plugins = {}".into(),
    ] {
        for release in RELEASES {
            let changed: &[&str] = if release.starts_with('1') { &[MAIN] } else { &[BESIDE_MAIN, MAIN] };
            enable(&Host::containerd(release, format!("version = 2\n{tables}\n")), changed);
        }
    }
}

#[test]
fn the_last_version_stated_holds_on_containerd_1() {
    let host = Host::containerd("1.6.20", config(2, IMPORTS)).with(ADD_ON, format!("version = 1\n{}", runc(CRI_1)));
    enable(&host, &[ADD_ON]);
}

#[test]
fn in_version_2_containerd_2_gets_the_table_that_leaves_migration_as_it_is() {
    let snapshotter = format!("[{CRI_2}.containerd]\nsnapshotter = 'zfs'\n");
    let new_default = format!("[{CRI_3}.containerd]\ndefault_runtime_name = 'runc'\n");
    for (tables, cri) in [
        (snapshotter.clone(), CRI_3),
        (snapshotter + &runc(CRI_2), CRI_2),
        (runc(CRI_3), CRI_3),
        (new_default + &runc(CRI_2), CRI_2),
    ] {
        let enabled = Host::containerd("2.1.4", format!("version = 2\n{tables}")).round_trip(&[MAIN]);
        assert!(enabled.text(MAIN).contains(&format!("[{cri}.containerd.runtimes.kata]")), "{tables}");
    }
}

#[test]
fn a_handler_of_someone_else_is_a_conflict_however_it_is_spelled() {
    for definition in [
        foreign_handler(CRI_2, "\"kata\""),
        format!("[{CRI_2}.containerd.runtimes.kata.options]\n"),
        format!("[{CRI_2}.containerd.runtimes]\nkata.runtime_path = '/opt/sandbar/bin/shim'\n"),
        format!("[{CRI_2}.containerd.runtimes]\nkata = {{ runtime_path = '/opt/sandbar/handlers/../shim' }}\n"),
    ] {
        let host = Host::containerd("1.7.27", config(2, &definition) + &foreign_handler(CRI_2, "runsc-debug"));
        host.assert_conflict(MAIN);
        assert_only_added(&host, &host.having(&[runsc()]), &["runsc"]);
        Host::containerd("2.1.4", config(2, IMPORTS)).with(ADD_ON, definition).assert_conflict(ADD_ON);
    }
    let runc = Handler { name: "runc".into(), ..kata() };
    Host::containerd("2.1.4", "").assert_refuses(&[runc], "HandlerConflict", &["runc"]);
}

#[test]
fn a_handler_that_our_package_ships_is_overridden_where_imports_merge() {
    for release in RELEASES {
        let shipped = config(2, "") + &foreign_handler(CRI_2, "kata");
        let mut host = Host::containerd(release, config(2, IMPORTS)).with(ADD_ON, shipped);
        host.shipped.push(ADD_ON.into());
        if release.starts_with('1') {
            host.assert_unsafe(&[ADD_ON, "extension's package"]);
            continue;
        }
        let enabled = host.round_trip(&[BESIDE_MAIN, MAIN]);
        assert_eq!(effective(&enabled)[&format!("{HANDLERS}kata.runtime_type")], "io.containerd.kata.v2");
    }
}

#[test]
fn dropping_a_handler_equals_a_fresh_install() {
    for release in RELEASES {
        for text in ["version = 2".into(), config(2, IMPORTS), config(2, "imports = []")] {
            let host = Host::containerd(release, text);
            host.having(&[kata(), runsc()]).having(&[kata()]).assert_same(&host.having(&[kata()]));
        }
    }
}

#[test]
fn a_snapshotter_comes_and_goes_with_its_handler() {
    let host = Host::containerd("2.1.4", config(3, ""));
    let enabled = host.having(&[Handler { snapshotter: Some("devmapper".into()), ..kata() }]);
    enabled.having(&[kata()]).assert_same(&host.having(&[kata()]));
}

#[test]
fn what_would_not_load_is_refused_by_line_and_never_quoted() {
    for (line, cause) in [
        ("password = \"hunter2", "not valid TOML"),
        ("root\u{a0}= 'hunter2'", "no-break space"),
        ("root = 'hunter2'\rstate = ''", "CR alone"),
        ("version = 'hunter2'", "defined twice"),
        ("imports = 'hunter2'", "array of strings"),
        ("plugins = 'hunter2'", "must be a table"),
        ("[plugins.hunter2]", "short name"),
    ] {
        let host = Host::containerd("1.7.27", format!("version = 2\n{line}\n"));
        host.assert_unsafe(&[MAIN, "line 2", cause]);
        assert!(!host.plan(&[kata()]).unwrap_err().to_string().contains("hunter2"));
    }
}

#[test]
fn input_past_the_limits_is_refused() {
    Host::containerd("2.1.4", "#".repeat((1 << 20) + 1)).assert_unsafe(&[MAIN, "1 MiB"]);
    let crowded = (0..=1000).fold(Host::containerd("2.1.4", config(3, IMPORTS)), |host, number| {
        host.with(&format!("/etc/containerd/conf.d/{number}.toml"), "")
    });
    crowded.assert_unsafe(&["1000 files"]);
}

#[test]
fn handlers_that_cannot_be_told_apart_are_refused() {
    let host = Host::containerd("2.1.4", "");
    host.assert_refuses(&[kata(), kata()], "InvalidConfig", &["twice"]);
    host.assert_refuses(&[Handler { name: "a.b]".into(), ..kata() }], "InvalidConfig", &["RuntimeClass"]);
    host.assert_refuses(&[Handler { shim: "/bin/shim".into(), ..kata() }], "InvalidConfig", &["outside"]);
}

#[test]
fn a_users_text_stays_text() {
    let text = "\"]\n[debug]\\ {{ .Secret }} ${HOME}";
    let host = Host::containerd("2.1.4", config(3, ""));
    let enabled = host.having(&[Handler { runtime_type: text.into(), ..kata() }]);
    assert_only_added(&host, &enabled, &["kata"]);
    assert_eq!(effective(&enabled)[&format!("{HANDLERS}kata.runtime_type")], text);
    assert!(!enabled.text(MAIN).contains("{{") && !enabled.text(MAIN).contains("${"));
}

#[test]
fn all_that_shapes_the_plan_is_watched() {
    let watch = Host::containerd("2.1.4", config(3, IMPORTS)).with(ADD_ON, "").plan(&[kata()]).unwrap().watch;
    for path in [MAIN, ADD_ON, DROP_IN, "/etc/containerd/conf.d"] {
        assert!(watch.contains(&path.into()), "{path}");
    }
}

#[test]
fn releases_that_drop_runtime_path_get_the_path_as_the_type() {
    let path = kata().shim.display().to_string();
    let usual = "io.containerd.kata.v2";
    for (release, type_) in [("1.6.20~ds1", &*path), ("1.6.21", usual), ("1.7.0", &path), ("1.7.1", usual)] {
        let enabled = Host::containerd(release, config(2, "")).having(&[kata()]);
        assert_eq!(effective(&enabled)[&format!("{HANDLERS}kata.runtime_type")], type_, "{release}");
    }
}

#[test]
fn an_import_that_a_user_controls_is_not_loaded_by_our_restart() {
    let host = Host::containerd("2.1.4", config(3, "imports = ['/home/*.toml']\n"));
    host.assert_unsafe(&["/home belongs to uid 1000"]);
    assert_eq!(host.plan(&[]).unwrap().edits, []);
}

#[test]
fn the_cgroup_driver_is_read_in_the_spellings_that_containerd_takes() {
    for (key, on_1, on_2) in
        [("systemdCgroup", true, true), ("systemdcgroup", true, true), ("SystemdCGroup", false, true)]
    {
        for (release, expected) in [("1.7.27", on_1), ("2.1.4", on_2)] {
            let host = Host::containerd(release, config(2, "").replace("SystemdCgroup", key));
            assert_eq!(host.round_trip(&[MAIN]).plan(&[]).unwrap().systemd_cgroup, expected, "{key} on {release}");
        }
    }
}

#[test]
fn gvisor_is_refused_where_containers_get_selinux_labels() {
    for (release, version, cri) in [("1.7.27", 2, CRI_2), ("2.1.4", 2, CRI_2), ("2.1.4", 3, CRI_3)] {
        let labelling = Host::containerd(release, config(version, &format!("[{cri}]\nenable_selinux = true")));
        labelling.having(&[runsc()]);
        let host = labelling.with(SELINUX, "0");
        host.assert_refuses(&[runsc()], "ConfigUnsafe", &[MAIN, "line 3", "enable_selinux"]);
        host.having(&[kata()]);
        Host::containerd(release, config(version, "")).with(SELINUX, "1").having(&[runsc()]);
    }
}
