//! What moving between two targets costs, as far as the targets alone can tell.

use std::collections::{BTreeMap, BTreeSet};

use sandbar_api::{SnapshotterType, Source, Target};
use serde::Serialize;

/// The costliest thing that a change does to a node that has not drifted. Above `LinkFlip` it may wait for a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Cost {
    Nothing,
    LinkFlip,
    /// It takes every system extension away for a moment, so on a host that has others it counts as a restart.
    SysextRefresh,
    RuntimeRestart,
    Reboot,
}

pub fn cost(from: &Target, to: &Target) -> Cost {
    if from.config_version == to.config_version {
        Cost::Nothing
    } else if packages(from) != packages(to) {
        Cost::Reboot
    } else if registrations(from) != registrations(to) {
        Cost::RuntimeRestart
    } else if sysexts(from) != sysexts(to) {
        Cost::SysextRefresh
    } else {
        Cost::LinkFlip
    }
}

fn digests(sources: &[Source]) -> Vec<String> {
    sources.iter().map(Source::content_digest).collect()
}

fn packages(target: &Target) -> BTreeSet<(&String, Vec<String>, bool)> {
    let methods = target.extensions.iter().filter_map(|extension| extension.install.rpm_ostree.as_ref());
    methods
        .flat_map(|method| {
            method.packages.iter().map(|name| (name, digests(&method.sources), method.node_extensions_image))
        })
        .collect()
}

fn sysexts(target: &Target) -> BTreeSet<Vec<String>> {
    target.extensions.iter().filter_map(|it| Some(digests(&it.install.sysext.as_ref()?.sources))).collect()
}

fn registrations(target: &Target) -> BTreeMap<&String, impl PartialEq> {
    let handlers = target.extensions.iter().flat_map(|it| it.handlers.iter().map(move |handler| (it, handler)));
    handlers
        .map(|(extension, it)| {
            let inline_config = it.is_runwasi().then_some((&it.base_config, &it.config));
            let options = (&it.type_, &it.pod_annotations, &it.options, inline_config);
            // Nydus runs from the payload, so a new one restarts it.
            let own = extension.snapshotter_of(it);
            let program =
                own.filter(|it| it.type_ == SnapshotterType::Nydus).map(|_| digests(extension.install.sources()));
            let images = (&it.snapshotter, own, program, it.guest_pull);
            (&it.name, (extension.runtime, it.shim_name(), it.has_config(extension.runtime), options, images))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use sandbar_api::SandboxExtensionSpec;
    use serde_json::{Value, json};

    use super::*;

    fn target(install: &Value, handler: &Value) -> Target {
        let spec = json!({"runtime": "GVisor", "install": install, "handlers": [handler]});
        Target::new(vec![serde_json::from_value::<SandboxExtensionSpec>(spec).unwrap().freeze("x").unwrap()])
    }

    #[test]
    fn only_registrations_cost_a_restart_and_only_packages_a_reboot() {
        let archive = |digest: &str| json!({"archive": {"sources": [{"url": "file:///a", "digest": digest}]}});
        let (old, plain) = (archive("sha256:aa"), json!({"name": "runsc"}));
        let to = |install: &Value, handler: &Value| cost(&target(&old, &plain), &target(install, handler));
        assert_eq!(to(&old, &plain), Cost::Nothing);
        assert_eq!(to(&archive("sha256:bb"), &plain), Cost::LinkFlip);
        assert_eq!(to(&old, &json!({"name": "runsc", "config": "a = 1"})), Cost::LinkFlip);
        assert_eq!(to(&old, &json!({"name": "runsc", "snapshotter": "native"})), Cost::RuntimeRestart);
        assert_eq!(to(&json!({"rpmOstree": {"packages": ["runsc"]}}), &plain), Cost::Reboot);
        let sysext = |digest: &str| target(&json!({"sysext": archive(digest)["archive"]}), &plain);
        assert_eq!(cost(&sysext("sha256:aa"), &sysext("sha256:bb")), Cost::SysextRefresh);
        assert_eq!(cost(&target(&old, &plain), &Target::disabled()), Cost::RuntimeRestart);
    }
}
