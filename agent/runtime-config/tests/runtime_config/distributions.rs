//! k3s, RKE2, k0s and MicroK8s, which make containerd's main file themselves.

use std::fs;
use std::process::Command;

use sandbar_runtime_config::Flavor;

use crate::effective::assert_only_added;
use crate::host::{CRI_2, CRI_3, Host, MAIN, UNIT, UNIT_DROP_IN, config, foreign_handler, kata, runsc};

const BASE: &str = "{{ template \"base\" . }}\n";
const RENDERED: &str = "/srv/k3s/agent/etc/containerd/config.toml";
const TEMPLATE_2: &str = "/srv/k3s/agent/etc/containerd/config.toml.tmpl";
const TEMPLATE_3: &str = "/srv/k3s/agent/etc/containerd/config-v3.toml.tmpl";
const K3S_DROP_IN: &str = "/srv/k3s/agent/etc/containerd/config-v3.toml.d/50-sandbar-handlers.toml";
const K3S_IMPORTS: &str = "imports = ['/srv/k3s/agent/etc/containerd/config-v3.toml.d/*.toml']";
const K0S_MAIN: &str = "/etc/k0s/containerd.toml";
const K0S_DROP_IN: &str = "/etc/k0s/containerd.d/50-sandbar-handlers.toml";
const SNAP_TEMPLATE: &str = "/var/snap/microk8s/current/args/containerd-template.toml";
const SNAP_RENDERED: &str = "/var/snap/microk8s/current/args/containerd.toml";

fn k3s(release: &'static str, rendered: &str) -> Host {
    Host::new(Flavor::K3s, TEMPLATE_3, release).with(RENDERED, rendered).with(MAIN, "disabled_plugins = ['cri']")
}

/// The host after k3s has made the main file anew.
fn restarted(host: &Host, template: &str, base: &str) -> Host {
    let text = host.text(template).replace(BASE, base);
    host.clone().with(RENDERED, text.split_inclusive('\n').filter(|line| !line.starts_with("{{")).collect::<String>())
}

#[test]
fn a_template_is_made_for_the_version_in_use() {
    for flavor in [Flavor::K3s, Flavor::Rke2] {
        for (release, version, template) in [("1.7.23-k3s2", 2, TEMPLATE_2), ("2.0.4-k3s2", 3, TEMPLATE_3)] {
            let base = config(version, "");
            let mut host = k3s(release, &base);
            host.runtime.flavor = flavor;
            let running = restarted(&host.round_trip(&[template]), template, &base);
            let rendered = Host::containerd(release, running.text(RENDERED));
            assert_only_added(&Host::containerd(release, &base), &rendered, &["kata"]);
            running.having(&[kata()]).assert_same(&running);
            running.having(&[]).with(RENDERED, &base).assert_same(&host);
        }
    }
}

#[test]
fn a_template_keeps_its_logic() {
    let template = format!("{BASE}{{{{- if .NodeConfig.SELinux }}}}\n# Enforcing.\n{{{{ end }}}}");
    let enabled = k3s("2.0.4-k3s2", &config(3, "")).with(TEMPLATE_3, &template).round_trip(&[TEMPLATE_3]);
    assert!(enabled.text(TEMPLATE_3).starts_with(&template));
    let running = restarted(&enabled, TEMPLATE_3, &config(3, ""));
    assert_eq!(running.having(&[kata(), runsc()]).having(&[]).text(TEMPLATE_3), template);
}

#[test]
fn a_template_that_ends_by_trimming_space_still_gets_whole_lines() {
    let host = k3s("2.0.4-k3s2", &config(3, "")).with(TEMPLATE_3, "{{- template \"base\" . -}}\n");
    let added = host.round_trip(&[TEMPLATE_3]).text(TEMPLATE_3).split_once("-}}").unwrap().1.trim_start().to_owned();
    let rendered = Host::containerd("2.0.4", config(3, "").trim_end().to_owned() + &added);
    assert_only_added(&Host::containerd("2.0.4", config(3, "")), &rendered, &["kata"]);
}

#[test]
fn a_template_of_version_2_is_not_hidden_by_a_new_one() {
    let enabled = k3s("2.0.4-k3s2", &config(2, "")).with(TEMPLATE_2, BASE).round_trip(&[TEMPLATE_2]);
    assert!(enabled.text(TEMPLATE_2).contains(CRI_2));
}

#[test]
fn handlers_move_to_a_template_that_hides_ours() {
    let running = restarted(&k3s("2.0.4-k3s2", &config(2, "")).having(&[kata()]), TEMPLATE_2, &config(2, ""));
    let moved = running.with(TEMPLATE_3, BASE).having(&[kata()]);
    assert!(moved.text(TEMPLATE_3).contains(CRI_3) && !moved.listing().contains(TEMPLATE_2));
}

#[test]
fn a_drop_in_is_used_where_k3s_imports_some() {
    k3s("2.2.2-k3s1", &config(3, K3S_IMPORTS)).round_trip(&[K3S_DROP_IN]);
}

#[test]
fn an_upgrade_that_brings_imports_moves_nothing() {
    let enabled = k3s("2.0.4-k3s2", &config(3, "")).having(&[kata()]);
    let upgraded = restarted(&enabled, TEMPLATE_3, &config(3, K3S_IMPORTS));
    upgraded.having(&[kata()]).assert_same(&upgraded);
}

#[test]
fn k3s_refuses_a_conflict_or_unknown_settings() {
    let (host, theirs) = (k3s("2.0.4-k3s2", &config(3, "")), foreign_handler(CRI_3, "kata"));
    host.clone().with(TEMPLATE_3, format!("{BASE}{theirs}")).assert_conflict(TEMPLATE_3);
    host.clone().edited(RENDERED, |text| text + &theirs).assert_conflict(RENDERED);
    host.without(RENDERED).assert_unsafe(&[RENDERED, "missing"]);
}

fn k0s(release: &'static str) -> Host {
    Host::new(Flavor::K0s, "/etc/k0s/containerd.d", release).with(K0S_MAIN, "# k0s_managed=true\nversion = 2\n")
}

#[test]
fn k0s_gets_a_drop_in_that_leaves_runc_alone() {
    for (release, version, cri) in [("1.7.27", 2, CRI_2), ("2.2.1", 3, CRI_3)] {
        let host = k0s(release).with("/etc/k0s/containerd.d/gpu.toml", foreign_handler(cri, "gpu"));
        let text = host.round_trip(&[K0S_DROP_IN]).text(K0S_DROP_IN);
        assert!(text.starts_with(&format!("version = {version}\n")) && text.contains(cri) && !text.contains("runc"));
        assert!(host.runtime.restarts_itself());
    }
}

#[test]
fn a_drop_in_for_k0s_1_35_is_gone_before_1_36_starts() {
    let host = k0s("1.7.27").with(UNIT, "[Service]\nExecStart=/usr/local/bin/k0s worker\n");
    let enabled = host.round_trip(&[K0S_DROP_IN, UNIT_DROP_IN]);
    let upgraded = Host { version: "2.3.1", ..enabled.clone() }.having(&[kata()]);
    assert!(!upgraded.listing().contains("ExecStartPre"));

    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("ours.toml");
    for (version, host, stays) in
        [("v1.35.7", &enabled, true), ("v1.36.0", &enabled, false), ("v1.36.0", &upgraded, true)]
    {
        fs::write(&file, host.text(K0S_DROP_IN)).unwrap();
        let script = enabled.text(UNIT_DROP_IN).split('\'').nth(1).unwrap().replace("$$", "$");
        let script = script.replace("/usr/local/bin/k0s version", &format!("echo {version}+k0s.0"));
        let status = Command::new("sh").args(["-c", &script.replace(K0S_DROP_IN, file.to_str().unwrap())]).status();
        assert_eq!((status.unwrap().success(), file.exists()), (true, stays), "{version}");
    }
}

#[test]
fn k0s_refuses_a_conflict_or_a_main_file_that_ignores_drop_ins() {
    let theirs = "/etc/k0s/containerd.d/kata.toml";
    k0s("1.7.27").with(theirs, foreign_handler(CRI_2, "kata")).assert_conflict(theirs);
    k0s("1.7.27").with(K0S_MAIN, "version = 2\n").assert_unsafe(&[K0S_MAIN, "managed"]);
}

#[test]
fn k0s_keeps_a_handler_that_was_made_the_default() {
    let default = format!("version = 2\n[{CRI_2}.containerd]\ndefault_runtime_name = 'kata'\n");
    let enabled = k0s("1.7.27").having(&[kata()]).with("/etc/k0s/containerd.d/site.toml", default);
    enabled.assert_refuses(&[], "ConfigUnsafe", &["site.toml", "default_runtime_name"]);
}

#[test]
fn microk8s_keeps_the_variables_of_its_template() {
    let template = config(2, &format!("oom_score = ${{SCORE}}\n[{CRI_2}.cni]\nconf_dir = \"${{SNAP_DATA}}/cni\""));
    let fill_in = |text: &str| text.replace("${SCORE}", "0").replace("${SNAP_DATA}", "/var/snap/microk8s/81");
    let host = Host::new(Flavor::MicroK8s, SNAP_TEMPLATE, "1.6.36");
    let host = host.with(SNAP_TEMPLATE, &template).with(SNAP_RENDERED, fill_in(&template));
    let enabled = host.round_trip(&[SNAP_TEMPLATE]);
    let rendered = fill_in(&enabled.text(SNAP_TEMPLATE));
    let loaded = |text| Host::containerd("1.6.36", text);
    assert_only_added(&loaded(fill_in(&template)), &loaded(rendered.clone()), &["kata"]);
    assert_eq!(enabled.with(SNAP_RENDERED, rendered).having(&[]).text(SNAP_TEMPLATE), template);

    host.clone().edited(SNAP_TEMPLATE, |text| text + &foreign_handler(CRI_2, "kata")).assert_conflict(SNAP_TEMPLATE);
    host.without(SNAP_TEMPLATE).assert_unsafe(&[SNAP_TEMPLATE, "missing"]);
}
