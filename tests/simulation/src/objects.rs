//! Extensions, pools and payloads for simulated hosts.

use std::sync::LazyLock;

use sandbar_api::keys;
use serde_json::{Value, json};

use crate::Machine;

/// Of the one extension and the one pool.
pub const NAME: &str = "gvisor";
pub const METHODS: [&str; 4] = ["archive", "sysext", "rpmOstree", "preinstalled"];
pub(crate) const PROGRAMS: [&str; 2] = ["runsc", "containerd-shim-runsc-v1"];
const RELEASES: [&str; 3] = ["one", "two", "broken"];

static ARCHIVES: LazyLock<[Vec<u8>; 3]> = LazyLock::new(|| RELEASES.map(archive));

/// A tree that serves as an archive and as a system extension.
fn archive(release: &str) -> Vec<u8> {
    let marker = "usr/lib/extension-release.d/extension-release.gvisor".to_owned();
    tar(PROGRAMS.map(|program| format!("usr/bin/{program}")).into_iter().chain([marker]), release)
}

/// Programs that all have the same content.
pub fn tar(paths: impl Iterator<Item = String>, content: &str) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for path in paths {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o755);
        header.set_mtime(1);
        archive.append_data(&mut header, path, content.as_bytes()).expect("a short path");
    }
    archive.into_inner().expect("memory")
}

/// Puts each release where [`extension`] says that it is.
pub fn offer_payloads(machine: &Machine) {
    for (release, archive) in RELEASES.iter().zip(&*ARCHIVES) {
        machine.write(&format!("/srv/{release}.tar"), archive);
    }
    for program in PROGRAMS {
        machine.write(&format!("/opt/preinstalled/{program}"), "preinstalled");
    }
}

pub fn digest(content: &[u8]) -> String {
    format!("sha256:{}", hex::encode(ring::digest::digest(&ring::digest::SHA256, content)))
}

/// An extension's spec. `release` is `one`, `two`, or `broken`, whose sandboxes do not start.
pub fn extension(method: &str, release: &str) -> Value {
    let index = RELEASES.iter().position(|known| *known == release).expect("a known release");
    let digest = digest(&ARCHIVES[index]);
    let mut handler = json!({"name": "runsc"});
    let install = match method {
        "rpmOstree" => json!({"packages": [format!("gvisor-{release}")]}),
        "preinstalled" => {
            handler["shim"] = "/opt/preinstalled/containerd-shim-runsc-v1".into();
            handler["config"] = format!("log_path = \"/{release}\"").into();
            json!({})
        }
        _ => json!({"sources": [{"url": format!("file:///srv/{release}.tar"), "digest": digest}]}),
    };
    json!({"runtime": "GVisor", "install": {method: install}, "handlers": [handler]})
}

/// The same with one more handler, on which the container runtime does not start.
pub fn poisoned(mut extension: Value) -> Value {
    let mut poison = extension["handlers"][0].clone();
    poison["name"] = "poison".into();
    extension["handlers"] = json!([extension["handlers"][0], poison]);
    extension
}

/// The same with Nydus, from [`offer_nydus`], as its handler's snapshotter.
pub fn with_nydus(mut extension: Value, config: &str) -> Value {
    extension["snapshotters"] = json!([{"name": "nydus", "type": "Nydus", "config": config}]);
    extension["handlers"][0]["snapshotter"] = "nydus".into();
    extension
}

pub fn offer_nydus(machine: &Machine) {
    machine.write("/usr/bin/containerd-nydus-grpc", "a snapshotter");
}

/// Selects the label `sandbox`.
pub fn pool(rollout: &Value, disruption: &Value) -> Value {
    let selector = json!({"matchLabels": {"sandbox": "true"}});
    let spec = json!({"nodeSelector": selector, "extensions": [NAME], "rollout": rollout, "disruption": disruption});
    json!({"metadata": {"name": NAME}, "spec": spec})
}

pub fn runtime_class(handler: &str) -> Value {
    let scheduling = json!({"nodeSelector": {keys::ready_label(handler): "true"}});
    json!({"metadata": {"name": handler}, "handler": handler, "scheduling": scheduling})
}
