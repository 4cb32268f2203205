//! Works out the agent's changes to its Node. A key that someone else holds is never overwritten or removed.

use std::collections::{BTreeMap, BTreeSet};

use sandbar_api::{SandboxNodeSpec, keys, short_hash, text};
use serde::{Deserialize, Serialize};

use super::context::Context;
use crate::model::{Error, NodeView, Taint};

type Entries = BTreeMap<String, String>;

pub(super) const AUTOSCALER_HOLDS: [&str; 2] =
    ["cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"];

/// The content of [`keys::OWNED_ANNOTATION`]. It is on the Node, so that it changes in the same write. Each key
/// has a hash of the value that we set, which tells when someone else has taken it over. Released Nodes hold this.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Owned {
    #[serde(skip_serializing_if = "Entries::is_empty")]
    pub labels: Entries,
    #[serde(skip_serializing_if = "Entries::is_empty")]
    pub annotations: Entries,
    /// By `key:effect`.
    #[serde(skip_serializing_if = "Entries::is_empty")]
    pub taints: Entries,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cordon: bool,
}

#[derive(Debug, Default)]
pub(super) struct Scheduling {
    /// The handlers that are known to work.
    pub proven: BTreeSet<String>,
    /// The handlers whose ready label is to be on the Node.
    pub labelled: BTreeSet<String>,
    /// The handlers whose ready label is ours to set or remove, whoever put it there.
    pub concerned: BTreeSet<String>,
    pub tainted: bool,
    pub cordoned: bool,
    /// The node is what it should be, so its startup taints go.
    pub started: bool,
}

#[derive(Default)]
pub struct NodeEdit {
    pub node: NodeView,
    /// For the log.
    pub summary: String,
    /// The pool's keys to which someone else gave another value.
    pub conflicts: Vec<String>,
    /// Our keys that someone else removed.
    pub removed: Vec<String>,
    /// Set if those are not put back any more.
    pub fight: Option<Error>,
}

impl Scheduling {
    pub fn is_open(&self) -> bool {
        !self.labelled.is_empty() && !self.tainted && !self.cordoned
    }
}

impl Owned {
    pub fn record_on(&self, node: &mut NodeView) {
        match serde_json::to_string(self).ok().filter(|_| *self != Self::default()) {
            Some(text) => node.annotations.insert(keys::OWNED_ANNOTATION.to_owned(), text),
            None => node.annotations.remove(keys::OWNED_ANNOTATION),
        };
    }

    pub fn of(node: &NodeView) -> Self {
        let text = node.annotations.get(keys::OWNED_ANNOTATION);
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }
}

pub(super) fn taint_key() -> String {
    format!("{}:NoSchedule", keys::CLOSED_TAINT)
}

/// An autoscaler's template may use our own taint as the startup taint.
pub(super) fn has_own_startup_taint(node: &NodeView) -> bool {
    node.has_taint(keys::CLOSED_TAINT) && !Owned::of(node).taints.contains_key(&taint_key())
}

pub(super) fn is_cordoned_by_us(node: &NodeView) -> bool {
    Owned::of(node).cordon
}

pub(super) fn edit(context: &Context, scheduling: &Scheduling) -> NodeEdit {
    let restore = !context.memory.node_fight && !context.memory.node_repairs.are_used_up(context.now);
    context.spec().map(|spec| plan(context.node(), spec, scheduling, restore)).unwrap_or_default()
}

/// With `restore` false, what someone else removed is not put back.
fn plan(node: &NodeView, spec: &SandboxNodeSpec, scheduling: &Scheduling, restore: bool) -> NodeEdit {
    let (mut edited, mut owned) = (node.clone(), Owned::of(node));
    let mut merge = Merge { restore, conflicts: Vec::new(), removed: Vec::new() };
    let metadata = &spec.node_metadata;

    for label in scheduling.concerned.iter().map(|handler| keys::ready_label(handler)) {
        owned.labels.extend(node.labels.get(&label).map(|value| (label, hash(value))));
    }
    let mut labels = metadata.labels.clone();
    labels.extend(scheduling.labelled.iter().map(|handler| (keys::ready_label(handler), "true".to_owned())));
    merge.apply("label", &mut edited.labels, &mut owned.labels, &labels);

    let mut annotations = metadata.annotations.clone();
    for key in AUTOSCALER_HOLDS.into_iter().filter(|_| scheduling.cordoned) {
        if !node.annotations.contains_key(key) || owned.annotations.contains_key(key) {
            annotations.insert(key.to_owned(), "true".to_owned());
        }
    }
    merge.apply("annotation", &mut edited.annotations, &mut owned.annotations, &annotations);

    let is_startup = |taint: &Taint| taint.key == keys::CLOSED_TAINT || spec.startup_taints.contains(&taint.key);
    edited.taints.retain(|it| !(scheduling.started && is_startup(it) && !owned.taints.contains_key(&it.identity())));
    let mut taints: Entries = metadata
        .taints
        .iter()
        .map(|taint| (format!("{}:{}", taint.key, taint.effect), taint.value.clone().unwrap_or_default()))
        .collect();
    if scheduling.tainted && !has_own_startup_taint(&edited) {
        taints.insert(taint_key(), String::new());
    }
    let mut actual: Entries = edited.taints.iter().map(|taint| (taint.identity(), taint.value.clone())).collect();
    merge.apply("taint", &mut actual, &mut owned.taints, &taints);
    edited.taints = with_values(&edited.taints, actual);

    if scheduling.cordoned && !node.unschedulable {
        (edited.unschedulable, owned.cordon) = (true, true);
    } else if !scheduling.cordoned && owned.cordon {
        (edited.unschedulable, owned.cordon) = (false, false);
    }

    owned.record_on(&mut edited);
    let (Merge { conflicts, removed, .. }, Scheduling { labelled, tainted, cordoned, .. }) = (merge, scheduling);
    let fight = || Error::fight(format_args!("something removed the Node's {}", text::some_of(&removed, 5)));
    let summary = format!("ready for {labelled:?}, tainted: {tainted}, cordoned: {cordoned}");
    NodeEdit { node: edited, summary, conflicts, fight: (!restore && !removed.is_empty()).then(fight), removed }
}

struct Merge {
    restore: bool,
    conflicts: Vec<String>,
    removed: Vec<String>,
}

impl Merge {
    fn apply(&mut self, kind: &str, actual: &mut Entries, owned: &mut Entries, wanted: &Entries) {
        // A key whose value someone else changed is theirs now.
        owned.retain(|key, ours| actual.get(key).is_none_or(|value| hash(value) == *ours));
        for (key, _) in owned.extract_if(.., |key, _| !wanted.contains_key(key)) {
            actual.remove(&key);
        }
        for (key, value) in wanted {
            match (actual.get(key), owned.contains_key(key)) {
                (Some(theirs), false) if theirs == value => continue,
                (Some(_), false) => {
                    self.conflicts.push(format!("{kind} {key}"));
                    continue;
                }
                (None, true) => {
                    self.removed.push(format!("{kind} {key}"));
                    if !self.restore {
                        continue;
                    }
                }
                (None, false) | (Some(_), true) => {}
            }
            actual.insert(key.clone(), value.clone());
            owned.insert(key.clone(), hash(value));
        }
    }
}

fn hash(value: &str) -> String {
    short_hash(value, 8)
}

/// Keeps the order and the times of the taints that stay.
fn with_values(old: &[Taint], mut values: Entries) -> Vec<Taint> {
    let mut taints: Vec<Taint> =
        old.iter().filter_map(|it| Some(Taint { value: values.remove(&it.identity())?, ..it.clone() })).collect();
    taints.extend(values.into_iter().filter_map(|(identity, value)| {
        let (key, effect) = identity.rsplit_once(':')?;
        Some(Taint { key: key.to_owned(), effect: effect.to_owned(), value, time_added: None })
    }));
    taints
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn spec(metadata: &Value) -> SandboxNodeSpec {
        serde_json::from_value(json!({"nodeUID": "u", "nodeMetadata": metadata, "startupTaints": ["new"]})).unwrap()
    }

    fn labelled(pairs: &[(&str, &str)]) -> NodeView {
        NodeView { labels: pairs.iter().map(|&(k, v)| (k.into(), v.into())).collect(), ..NodeView::default() }
    }

    #[test]
    fn only_our_keys_are_changed_and_removed() {
        let before = labelled(&[("same", "1"), ("theirs", "x")]);
        let wanted = spec(&json!({"labels": {"same": "1", "theirs": "1", "ours": "1", "taken": "1"}}));
        let mut edit = plan(&before, &wanted, &Scheduling::default(), true);
        assert_eq!(edit.conflicts, ["label theirs"]);
        assert_eq!(edit.node.labels["ours"], "1");

        edit.node.labels.insert("taken".into(), "2".into());
        let after = plan(&edit.node, &spec(&json!({})), &Scheduling::default(), true).node;
        assert_eq!(after, labelled(&[("same", "1"), ("theirs", "x"), ("taken", "2")]));
    }

    #[test]
    fn a_removed_key_is_put_back_only_while_that_is_allowed() {
        let wanted = spec(&json!({"labels": {"ours": "1"}}));
        let mut node = plan(&NodeView::default(), &wanted, &Scheduling::default(), true).node;
        node.labels.clear();
        assert_eq!(plan(&node, &wanted, &Scheduling::default(), true).node.labels["ours"], "1");
        let given_up = plan(&node, &wanted, &Scheduling::default(), false);
        assert_eq!((given_up.node, given_up.removed), (node, vec!["label ours".to_owned()]));
    }

    #[test]
    fn an_admins_cordon_stays_and_ours_leaves_no_trace() {
        let draining = Scheduling { cordoned: true, ..Scheduling::default() };
        for unschedulable in [true, false] {
            let before = NodeView { unschedulable, ..NodeView::default() };
            let during = plan(&before, &spec(&json!({})), &draining, true).node;
            assert!(during.unschedulable && during.annotations.contains_key(AUTOSCALER_HOLDS[1]));
            assert_eq!(plan(&during, &spec(&json!({})), &Scheduling::default(), true).node, before);
        }
    }

    #[test]
    fn startup_taints_go_only_once_the_node_has_started() {
        let taint = |key: &str| Taint { key: key.into(), effect: "NoSchedule".into(), ..Taint::default() };
        let born = NodeView { taints: vec![taint("new"), taint(keys::CLOSED_TAINT), taint("other")], ..labelled(&[]) };
        let edit = |scheduling| plan(&born, &spec(&json!({})), &scheduling, true).node;
        assert_eq!(edit(Scheduling { tainted: true, ..Scheduling::default() }), born);
        assert_eq!(edit(Scheduling::default()), born);
        assert_eq!(edit(Scheduling { started: true, ..Scheduling::default() }).taints, [taint("other")]);
    }
}
