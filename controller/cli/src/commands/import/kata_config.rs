//! A `KataConfig` of the OpenShift sandboxed containers operator.

use anyhow::{Result, bail};
use sandbar_api::{Install, RpmOstree, Runtime, Source};
use serde_json::json;

use super::flags::Args;
use super::operator_handlers;
use super::selection::{self, POOL_SELECTOR};
use super::settings::Settings;
use crate::commands::bundle::Bundle;
use crate::commands::releases::Arch;
use crate::parse::manifest::Document;

/// RPMs from an image bring no dependency along, so all that the base image lacks is named.
const DEPENDENCIES: &str = "capstone libfdt libpng pixman qemu-img qemu-kvm-common qemu-kvm-core virtiofsd";
const AMD64_DEPENDENCIES: &str =
    "daxctl-libs edk2-ovmf ipxe-roms-qemu libpmem librdmacm ndctl-libs seabios-bin seavgabios-bin";

/// `documents` may hold its RuntimeClasses.
pub fn convert(mut settings: Settings, documents: &[Document], args: &Args) -> Result<Bundle> {
    if args.version.is_some() || args.key.is_some() || args.common.origin.mirror.is_some() {
        bail!(
            "--version, --key and --mirror are for kata-deploy; a KataConfig gets its packages from the extensions image"
        );
    }
    settings.refuse_misspelt(&[], &["apiVersion", "kind", "metadata", "spec", "status"])?;
    settings.refuse_misspelt(&["spec"], &[POOL_SELECTOR, "checkNodeEligibility", "logLevel", "enablePeerPods"])?;
    let listed = settings.words(&["status", "runtimeClasses"])?;
    for field in ["apiVersion", "kind", "metadata", "status"] {
        settings.take(&[field]);
    }

    let arches = args.common.arches(&[Arch::Amd64]);
    let method = packages(args.extensions_image.as_deref(), &arches)?;
    let install = Install { rpm_ostree: Some(method), ..Install::default() };
    let mut bundle = Bundle::new(args.common.name("kata"), Runtime::Kata, install);
    let has_peer_pods = settings.flag(&["spec", "enablePeerPods"])? == Some(true);
    operator_handlers::add(&mut bundle, documents, has_peer_pods, &listed)?;
    if args.common.key_slots {
        bundle.count_key_slots(true);
    }
    // Each node gets the handlers that it can run in any case.
    settings.take(&["spec", "enableMixedCluster"]);
    // A drain and the reboot of a physical machine take their time.
    bundle.pool.insert("rollout".to_owned(), json!({"nodeDeadline": "1h"}));
    bundle.pool.insert("disruption".to_owned(), json!({"drainTimeout": "30m", "barePods": "Evict"}));

    bundle.selector = args.common.selector.clone().map_or_else(|| selection::of_kata_config(&mut settings), Ok)?;
    settings.take(&["spec", POOL_SELECTOR]);
    if settings.flag(&["spec", "checkNodeEligibility"])? == Some(true) {
        bundle.require_label("feature.node.kubernetes.io/runtime.kata", "true");
    }
    bundle.confine_to(&arches);
    if settings.peek(&["spec", "logLevel"]) == "info" {
        settings.take(&["spec", "logLevel"]);
    }
    let log_level = "sandbar leaves CRI-O's log level alone; set it with a ContainerRuntimeConfig";
    bundle.notes.not_carried.extend(settings.leftovers(&|path| (path == "spec.logLevel").then_some(log_level)));
    let operator = "Delete the KataConfig first, and wait until it is gone: its operator manages the same package \
                    and the same RuntimeClass. Each node is then drained and rebooted once more.";
    let afterwards = if args.extensions_image.is_some() { "import again with the new image" } else { "put them back" };
    let upgrade = format!(
        "Before each cluster upgrade, take the nodes out of the pool, and afterwards {afterwards}. Layered RPMs keep \
         their versions, and one that needs a library of the old OS stops the Machine Config Operator on a drained node."
    );
    bundle.notes.to_check.extend([operator.to_owned(), upgrade]);
    Ok(bundle)
}

fn packages(image: Option<&str>, arches: &[Arch]) -> Result<RpmOstree> {
    if image.is_some_and(|image| !image.contains("@sha256:")) {
        bail!("pin --extensions-image by digest, as `oc adm release info --image-for rhel-coreos-extensions` does");
    }
    let more = match arches {
        [Arch::Amd64] => AMD64_DEPENDENCIES,
        [Arch::S390x] => "",
        _ => bail!("Kata's dependencies differ between architectures; give --arch amd64 or --arch s390x"),
    };
    let names = ["kata-containers", DEPENDENCIES, more].into_iter().flat_map(str::split_whitespace);
    let source = image.map(|image| Source { image: Some(image.trim().to_owned()), ..Source::default() });
    Ok(RpmOstree {
        packages: names.map(str::to_owned).collect(),
        node_extensions_image: source.is_none(),
        sources: Vec::from_iter(source),
    })
}
