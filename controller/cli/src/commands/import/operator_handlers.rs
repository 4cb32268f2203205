//! The handlers of OpenShift's operator. A `KataConfig` tells of peer pods; of the rest only its RuntimeClasses do.

use std::collections::BTreeSet;

use anyhow::Result;
use sandbar_api::Handler;
use sandbar_api::kata::{OPENSHIFT, SHIM, Variant};
use serde_json::Value;

use super::settings::Settings;
use crate::commands::bundle::{Bundle, Class};
use crate::parse::manifest::Document;

const PLAIN: &str = "kata";
const REMOTE: &str = "kata-remote";
/// The package has no config for peer pods, and the operator's goes away with it.
const REMOTE_CONFIG: &str = r#"[hypervisor.remote]
remote_hypervisor_socket = "/run/peerpod/hypervisor.sock"
remote_hypervisor_timeout = 900
enable_annotations = ["default_gpus", "default_memory", "default_vcpus", "gpu_model", "image", "machine_type", "cc_init_data"]
disable_guest_selinux = true

[agent.kata]

[runtime]
internetworking_model = "none"
disable_new_netns = true
disable_guest_seccomp = true
static_sandbox_resource_mgmt = true
create_container_timeout = 900
"#;

/// `listed` are the RuntimeClasses that the `KataConfig`'s status names.
pub fn add(bundle: &mut Bundle, documents: &[Document], has_peer_pods: bool, listed: &[String]) -> Result<()> {
    let classes: Vec<_> = documents.iter().filter(|it| it.text("/kind") == "RuntimeClass").collect();
    for &document in &classes {
        let name = document.text("/metadata/name");
        let mut settings = Settings::new(std::slice::from_ref(document));
        match handler(document.text("/handler")) {
            Some(handler) => push(bundle, class(name, &handler.name, &mut settings)?, handler),
            None if listed.iter().any(|it| it == name) => {
                let text = "sandbar knows no such handler; add one for each kind of node, with its baseConfig";
                bundle.notes.not_carried.push(settings.note(&["handler"], text));
            }
            None => {}
        }
    }
    for usual in [Some(PLAIN), has_peer_pods.then_some(REMOTE)].into_iter().flatten().filter_map(handler) {
        if bundle.classes.iter().all(|class| class.handler != usual.name) {
            let overhead = [("cpu", "250m"), ("memory", "350Mi")].map(|(name, it)| (name.to_owned(), it.to_owned()));
            push(bundle, Class { overhead: overhead.into(), ..Class::of(&usual.name) }, usual);
        }
    }

    let is_confidential = |it: &Document| it.text("/kind") == "ConfigMap" && it.text("/data/confidential") == "true";
    let gated = (classes.is_empty() && documents.iter().any(is_confidential)).then_some("kata-cc");
    let is_absent = |name: &&str| {
        bundle.classes.iter().all(|it| it.name != *name) && classes.iter().all(|it| it.text("/metadata/name") != *name)
    };
    let absent: BTreeSet<_> = listed.iter().map(String::as_str).chain(gated).filter(is_absent).collect();
    bundle.notes.not_carried.extend(absent.into_iter().map(|name| {
        format!(
            "the RuntimeClass {name}: only it tells its handler, so import `oc get kataconfig,runtimeclass -o yaml`"
        )
    }));
    note(bundle);
    Ok(())
}

fn push(bundle: &mut Bundle, class: Class, handler: Handler) {
    if !bundle.extension.handlers.contains(&handler) {
        bundle.extension.handlers.push(handler);
    }
    bundle.classes.push(class);
}

fn handler(name: &str) -> Option<Handler> {
    let named = Handler { name: name.to_owned(), ..Handler::default() };
    match name {
        PLAIN => Some(named),
        REMOTE => Some(Handler {
            shim: Some(format!("/usr/bin/{SHIM}")),
            config: Some(REMOTE_CONFIG.to_owned()),
            guest_pull: true,
            ..named
        }),
        _ => name.strip_prefix("kata-").is_some_and(|variant| OPENSHIFT.contains(&variant)).then(|| Handler {
            base_config: Some(format!("/etc/kata-containers/{name}/configuration.toml")),
            guest_pull: Variant::of_handler(name).is_confidential(),
            ..named
        }),
    }
}

fn class(name: &str, handler: &str, settings: &mut Settings) -> Result<Class> {
    let mut node_selector = settings.pairs(&["scheduling", "nodeSelector"])?;
    // The operator writes them all, and the ready label stands for all but NVIDIA's, which tell a GPU's mode.
    node_selector.retain(|key, _| key.starts_with("nvidia.com/"));
    let tolerations =
        if let Value::Array(all) = settings.take(&["scheduling", "tolerations"]) { all } else { Vec::new() };
    let overhead = settings.pairs(&["overhead", "podFixed"])?;
    Ok(Class { name: name.to_owned(), handler: handler.to_owned(), overhead, node_selector, tolerations })
}

fn note(bundle: &mut Bundle) {
    let (handlers, notes) = (&bundle.extension.handlers, &mut bundle.notes.to_check);
    if handlers.iter().any(|it| it.base_config.is_some()) {
        let text = "Each baseConfig must come with your kata-containers package: look with `rpm -qf` on a node. Move \
                    what a MachineConfig adds to it into the handler's config.";
        notes.push(text.to_owned());
    }
    if handlers.iter().any(|it| it.name == REMOTE) {
        let text = "The operator's cloud-api-adaptor goes away with the KataConfig. Install it from its own chart, with \
                    kata-deploy.enabled=false and the settings of your peer-pods-cm; nodes wait for it.";
        notes.push(text.to_owned());
    }
}
