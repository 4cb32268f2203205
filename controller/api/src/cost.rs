//! What moving between two targets costs, as far as the targets alone can tell.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{Handler, Runtime, Target};

/// The costliest thing that a change does to a node that has not drifted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Cost {
    Nothing,
    LinkFlip,
    RuntimeRestart,
    Reboot,
}

impl Handler {
    /// The shim's file name, which the container runtime's config holds.
    pub fn shim_name(&self) -> &str {
        self.shim.as_deref().and_then(|shim| shim.rsplit('/').next()).unwrap_or("containerd-shim-kata-v2")
    }

    /// Whether the shim is given a config file.
    pub fn has_config(&self, runtime: Runtime) -> bool {
        runtime != Runtime::Custom || self.base_config.is_some() || self.config.is_some()
    }
}

impl Target {
    pub fn change_to(&self, next: &Self) -> Cost {
        if self.config_version == next.config_version {
            Cost::Nothing
        } else if self.packages() != next.packages() {
            Cost::Reboot
        } else if self.registrations() != next.registrations() {
            Cost::RuntimeRestart
        } else {
            Cost::LinkFlip
        }
    }

    fn packages(&self) -> BTreeSet<(&String, Vec<String>)> {
        let methods = self.extensions.iter().filter_map(|extension| extension.install.rpm_ostree.as_ref());
        let packages = methods.flat_map(|method| method.packages.iter().map(move |name| (name, &method.sources)));
        packages.map(|(name, sources)| (name, sources.iter().map(crate::Source::content_digest).collect())).collect()
    }

    fn registrations(&self) -> BTreeMap<&String, impl PartialEq> {
        let handlers = self.extensions.iter().flat_map(|it| it.handlers.iter().map(|handler| (it.runtime, handler)));
        handlers
            .map(|(runtime, it)| {
                let options = (&it.type_, &it.pod_annotations, &it.snapshotter);
                (&it.name, (runtime, it.shim_name(), it.has_config(runtime), options))
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::SandboxExtensionSpec;

    fn target(install: &Value, handler: &Value) -> Target {
        let spec = json!({"runtime": "GVisor", "install": install, "handlers": [handler]});
        Target::new(vec![serde_json::from_value::<SandboxExtensionSpec>(spec).unwrap().freeze("x").unwrap()])
    }

    #[test]
    fn only_registrations_cost_a_restart_and_only_packages_a_reboot() {
        let archive = |digest: &str| json!({"archive": {"sources": [{"url": "file:///a", "digest": digest}]}});
        let (old, plain) = (archive("sha256:aa"), json!({"name": "runsc"}));
        let cost = |install: &Value, handler: &Value| target(&old, &plain).change_to(&target(install, handler));
        assert_eq!(cost(&old, &plain), Cost::Nothing);
        assert_eq!(cost(&archive("sha256:bb"), &plain), Cost::LinkFlip);
        assert_eq!(cost(&old, &json!({"name": "runsc", "config": "a = 1"})), Cost::LinkFlip);
        assert_eq!(cost(&old, &json!({"name": "runsc", "snapshotter": "native"})), Cost::RuntimeRestart);
        assert_eq!(cost(&json!({"rpmOstree": {"packages": ["runsc"]}}), &plain), Cost::Reboot);
        assert_eq!(target(&old, &plain).change_to(&Target::disabled()), Cost::RuntimeRestart);
    }
}
