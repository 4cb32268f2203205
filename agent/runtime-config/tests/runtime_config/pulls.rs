//! The settings that a download follows.

use sandbar_runtime_config::{Flavor, Kubelet, kubelet_settings, registry_settings};
use serde_json::json;

use crate::detection::process;
use crate::host::{CRI_2, Disk, Host, IMPORTS, MAIN};

const K3S: &str = "/var/lib/rancher/k3s/agent/etc/containerd/config-v3.toml.tmpl";

fn kubelet(command: &str, files: &[(&str, &str)]) -> Kubelet {
    let k3s = Host::new(Flavor::K3s, K3S, "2.1.0").runtime;
    kubelet_settings(Some(&k3s), &[process(20, 1, "kubelet.service", command)], &Disk::of(files))
}

#[test]
fn the_registry_table_comes_from_imports_and_from_what_k3s_rendered() {
    let found = |flavor, config, version, files: &[(&str, &str)]| {
        registry_settings(&Host::new(flavor, config, version).runtime, version, &Disk::of(files))
    };
    let images = "[plugins.'io.containerd.cri.v1.images'.registry]\nconfig_path = '/certs'";
    let login = format!("[{CRI_2}.registry.configs.'r.test'.auth]\nusername = 'u'");
    let imported = [(MAIN, &*format!("{IMPORTS}{login}")), ("/etc/containerd/conf.d/a.toml", images)];
    let both = json!({"config_path": "/certs", "configs": {"r.test": {"auth": {"username": "u"}}}});
    assert_eq!(found(Flavor::Containerd, MAIN, "2.2.0", &imported), Some(both));
    let rendered = [("/var/lib/rancher/k3s/agent/etc/containerd/config.toml", images)];
    assert_eq!(found(Flavor::K3s, K3S, "2.1.0", &rendered), Some(json!({"config_path": "/certs"})));
    assert_eq!(found(Flavor::Containerd, MAIN, "1.7.27", &[]), Some(json!({})));
    let default = json!({"config_path": "/etc/containerd/certs.d:/etc/docker/certs.d"});
    assert_eq!(found(Flavor::Containerd, MAIN, "2.2.0", &[]), Some(default));
    assert_eq!(found(Flavor::CriO, "/etc/crio/crio.conf", "1.33.0", &[]), None);
}

#[test]
fn eviction_thresholds_are_the_kubelets_defaults_until_one_is_named() {
    let free_bytes = |flags: &str, config: &str| {
        let files = [("/k/config", config), ("/k/d/1.conf", "evictionHard: {imagefs.available: 9Gi}")];
        let all = kubelet(&format!("kubelet --config /k/config {flags}"), &files).thresholds.into_iter();
        let mut values: Vec<_> = all.filter(|(signal, _)| signal.ends_with("fs.available")).map(|it| it.1).collect();
        values.sort();
        values.join(" ")
    };
    let hard = "evictionHard: {nodefs.available: 7%}\n";
    assert_eq!(free_bytes("", "not: [valid"), "10% 15%");
    assert_eq!(free_bytes("", "evictionSoft: {nodefs.available: 20%}"), "10% 15% 20%");
    assert_eq!(free_bytes("", "evictionHard: {memory.available: 50Mi}"), "");
    assert_eq!(free_bytes("", &format!("{hard}mergeDefaultEvictionSettings: true")), "15% 7%");
    assert_eq!(free_bytes("--config-dir=/k/d", hard), "7% 9Gi");
    assert_eq!(free_bytes("--eviction-hard=memory.available<1Gi,nodefs.available<3%", hard), "3%");
}

#[test]
fn credential_providers_are_found_by_flag_and_where_k3s_has_them() {
    let flags = "kubelet --root-dir /k --image-credential-provider-config=/c --image-credential-provider-bin-dir /b";
    let own = kubelet(flags, &[]);
    assert_eq!((own.pid, own.root_dir, own.providers), (Some(20), "/k".into(), Some(["/c".into(), "/b".into()])));
    assert_eq!(kubelet("kubelet", &[]).providers, None);

    let config = "image-credential-provider-bin-dir: /b\nkubelet-arg:\n- eviction-soft=nodefs.available<8%";
    let defaults = "/var/lib/rancher/k3s/agent/etc/kubelet.conf.d/00-k3s-defaults.conf";
    let files = [("/etc/rancher/k3s/config.yaml", config), (defaults, "evictionHard: {imagefs.available: 5%}")];
    let k3s = kubelet("k3s agent", &files);
    assert_eq!(k3s.providers, Some(["/var/lib/rancher/credentialprovider/config.yaml".into(), "/b".into()]));
    assert_eq!(k3s.thresholds.iter().map(|(_, value)| value).collect::<Vec<_>>(), ["5%", "8%"]);
}
