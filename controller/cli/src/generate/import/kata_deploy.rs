//! The Helm values of kata-deploy.

use anyhow::{Result, bail};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use sandbar_api::Runtime;
use serde_json::{Value, json};

use super::settings::{Path, Settings, expressions};
use super::shims;
use crate::generate::ImportArgs;
use crate::generate::bundle::{Bundle, Notes};
use crate::generate::kata::Version;
use crate::generate::releases::{Arch, Downloads, Release};

const AFFINITY: Path = &["affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"];
const CARRIED: &[&str] =
    &["nodeSelector", "affinity", "shims", "defaultShim", "runtimeClasses", "customRuntimes", "startupTaints", "env"];

pub fn convert(mut settings: Settings, args: &ImportArgs, downloads: &dyn Downloads) -> Result<Bundle> {
    if args.extensions_image.is_some() {
        bail!("--extensions-image is for a KataConfig, and the input is kata-deploy's values");
    }
    settings.refuse_misspelt(&[], CARRIED)?;
    let tag = settings.text(&["image", "tag"])?;
    let Some(version) = args.version.clone().or(tag) else {
        bail!(
            "the values do not say which Kata release runs; give --version, as `helm list -A` shows it for the chart"
        );
    };
    let (version, arches) = (Version::parse(&version)?, args.common.arches(&[Arch::Amd64]));
    let release = Release::new(downloads, args.common.mirror.as_deref(), &arches)?;

    let mut notes = Notes::default();
    let selector = match &args.common.selector {
        Some(selector) => selector.clone(),
        None => selection(&mut settings, &mut notes)?,
    };
    let (offers, classes) = shims::convert(&mut settings, &version, &arches, &mut notes)?;
    let startup_taints = settings.words(&["startupTaints"])?;
    let max_unavailable = settings.text(&["updateStrategy", "rollingUpdate", "maxUnavailable"])?;

    // Last, so that no mistake shows only after a long download.
    let sources = release.kata(&version, &offers.iter().map(|offer| offer.shim.clone()).collect::<Vec<_>>())?;
    let mut bundle = Bundle::of_archives(args.common.name("kata"), Runtime::Kata, &version.text, sources);
    bundle.extension.handlers = offers.into_iter().map(|offer| offer.handler).collect();
    (bundle.classes, bundle.selector) = (classes, selector);
    bundle.confine_to(&arches);
    if !startup_taints.is_empty() {
        let keys: Vec<_> = startup_taints.iter().filter_map(|taint| taint.split([':', '=']).next()).collect();
        bundle.pool.insert("startupTaints".to_owned(), json!(keys));
    }
    if let Some(most) = max_unavailable.filter(|most| !matches!(most.as_str(), "0" | "0%" | "1")) {
        let most = most.parse::<u32>().map_or_else(|_| json!(most), Value::from);
        bundle.pool.insert("rollout".to_owned(), json!({"maxUnavailable": most}));
    }

    drop_defaults(&mut settings);
    notes.not_carried.extend(settings.leftovers(&advice));
    if args.common.arch.is_empty() {
        notes.to_check.push("The pool is for amd64 nodes. For others, import again with --arch.".to_owned());
    }
    let conflict = "The handlers keep their names, so a node reports HandlerConflict until kata-deploy has left it.";
    notes.to_check.push(conflict.to_owned());
    bundle.notes = notes;
    Ok(bundle)
}

/// The nodes that kata-deploy runs on. What a label selector cannot say is refused, not dropped.
fn selection(settings: &mut Settings, notes: &mut Notes) -> Result<LabelSelector> {
    let mut labels = settings.pairs(&["nodeSelector"])?;
    let mut required = affinity(settings)?;
    let requirement = |key: &str, operator: &str, values| LabelSelectorRequirement {
        key: key.to_owned(),
        operator: operator.to_owned(),
        values,
    };
    if settings.peek(&["deploymentMode"]) == "job" {
        let hosts = settings.words(&["job", "nodes"])?;
        labels.extend(settings.pairs(&["job", "nodeSelector"])?);
        required.extend(settings.expressions(&["job", "nodeSelectorExpressions"])?);
        if !hosts.is_empty() {
            labels.clear();
            required = vec![requirement("kubernetes.io/hostname", "In", Some(hosts))];
            let text = "these are selected by the label kubernetes.io/hostname, which can differ from a node's name";
            notes.to_check.push(settings.note(&["job", "nodes"], text));
        }
    }
    if settings.take(&["tolerations"]).as_array().is_none_or(Vec::is_empty) && labels.is_empty() && required.is_empty()
    {
        required.push(requirement("node-role.kubernetes.io/control-plane", "DoesNotExist", None));
        notes.to_check.push("The values select no nodes, so the pool takes all but the control plane.".to_owned());
    }
    let taints = "Taints kept kata-deploy off a node, but do not keep it out of a pool: `kubectl sandbar plan` lists \
                  the nodes.";
    notes.to_check.push(taints.to_owned());
    Ok(LabelSelector {
        match_labels: Some(labels).filter(|labels| !labels.is_empty()),
        match_expressions: Some(required).filter(|required| !required.is_empty()),
    })
}

fn affinity(settings: &mut Settings) -> Result<Vec<LabelSelectorRequirement>> {
    settings.refuse_misspelt(&AFFINITY[..1], &AFFINITY[1..2])?;
    settings.refuse_misspelt(&AFFINITY[..2], &[AFFINITY[2], "preferredDuringSchedulingIgnoredDuringExecution"])?;
    let required = settings.take(AFFINITY);
    let converted = match required["nodeSelectorTerms"].as_array().map(Vec::as_slice) {
        None if required.is_null() => Some(Vec::new()),
        Some([Value::Object(term)]) if term.len() == 1 => term.get("matchExpressions").and_then(expressions),
        _ => None,
    };
    converted.ok_or_else(|| {
        settings.mistake(AFFINITY, "a pool takes one term of label expressions; label the nodes and give --selector")
    })
}

/// `helm get values --all` spells out the chart's defaults, which nobody chose.
fn drop_defaults(settings: &mut Settings) {
    let defaults: [(Path, &str); 4] = [
        (&["k8sDistribution"], "k8s"),
        (&["deploymentMode"], "daemonset"),
        (&["updateStrategy", "type"], "RollingUpdate"),
        (&["image", "reference"], "quay.io/kata-containers/kata-deploy"),
    ];
    for (path, default) in defaults {
        if settings.peek(path) == default {
            settings.take(path);
        }
    }
    if settings.peek(&["verification", "pod"]) == "" {
        settings.take(&["verification"]);
    }
}

fn advice(path: &str) -> Option<&'static str> {
    Some(match path.strip_prefix("env.").unwrap_or(path) {
        "nodeSelector" | "affinity" | "tolerations" => "the pool's nodeSelector alone picks the nodes",
        "image" => "the files come from Kata's release; for a build of your own, change the extension's sources",
        "imagePullPolicy" | "imagePullSecrets" | "kubectlImage" | "priorityClassName" | "resources" | "health"
        | "logLevel" | "podLabels" | "podAnnotations" | "job" | "deploymentMode" | "selinux" => {
            "this is about kata-deploy's own pods; sandbar's chart has its own values"
        }
        "k8sDistribution" | "hostOS" => "each agent finds its node's container runtime by itself",
        "containerd.configDir" | "containerd.configFileName" => "if the agent misses it, set the chart's agent.runtime",
        "containerd.userDropIn" => "sandbar changes only its own handlers; put this in the node's containerd config",
        "installationPrefix" => "set the chart's agent.installDir",
        "updateStrategy" => "to hold a rollout back, pause the pool",
        "debug" => "set enable_debug in each handler's config",
        "snapshotter" | "_experimentalSetupSnapshotter" => "sandbar installs no snapshotter; the node must have it",
        "monitor" => "sandbar does not run kata-monitor",
        "node-feature-discovery" => "not needed: each agent checks for KVM itself",
        "verification" => "not needed: each agent runs a probe pod in each handler",
        "agentHttpsProxy" | "agentNoProxy" | "pullTypeMapping" => GUEST_PULL,
        _ if path.starts_with("shims.") || path.starts_with("customRuntimes.") => {
            [".agent", ".crio", ".forceGuestPull"].iter().any(|end| path.ends_with(end)).then_some(GUEST_PULL)?
        }
        _ => return None,
    })
}

const GUEST_PULL: &str = "sandbar does not set up image pulls inside the guest";
