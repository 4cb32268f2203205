//! The old tool's nodes, as a pool's selector. A pool is never wider than they were by a mistake, and never reads a
//! label that goes away with that tool.

use anyhow::{Result, bail};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use serde_json::Value;

use super::settings::{Path, Settings, expressions};
use super::subchart;
use crate::commands::bundle::Notes;

const AFFINITY: Path = &["affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"];
const SELECTING: [&str; 8] = [
    "nodeSelector",
    "nodeSelectorTerms",
    "affinity",
    "nodeAffinity",
    AFFINITY[2],
    "matchLabels",
    "matchExpressions",
    POOL_SELECTOR,
];
pub const POOL_SELECTOR: &str = "kataConfigPoolSelector";
const UNREAD: &str =
    "this is not read here, and without it the pool could be too wide; move it to its place, or give --selector";

/// Those that the chart's `NodeFeatureRule` sets.
const OF_ITS_RULE: [&str; 2] = ["amd.feature.node.kubernetes.io/snp", "intel.feature.node.kubernetes.io/tdx"];

/// Whether kata-deploy sets the label, or a rule or the node-feature-discovery that its chart has installed.
pub fn is_kata_deploys(label: &str, settings: &Settings) -> bool {
    label == "katacontainers.io/kata-runtime"
        || label.starts_with("kata-deploy.katacontainers.io/")
        || OF_ITS_RULE.contains(&label) && !is_set_to(settings.peek(&["nodeFeatureRules", "create"]), false)
        || label.contains("feature.node.kubernetes.io/")
            && settings.peek(&["node-feature-discovery", "enabled"]) == true
}

/// With or without quotes.
pub fn is_set_to(value: &Value, flag: bool) -> bool {
    value.as_bool().or_else(|| value.as_str()?.parse().ok()) == Some(flag)
}

fn refuse_labels(selector: LabelSelector, tool: &str, is_its: impl Fn(&str) -> bool) -> Result<LabelSelector> {
    let labels = selector.match_labels.iter().flatten().map(|(key, _)| key);
    if let Some(key) =
        labels.chain(selector.match_expressions.iter().flatten().map(|it| &it.key)).find(|key| is_its(key))
    {
        bail!("the nodes are selected by {key}, which goes away with {tool}; label them yourself and give --selector");
    }
    Ok(selector)
}

/// The nodes that kata-deploy runs on. What a label selector cannot say is refused, not dropped.
pub fn of_kata_deploy(settings: &mut Settings, notes: &mut Notes) -> Result<LabelSelector> {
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
    // These have selectors of their own, which say nothing about where Kata is installed.
    let others = ["shims", "customRuntimes", "job", "monitor", "node-feature-discovery"];
    let is_stray = |path: Path| match path {
        [top, .., key] if *top == "affinity" => {
            SELECTING.contains(key) && !path[1].starts_with("pod") && path != &AFFINITY[..2]
        }
        [top, .., key] => SELECTING.contains(key) && !others.contains(top),
        _ => false,
    };
    let is_unknown = |path: Path| labels.is_empty() && required.is_empty() && !subchart::is_known(path[0]);
    if let Some(path) = settings.find(&is_stray).or_else(|| settings.find(&is_unknown)) {
        return Err(settings.mistake(&path, UNREAD));
    }
    if settings.take(&["tolerations"]).as_array().is_none_or(Vec::is_empty) && labels.is_empty() && required.is_empty()
    {
        required.push(requirement("node-role.kubernetes.io/control-plane", "DoesNotExist", None));
        notes.to_check.push("The values select no nodes, so the pool takes all but the control plane.".to_owned());
    }
    let taints = "Taints kept kata-deploy off a node, but do not keep it out of a pool: `kubectl sandbar plan` lists \
                  the nodes.";
    notes.to_check.push(taints.to_owned());
    let selector = LabelSelector {
        match_labels: Some(labels).filter(|labels| !labels.is_empty()),
        match_expressions: Some(required).filter(|required| !required.is_empty()),
    };
    refuse_labels(selector, "kata-deploy", |label| is_kata_deploys(label, settings))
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

/// The operator considers only workers.
pub fn of_kata_config(settings: &mut Settings) -> Result<LabelSelector> {
    let labels = settings.pairs(&["spec", POOL_SELECTOR, "matchLabels"])?;
    let mut expressions = settings.expressions(&["spec", POOL_SELECTOR, "matchExpressions"])?;
    let rest = settings.peek(&["spec", POOL_SELECTOR]);
    let keys = settings.keys(&["spec", POOL_SELECTOR]);
    if let Some(key) = keys.iter().find(|key| !rest[key].is_null()) {
        let help = "unknown field; here there can be matchLabels and matchExpressions";
        return Err(settings.mistake(&["spec", POOL_SELECTOR, key], help));
    }
    if !rest.is_null() && !rest.is_object() {
        return Err(settings.mistake(&["spec", POOL_SELECTOR], "this must hold matchLabels or matchExpressions"));
    }
    let is_wide = labels.is_empty() && expressions.is_empty();
    let is_stray = |path: Path| path.last().is_some_and(|key| SELECTING.contains(key)) || is_wide && path[0] != "spec";
    if let Some(path) = settings.find(&is_stray) {
        return Err(settings.mistake(&path, UNREAD));
    }
    let (key, operator) = ("node-role.kubernetes.io/worker".to_owned(), "Exists".to_owned());
    expressions.push(LabelSelectorRequirement { key, operator, values: None });
    let selector =
        LabelSelector { match_labels: Some(labels).filter(|it| !it.is_empty()), match_expressions: Some(expressions) };
    refuse_labels(selector, "the KataConfig", |label| label == "node-role.kubernetes.io/kata-oc")
}
