//! Properties of generated configurations. The seed is fixed, so every run tries the same ones.

use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use sandbar_runtime_config::{Flavor, Handler, ShimConfig, ShimKind, masked_diff, render_shim_config};

use crate::effective::{assert_only_added, effective};
use crate::host::{CRI_1, CRI_2, CRI_3, DROP_IN, Host, IMPORTS, MAIN, config, kata, runsc, wasm};

const RELEASES: [(&str, u8); 9] = [
    ("1.6.20", 1),
    ("1.6.20", 2),
    ("1.7.27", 1),
    ("1.7.27", 2),
    ("2.0.5", 2),
    ("2.1.4", 3),
    ("2.3.1", 2),
    ("2.3.1", 3),
    ("2.3.1", 4),
];

const IMPORT_LINES: [&str; 5] =
    ["", "imports = []\n", IMPORTS, "imports = [\n  '/etc/containerd/conf.d/*', # all\n]\n", "imports=['site.toml']\n"];

/// The tables of the CRI plugin, each with what it holds in an inline table and under a header.
fn cri_section(cri: &'static str) -> impl Strategy<Value = String> {
    let runc = "runtime_type = 'io.containerd.runc.v2'";
    let handlers = select(vec![
        String::new(),
        format!("[{cri}.containerd]\n  default_runtime_name = \"runc\"\n"),
        format!("[{cri}.containerd.runtimes.'runc']\n{runc}\noptions.SystemdCgroup = true\n"),
        format!("[ {cri} . containerd . runtimes ]\nrunc = {{ {runc} }}\n\"kata-old\".{runc}\n"),
        format!("[{cri}.containerd]\nruntimes.runc.{runc}\nruntimes.gpu.{runc}\ndefault_runtime_name = 'gpu'\n"),
        format!("[{cri}.containerd]\nruntimes = {{ runc = {{ {runc} }} }} # inline\n"),
        format!("[{cri}]\ncontainerd = {{no_pivot=true}}\n"),
        format!("[{cri}]\ncontainerd = {{ runtimes.runc.{runc} }}\n"),
        format!("[{cri}]\ncontainerd = {{}}\n"),
    ]);
    let others = vec![
        format!("[{cri}.cni]\n\tconf_dir = '/srv/net' # moved\n"),
        format!("[{cri}.registry.configs.\"mirror.example:5000\".auth]\npassword = \"a#b\\\"[c\"\n"),
        format!("# [{cri}.containerd.runtimes.kata]\n"),
        "[debug]\nformat = \"\"\"\n[plugins]\n# END sandbar\n\"\"\"\n".into(),
        "[plugins.'io.containerd.gc.v1.scheduler']\npause_threshold = 1.0\n".into(),
        "\n".into(),
    ];
    (handlers, subsequence(others, 0..=4))
        .prop_map(|(handlers, others)| [others, vec![handlers]].concat())
        .prop_shuffle()
        .prop_map(|parts| parts.concat())
}

fn file(version: u8, top: &'static str) -> impl Strategy<Value = String> {
    let (start, cri) = match version {
        1 => (String::new(), CRI_1),
        _ => (format!("version = {version}\n"), if version == 2 { CRI_2 } else { CRI_3 }),
    };
    (cri_section(cri), select(&["\n", "\r\n"][..]), any::<bool>()).prop_map(move |(tables, ending, trimmed)| {
        let text = format!("{start}{top}{tables}");
        if trimmed { text.trim_end() } else { &text }.replace('\n', ending)
    })
}

fn hosts() -> impl Strategy<Value = Host> {
    (select(&RELEASES[..]), select(&IMPORT_LINES[..])).prop_flat_map(|((release, version), imports)| {
        (file(version, imports), vec(file(version, ""), 1..=3)).prop_map(move |(main, others)| {
            let paths = ["site.toml", "conf.d/90-late.toml", "conf.d/10-early.toml"];
            let files = paths.iter().zip(others);
            files.fold(Host::containerd(release, main), |host, (path, text)| {
                host.with(&format!("/etc/containerd/{path}"), text)
            })
        })
    })
}

fn handlers() -> impl Strategy<Value = Vec<Handler>> {
    subsequence(vec![kata(), runsc(), wasm()], 1..=3)
}

/// Applies the plan one edit at a time. After each the files must load, with nothing changed but our handlers.
fn step_by_step(original: &Host, from: &Host, handlers: &[Handler]) -> Host {
    let mut host = from.clone();
    for edit in from.plan(handlers).unwrap().edits {
        host.apply(&edit);
        let mut settings = effective(&host);
        settings.retain(|key, _| ![".kata.", ".runsc.", ".wasm."].iter().any(|name| key.contains(name)));
        assert_eq!(settings, effective(original), "\n{}", host.listing());
        host.having(&[]).assert_same(original);
    }
    assert_only_added(original, &host, &handlers.iter().map(|handler| &*handler.name).collect::<Vec<_>>());
    assert_eq!(host.plan(handlers).unwrap().edits, [], "\n{}", host.listing());
    host
}

/// A file of ours, with pieces of it replaced by syntax and by any bytes.
fn garbage() -> impl Strategy<Value = Vec<u8>> {
    let syntax = ["\"", "'''", "\\", "[", "]]", "{", "{{", "}}", "=", ".", ",", "#", "\n", "\r", "\u{feff}", "é"];
    let noise = prop_oneof![select(syntax.to_vec()).prop_map(Vec::from), vec(any::<u8>(), 0..8)];
    let enabled = Host::containerd("1.7.27", format!("version = 2\n{IMPORTS}# Last.")).having(&[kata()]).text(MAIN);
    let mangled = vec((any::<prop::sample::Index>(), 0..20_usize, noise), 1..6).prop_map(move |changes| {
        let mut bytes = enabled.clone().into_bytes();
        for (at, length, noise) in changes {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + length), noise);
        }
        bytes
    });
    prop_oneof![4 => mangled, 1 => vec(any::<u8>(), 0..200)]
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn only_our_handlers_are_added_and_the_same_bytes_come_back(
        host in hosts(),
        first in handlers(),
        second in handlers(),
    ) {
        let enabled = step_by_step(&host, &host, &first);
        let changed = step_by_step(&host, &enabled, &second);
        step_by_step(&host, &changed, &[]).assert_same(&host);
    }

    #[test]
    fn any_bytes_give_a_result_or_a_refusal_that_names_a_file(bytes in garbage()) {
        let k3s = Host::new(Flavor::K3s, "/k3s/config.toml.tmpl", "1.7.27").with("/k3s/config.toml", config(2, ""));
        for host in [
            Host::containerd("1.7.27", &bytes),
            Host::containerd("2.1.4", config(2, IMPORTS)).with(DROP_IN, &bytes),
            Host::new(Flavor::CriO, MAIN, "1.33.2").with(MAIN, &bytes),
            k3s.with("/k3s/config.toml.tmpl", &bytes),
        ] {
            for refusal in [host.plan(&[kata()]), host.plan(&[])].into_iter().filter_map(Result::err) {
                assert!(refusal.to_string().starts_with('/'), "{refusal}");
            }
        }
        assert!(masked_diff(Path::new(MAIN), None, Some(&bytes)).starts_with("--- /dev/null"));

        let (text, dir) = (String::from_utf8_lossy(&bytes), Path::new("/opt/sandbar"));
        let shim = ShimConfig {
            guest_pull: false,
            kind: ShimKind::Kata,
            base: Some(&text),
            overlay: None,
            dir,
            shim: dir,
            kata_prefix: Some(dir),
            systemd_cgroup: false,
            crio: false,
        };
        for file in render_shim_config(&shim).unwrap_or_default() {
            String::from_utf8(file.content).unwrap().parse::<toml_edit::DocumentMut>().unwrap();
        }
    }
}
