//! The Helm values of kata-deploy.

use anyhow::{Result, bail};
use sandbar_api::{Runtime, SnapshotterType};
use serde_json::{Value, json};

use super::flags::Args;
use super::settings::{Path, Settings};
use super::shims::{self, Converted};
use super::{selection, subchart};
use crate::commands::bundle::{Bundle, Notes};
use crate::commands::releases::kata::{self, Version};
use crate::commands::releases::{Arch, Downloads, Server, nydus};

const CARRIED: &[&str] = &[
    "nodeSelector",
    "affinity",
    "shims",
    "defaultShim",
    "runtimeClasses",
    "customRuntimes",
    "startupTaints",
    "env",
    "snapshotter",
];

pub fn convert(all: Settings, args: &Args, downloads: &dyn Downloads) -> Result<Bundle> {
    if args.extensions_image.is_some() {
        bail!("--extensions-image is for a KataConfig, and the input is kata-deploy's values");
    }
    let mut notes = Notes::default();
    let mut settings = subchart::locate(all, args.key.as_deref(), &mut notes)?;
    settings.refuse_misspelt(&[], CARRIED)?;
    let tag = settings.text(&["image", "tag"])?;
    let Some(version) = args.version.clone().or(tag) else {
        bail!(
            "the values do not say which Kata release runs; give --version, as `helm list -A` shows it for the chart"
        );
    };
    let server = Server::new(downloads, args.common.origin.mirror.as_deref())?;
    let (version, arches) = (Version::pin(&server, &version)?, args.common.arches(&[Arch::Amd64]));

    let selector = match &args.common.selector {
        Some(selector) => selector.clone(),
        None => selection::of_kata_deploy(&mut settings, &mut notes)?,
    };
    let Converted { offers, classes, snapshotters } = shims::convert(&mut settings, &version, &arches, &mut notes)?;
    let startup_taints = settings.words(&["startupTaints"])?;
    let max_unavailable = settings.text(&["updateStrategy", "rollingUpdate", "maxUnavailable"])?;

    // Last, so that no mistake shows only after a long download.
    let mut sources =
        kata::sources(&server, &version, &offers.iter().map(|offer| offer.shim.clone()).collect::<Vec<_>>(), &arches)?;
    if snapshotters.iter().any(|it| it.type_ == SnapshotterType::Nydus) {
        sources.extend(nydus::sources(&server, &arches)?);
    }
    let mut bundle = Bundle::of_archives(args.common.name("kata"), Runtime::Kata, &version.text, sources);
    bundle.extension.handlers = offers.into_iter().map(|offer| offer.handler).collect();
    (bundle.extension.snapshotters, bundle.classes, bundle.selector) = (snapshotters, classes, selector);
    bundle.confine_to(&arches);
    if !startup_taints.is_empty() {
        let keys: Vec<_> = startup_taints.iter().filter_map(|taint| taint.split([':', '=']).next()).collect();
        bundle.pool.insert("startupTaints".to_owned(), json!(keys));
    }
    if let Some(most) = max_unavailable.filter(|most| !matches!(most.as_str(), "0" | "0%" | "1")) {
        let most = most.parse::<u32>().map_or_else(|_| json!(most), Value::from);
        bundle.pool.insert("rollout".to_owned(), json!({"maxUnavailable": most}));
    }

    // The chart's own node-feature-discovery goes away with it, and `auto` does not tell whether there is another.
    let has_key_slots = selection::is_set_to(&settings.take(&["nodeFeatureRules", "create"]), true)
        && settings.peek(&["node-feature-discovery", "enabled"]) != true;
    drop_defaults(&mut settings);
    notes.not_carried.extend(settings.leftovers(&advice));
    if args.common.arch.is_empty() {
        notes.to_check.push("The pool is for amd64 nodes. For others, import again with --arch.".to_owned());
    }
    let conflict = "The handlers keep their names, so a node reports HandlerConflict until kata-deploy has left it. \
                    Its uninstall deletes the RuntimeClasses that it made, so apply these again afterwards.";
    notes.to_check.push(conflict.to_owned());
    bundle.notes = notes;
    bundle.count_key_slots(args.common.key_slots || has_key_slots);
    Ok(bundle)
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
        "containerd.userDropIn" => "but for the settings of sandbar's erofs, put this in the node's containerd config",
        "installationPrefix" => "set the chart's agent.installDir",
        "updateStrategy" => "to hold a rollout back, pause the pool",
        "debug" => "set enable_debug in each handler's config",
        "monitor" => "sandbar does not run kata-monitor",
        "node-feature-discovery" => "not needed: each agent checks its node's hardware itself",
        "verification" => "not needed: each agent runs a probe pod in each handler",
        _ => return None,
    })
}
