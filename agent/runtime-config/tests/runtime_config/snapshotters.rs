//! Snapshotters' settings: set wherever others have theirs, and given back byte for byte.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sandbar_runtime_config::{Flavor, Handler, Snapshotter, SnapshotterKind};
use toml_edit::DocumentMut;

use crate::host::{CRI_2, DROP_IN, Host, IMPORTS, MAIN, config, kata, runc};

const IMAGES: &str = "plugins.'io.containerd.cri.v1.images'";

fn on(name: &str, kind: SnapshotterKind, config: Option<&str>) -> Handler {
    let own_snapshotter = Some(Snapshotter { kind, config: config.map(Into::into) });
    Handler { snapshotter: Some(name.into()), own_snapshotter, ..kata() }
}

fn nydus() -> Handler {
    on("nydus", SnapshotterKind::Nydus { root: "/var/lib/nydus".into() }, None)
}

fn devmapper() -> Handler {
    on("devmapper", SnapshotterKind::Devmapper { pool: "ours".into(), size_mib: 1024 }, Some("discard_blocks = true"))
}

/// As TOML spells it. `/` parts the keys.
fn value(host: &Host, file: &str, path: &str) -> String {
    let file: DocumentMut = host.text(file).trim_start_matches('\u{feff}').parse().unwrap();
    let found = path.split('/').try_fold(file.as_item(), |item, key| item.get(key)).and_then(|it| it.as_value());
    found.map(|value| value.clone().decorated("", "").to_string()).unwrap_or_default()
}

#[test]
fn node_wide_settings_replace_others_and_go_back() {
    let theirs = "  discard_unpacked_layers = true # to save disk\n  disable_snapshot_annotations = true\n";
    let in_v2 = format!("version = 2\n[{CRI_2}.containerd]\n{theirs}{}", runc(CRI_2));
    let (v2, v3) = ("plugins/io.containerd.grpc.v1.cri/containerd", "plugins/io.containerd.cri.v1.images");
    for (version, main, file, table) in [
        ("1.7.27", in_v2.clone(), MAIN, v2),
        ("2.1.4", in_v2, MAIN, v2),
        ("2.1.4", config(3, &format!("[{IMAGES}]\n{theirs}")), MAIN, v3),
        ("2.3.0", config(3, &format!("{IMPORTS}[{IMAGES}]\n{theirs}")), DROP_IN, v3),
    ] {
        let before = Host::containerd(version, main);
        let enabled = before.having(&[nydus()]);
        for key in ["discard_unpacked_layers", "disable_snapshot_annotations"] {
            assert_eq!(value(&enabled, file, &format!("{table}/{key}")), "false", "{}", enabled.listing());
            for host in [&before, &enabled] {
                let named = host.plan(&[nydus()]).unwrap().node_wide;
                assert!(
                    named.len() == 2 && named.iter().any(|it| it.ends_with(&format!("{key} = false"))),
                    "{named:?}"
                );
            }
        }
        assert_eq!(value(&enabled, file, "proxy_plugins/nydus/exports/root"), "\"/var/lib/nydus\"");
        enabled.having(&[]).assert_same(&before);
        enabled.having(&[kata()]).having(&[]).assert_same(&before);
    }
}

#[test]
fn erofs_goes_before_the_nodes_own_differs_and_only_what_differs_is_named() {
    let differs =
        "[plugins.'io.containerd.service.v1.diff-service']\ndefault = [\n  'theirs', # first\n  'walking',\n]\n";
    let before = Host::containerd("2.1.4", config(3, &format!("[{IMAGES}]\nuse_local_image_pull = true\n{differs}")));
    let erofs = [on("erofs", SnapshotterKind::Erofs, Some("enable_fsverity = true\nenable_dmverity = true"))];
    let enabled = before.having(&erofs);
    let named = r#"plugins."io.containerd.service.v1.diff-service".default = ["erofs", "theirs", "walking"]"#;
    assert_eq!(enabled.plan(&erofs).unwrap().node_wide, [named]);
    assert_eq!(value(&enabled, MAIN, "plugins/io.containerd.snapshotter.v1.erofs/enable_fsverity"), "true");
    assert_eq!(value(&enabled, MAIN, "plugins/io.containerd.differ.v1.erofs/enable_dmverity"), "true");
    enabled.having(&[]).assert_same(&before);
}

#[test]
fn someone_elses_snapshotter_is_never_taken_over() {
    let table = "[plugins.'io.containerd.snapshotter.v1.devmapper']\n";
    let host = |top: &str| Host::containerd("1.7.27", config(2, top));
    host(&format!("{table}pool_name = 'theirs'\n")).assert_refuses(
        &[devmapper()],
        "ConfigUnsafe",
        &["line 3", "someone"],
    );
    host("[proxy_plugins.nydus]\naddress = '/run/a'\n").assert_refuses(
        &[nydus()],
        "ConfigUnsafe",
        &["snapshotter nydus"],
    );
    // As `containerd config default` writes it.
    let enabled = host(&format!("{table}pool_name = ''\nbase_image_size = ''\n")).having(&[devmapper()]);
    assert_eq!(value(&enabled, MAIN, "plugins/io.containerd.snapshotter.v1.devmapper/pool_name"), "\"ours\"");
}

#[test]
fn others_edits_beside_ours_stay_and_one_of_ours_is_undone() {
    let before = Host::containerd("2.1.4", config(3, ""));
    let ours = "disable_snapshot_annotations = false # sandbar: for a snapshotter\n";
    let enabled = before.having(&[nydus()]);
    let added = enabled.clone().edited(MAIN, |text| text.replace(ours, &format!("{ours}  stats_collect_period = 5\n")));
    let disabled = added.having(&[]);
    assert_eq!(value(&disabled, MAIN, "plugins/io.containerd.cri.v1.images/stats_collect_period"), "5");
    assert!(!disabled.text(MAIN).contains("sandbar"), "{}", disabled.listing());
    enabled.clone().edited(MAIN, |text| text.replace("= false", "= true")).having(&[nydus()]).assert_same(&enabled);

    let overridden = Host::containerd("2.1.4", config(3, IMPORTS)).with(
        "/etc/containerd/conf.d/99-site.toml",
        format!("version = 3\n[{IMAGES}]\ndiscard_unpacked_layers = true\n"),
    );
    let enabled = overridden.having(&[nydus()]);
    assert_eq!(
        value(
            &enabled,
            "/etc/containerd/sandbar-handlers.toml",
            "plugins/io.containerd.cri.v1.images/discard_unpacked_layers"
        ),
        "false"
    );
    enabled.having(&[]).assert_same(&overridden);
}

#[test]
fn a_key_of_k3ss_base_template_is_set_in_a_drop_in_or_refused() {
    const DIR: &str = "/var/lib/rancher/k3s/agent/etc/containerd";
    let k3s = |imports: &str| {
        Host::new(Flavor::K3s, &format!("{DIR}/config-v3.toml.tmpl"), "2.1.4-k3s1").with(
            &format!("{DIR}/config.toml"),
            config(3, &format!("{imports}[{IMAGES}]\ndisable_snapshot_annotations = true\n")),
        )
    };
    k3s("").assert_refuses(&[nydus()], "ConfigUnsafe", &["disable_snapshot_annotations = false", "base template"]);
    let before = k3s(&format!("imports = ['{DIR}/config-v3.toml.d/*.toml']\n"));
    before.having(&[nydus()]).having(&[]).assert_same(&before);
}

#[test]
fn crio_leaves_the_pull_to_the_guest_by_itself() {
    let crio = |version| Host::new(Flavor::CriO, "/etc/crio/crio.conf", version);
    for handler in [nydus(), Handler { guest_pull: true, ..kata() }] {
        let text = crio("1.33.2").having(std::slice::from_ref(&handler)).listing();
        assert!(text.contains("runtime_pull_image = true") && !text.contains("nydus"), "{text}");
        crio("1.28.4").assert_refuses(&[handler], "RuntimeUnsupported", &["1.29"]);
    }
    let objection = |host: Host| SnapshotterKind::Erofs.objection(&host.runtime, host.version);
    assert!(objection(crio("1.33.2")).is_some() && objection(Host::containerd("2.0.5", "")).is_some());
    assert_eq!(objection(Host::containerd("2.1.0", "")), None);
}

#[test]
fn an_objection_names_a_release_that_is_newer_than_the_nodes() {
    let (host, kind) = (Host::containerd("1.7.0", ""), SnapshotterKind::Blockfile { scratch_file: "/scratch".into() });
    let objection = kind.objection(&host.runtime, host.version).unwrap();
    assert_eq!(objection, "blockfile needs containerd 1.7.1 or later, and the node has 1.7.0");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(25), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_replaced_line_comes_back_however_it_was_written(
        bom in "\u{feff}?",
        indent in "[ \t]{0,3}",
        key in prop::sample::select(vec!["discard_unpacked_layers", "'discard_unpacked_layers'"]),
        dotted: bool,
        comment in "( #[ -~é]{0,30})?",
        ending in "\r?\n",
        is_last_line_open: bool,
    ) {
        let (header, parent) = if dotted { ("plugins", &IMAGES[8..]) } else { (IMAGES, "") };
        let line = format!("{indent}{parent}{}{key}{indent}={indent}true{comment}", if dotted { "." } else { "" });
        let last = if is_last_line_open { "" } else { &ending };
        let before = Host::containerd("2.0.5", format!("{bom}version = 3{ending}[{header}]{ending}{line}{last}"));
        // containerd 2 itself refuses a byte order mark.
        prop_assume!(before.plan(&[kata()]).is_ok() || bom.is_empty());
        let enabled = before.having(&[devmapper()]);
        prop_assert_eq!(value(&enabled, MAIN, "plugins/io.containerd.cri.v1.images/discard_unpacked_layers"), "false");
        enabled.having(&[]).assert_same(&before);
    }
}
