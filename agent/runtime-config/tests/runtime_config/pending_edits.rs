//! What a restart would load besides our handlers.

use std::path::Path;

use sandbar_runtime_config::{Flavor, OthersConfig};

use crate::host::{CRI_2, Host, IMPORTS, MAIN, config, kata};

fn others(host: &Host) -> OthersConfig {
    host.plan(&[kata()]).unwrap().others
}

#[test]
fn only_others_settings_change_its_meaning() {
    let k3s = Host::new(Flavor::K3s, "/k3s/config.toml.tmpl", "1.7.27").with("/k3s/config.toml", config(2, ""));
    for (host, file) in [
        (Host::containerd("1.7.27", "version = 2\n"), MAIN),
        (Host::containerd("2.1.4", config(3, IMPORTS)), "/etc/containerd/conf.d/site.toml"),
        (Host::new(Flavor::CriO, "/etc/crio/crio.conf", "1.33.2"), "/etc/crio/crio.conf.d/site"),
        (k3s, "/etc/rancher/k3s/registries.yaml"),
    ] {
        let appended = |line: &str| {
            let mut edited = host.clone();
            edited.disk.0.entry(file.into()).or_default().extend(line.bytes());
            others(&edited)
        };
        let meaning = others(&host).meaning;
        assert_eq!(others(&host.having(&[kata()])).meaning, meaning, "{file}");
        assert_eq!(host.plan(&[]).unwrap().others.meaning, meaning, "{file}");
        assert_eq!(appended("\n# A note.\n").meaning, meaning, "{file}");
        let edited = appended("oom_score = 1\n");
        assert!(edited.meaning != meaning && edited.files.iter().any(|path| path == Path::new(file)), "{file}");
    }
}

#[test]
fn mirrors_beside_config_path_are_known_to_be_fatal() {
    let images = "plugins.'io.containerd.cri.v1.images'";
    for (release, version, plugin) in [("1.7.27", 2, CRI_2), ("2.1.4", 2, CRI_2), ("2.1.4", 3, images)] {
        let host = Host::containerd(release, config(version, &format!("[{plugin}.registry]\nconfig_path = '/certs'")));
        assert_eq!(others(&host).fatal, None);
        let both = host.edited(MAIN, |text| format!("{text}[{plugin}.registry.mirrors.'docker.io']\nendpoint = []\n"));
        assert!(others(&both).fatal.unwrap().to_string().starts_with(&format!("{MAIN}, line 8: containerd serves no")));
    }
}
