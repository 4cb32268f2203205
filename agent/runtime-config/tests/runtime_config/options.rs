//! Plain OCI runtimes, and the options of a handler's entry.

use sandbar_runtime_config::{Flavor, Handler, ShimKind};
use serde_json::json;

use crate::host::{Host, MAIN, config, wasm};

const CRIO_DROP_IN: &str = "/etc/crio/crio.conf.d/99-sandbar-handlers.conf";

fn crun(options: serde_json::Value) -> Handler {
    Handler {
        name: "wasm".into(),
        kind: ShimKind::Oci,
        runtime_type: "io.containerd.runc.v2".into(),
        shim: "/opt/sandbar/handlers/wasm/crun".into(),
        options: serde_json::from_value(options).unwrap(),
        ..wasm()
    }
}

#[test]
fn an_oci_runtime_runs_under_runcs_shim_and_is_known_without_our_marks() {
    for (version, format) in [("1.6.20", 2), ("2.1.4", 3)] {
        let before = Host::containerd(version, config(format, ""));
        let enabled = before.having(&[crun(json!({"cgroup_writable": true, "NoPivotRoot": true, "a b": "\"\n[x]"}))]);
        let file: toml_edit::DocumentMut = enabled.text(MAIN).parse().unwrap();
        let entry = &file["plugins"].as_table().unwrap().iter().next().unwrap().1["containerd"]["runtimes"]["wasm"];
        assert_eq!(entry["runtime_type"].as_str(), Some("io.containerd.runc.v2"));
        assert!(entry.get("runtime_path").is_none() && entry["cgroup_writable"].as_bool() == Some(true));
        let options = &entry["options"];
        assert_eq!(options["BinaryName"].as_str(), Some("/opt/sandbar/handlers/wasm/crun"));
        assert_eq!([options["SystemdCgroup"].as_bool(), options["NoPivotRoot"].as_bool()], [Some(true); 2]);
        assert_eq!(options["a b"].as_str(), Some("\"\n[x]"));
        enabled.having(&[]).assert_same(&before);

        let is_kept = |line: &&str| !line.starts_with('#');
        let rewritten = enabled.edited(MAIN, |text| text.split_inclusive('\n').filter(is_kept).collect());
        rewritten.having(&[]).assert_same(&before);
    }
}

#[test]
fn under_crio_an_oci_runtime_gets_the_default_handlers_conmon() {
    let packaged =
        "[crio.runtime.runtimes.crun]\nruntime_path = '/a/crun'\nmonitor_path = '/usr/libexec/crio/conmon'\n";
    let host = Host::new(Flavor::CriO, "/etc/crio/crio.conf", "1.33.2").with("/etc/crio/crio.conf.d/10-crio", packaged);
    let text = host.having(&[crun(json!({"monitor_env": ["A=b"]}))]).text(CRIO_DROP_IN);
    for line in ["runtime_type = \"oci\"", "monitor_path = \"/usr/libexec/crio/conmon\"", "monitor_env = [\"A=b\"]"] {
        assert!(text.contains(line), "{text}");
    }
}

#[test]
fn runwasi_gets_its_config_inline_and_always_with_the_cgroup_driver() {
    let spin = Handler { inline_config: vec!["a = 1\nb = 1".into(), "\u{feff}b = 2\r\n".into()], ..wasm() };
    let text = Host::containerd("2.1.4", "version = 3\n").having(&[spin]).text(MAIN);
    assert!(text.contains("options]\n  SystemdCgroup = false\n  a = 1\n  b = 2\n"), "{text}");
    assert!(!text.contains("ConfigPath"), "{text}");
}
