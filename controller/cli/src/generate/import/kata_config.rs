//! A `KataConfig` of the OpenShift sandboxed containers operator.

use anyhow::{Result, bail};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use sandbar_api::{Handler, Install, RpmOstree, Runtime, Source};
use serde_json::json;

use super::settings::Settings;
use crate::generate::ImportArgs;
use crate::generate::bundle::{Bundle, Class, overhead};
use crate::generate::releases::Arch;

const SELECTOR: &str = "kataConfigPoolSelector";
/// RPMs from an image bring no dependency along, so all that the base image lacks is named.
const DEPENDENCIES: &str = "capstone libfdt libpng pixman qemu-img qemu-kvm-common qemu-kvm-core virtiofsd";
const AMD64_DEPENDENCIES: &str =
    "daxctl-libs edk2-ovmf ipxe-roms-qemu libpmem librdmacm ndctl-libs seabios-bin seavgabios-bin";

pub fn convert(mut settings: Settings, args: &ImportArgs) -> Result<Bundle> {
    if args.version.is_some() || args.common.mirror.is_some() {
        bail!("--version and --mirror are for kata-deploy; a KataConfig gets its packages from --extensions-image");
    }
    settings.refuse_misspelt(&[], &["apiVersion", "kind", "metadata", "spec", "status"])?;
    settings.refuse_misspelt(&["spec"], &[SELECTOR, "checkNodeEligibility", "logLevel", "enablePeerPods"])?;
    for field in ["apiVersion", "kind", "metadata", "status"] {
        settings.take(&[field]);
    }

    let arches = args.common.arches(&[Arch::Amd64]);
    let method = packages(args.extensions_image.as_deref(), &arches)?;
    let install = Install { rpm_ostree: Some(method), ..Install::default() };
    let mut bundle = Bundle::new(args.common.name("kata"), Runtime::Kata, install);
    bundle.extension.handlers.push(Handler { name: "kata".to_owned(), ..Handler::default() });
    bundle.classes.push(Class { overhead: overhead("250m", "350Mi"), ..Class::of("kata") });
    // A drain and the reboot of a physical machine take their time.
    bundle.pool.insert("rollout".to_owned(), json!({"nodeDeadline": "1h"}));
    bundle.pool.insert("disruption".to_owned(), json!({"drainTimeout": "30m"}));

    let selector = selector(&mut settings)?;
    bundle.selector = args.common.selector.clone().unwrap_or(selector);
    if settings.flag(&["spec", "checkNodeEligibility"])? == Some(true) {
        bundle.require_label("feature.node.kubernetes.io/runtime.kata", "true");
    }
    if args.extensions_image.is_some() {
        bundle.confine_to(&arches);
    }
    if settings.peek(&["spec", "logLevel"]) == "info" {
        settings.take(&["spec", "logLevel"]);
    }
    bundle.notes.not_carried = settings.leftovers(&|path| match path {
        "spec.logLevel" => Some("sandbar leaves CRI-O's log level alone; set it with a ContainerRuntimeConfig"),
        "spec.enablePeerPods" => Some("sandbar does not set up peer pods, so there is no kata-remote"),
        _ => None,
    });
    let image = if args.extensions_image.is_some() {
        "The agents need the cluster's pull secret, named in the chart's agent.pullSecrets."
    } else {
        "RHCOS has no package repository. For it, import again with --extensions-image \
         \"$(oc adm release info --image-for rhel-coreos-extensions)\"."
    };
    let operator = "Delete the KataConfig first, and wait until it is gone: its operator manages the same package \
                    and the same RuntimeClass. Each node is then drained and rebooted once more.";
    bundle.notes.to_check = vec![image.to_owned(), operator.to_owned()];
    Ok(bundle)
}

fn packages(image: Option<&str>, arches: &[Arch]) -> Result<RpmOstree> {
    let mut method = RpmOstree { packages: vec!["kata-containers".to_owned()], sources: Vec::new() };
    let Some(image) = image else { return Ok(method) };
    if !image.contains("@sha256:") {
        bail!("pin --extensions-image by digest, as `oc adm release info --image-for rhel-coreos-extensions` does");
    }
    let more = match arches {
        [Arch::Amd64] => AMD64_DEPENDENCIES,
        [Arch::S390x] => "",
        _ => bail!("Kata's dependencies differ between architectures; give --arch amd64 or --arch s390x"),
    };
    method.packages.extend(DEPENDENCIES.split_whitespace().chain(more.split_whitespace()).map(str::to_owned));
    method.sources.push(Source { image: Some(image.trim().to_owned()), ..Source::default() });
    Ok(method)
}

/// The operator considers only workers.
fn selector(settings: &mut Settings) -> Result<LabelSelector> {
    let labels = settings.pairs(&["spec", SELECTOR, "matchLabels"])?;
    let mut expressions = settings.expressions(&["spec", SELECTOR, "matchExpressions"])?;
    let rest = settings.peek(&["spec", SELECTOR]);
    let keys = settings.keys(&["spec", SELECTOR]);
    if let Some(key) = keys.iter().find(|key| !rest[key].is_null()) {
        let help = "unknown field; here there can be matchLabels and matchExpressions";
        return Err(settings.mistake(&["spec", SELECTOR, key], help));
    }
    if !rest.is_null() && !rest.is_object() {
        return Err(settings.mistake(&["spec", SELECTOR], "this must hold matchLabels or matchExpressions"));
    }
    let (key, operator) = ("node-role.kubernetes.io/worker".to_owned(), "Exists".to_owned());
    expressions.push(LabelSelectorRequirement { key, operator, values: None });
    Ok(LabelSelector { match_labels: Some(labels).filter(|it| !it.is_empty()), match_expressions: Some(expressions) })
}
