//! Takes an edit of the Node apart, so that a key which the API server refuses holds up no other. AKS, for one, lets
//! nobody remove a node pool's taints.

use std::collections::{BTreeMap, BTreeSet};

use sandbar_api::keys;

use super::node::{AUTOSCALER_HOLDS, NodeEdit, Owned, taint_key};
use crate::model::NodeView;

/// In the order in which they are tried.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodePart {
    /// The ready labels, our own taint and the cordon, which are only right together. No step is taken without them.
    Scheduling,
    Label(String),
    Annotation(String),
    /// By `key:effect`.
    Taint(String),
}

impl NodeEdit {
    /// Those that differ from `old`.
    pub fn parts(&self, old: &NodeView) -> BTreeSet<NodePart> {
        let new = &self.node;
        let labels = changed(&old.labels, &new.labels).into_iter().map(label);
        let annotations = changed(&old.annotations, &new.annotations).into_iter().filter_map(annotation);
        let taints = changed(&taints(old), &taints(new)).into_iter().map(|key| self.taint(old, key));
        let cordon = (old.unschedulable != new.unschedulable).then_some(NodePart::Scheduling);
        let parts: BTreeSet<_> = labels.chain(annotations).chain(taints).chain(cordon).collect();
        // Only the record of what is ours changes, as when a template's ready label is adopted.
        if parts.is_empty() && old != new { [NodePart::Scheduling].into() } else { parts }
    }

    /// The edited Node with these parts, and the record of whose they are, as in `old`.
    pub fn without(&self, old: &NodeView, parts: &BTreeSet<NodePart>) -> NodeView {
        let (mut node, mut owned, was) = (self.node.clone(), Owned::of(&self.node), Owned::of(old));
        if parts.is_empty() {
            return node;
        }
        for key in changed(&old.labels, &node.labels).iter().filter(|key| parts.contains(&label((*key).clone()))) {
            put_back(key, [(&mut node.labels, &old.labels), (&mut owned.labels, &was.labels)]);
        }
        let is_left_out = |key: &&String| annotation((*key).clone()).is_some_and(|part| parts.contains(&part));
        for key in changed(&old.annotations, &node.annotations).iter().filter(is_left_out) {
            put_back(key, [(&mut node.annotations, &old.annotations), (&mut owned.annotations, &was.annotations)]);
        }
        for key in changed(&taints(old), &taints(&node)) {
            if parts.contains(&self.taint(old, key.clone())) {
                put_back(&key, [(&mut owned.taints, &was.taints)]);
                node.taints.retain(|taint| taint.identity() != key);
                node.taints.extend(old.taints.iter().find(|taint| taint.identity() == key).cloned());
            }
        }
        // In their old order, or every try would be a change.
        node.taints.sort_by_key(|taint| old.taints.iter().take_while(|it| it.identity() != taint.identity()).count());
        if parts.contains(&NodePart::Scheduling) {
            (node.unschedulable, owned.cordon) = (old.unschedulable, was.cordon);
        }
        owned.record_on(&mut node);
        node
    }

    /// Our key is a startup taint like any other if someone else set it.
    fn taint(&self, old: &NodeView, key: String) -> NodePart {
        let is_ours = key == taint_key() && [old, &self.node].iter().any(|it| Owned::of(it).taints.contains_key(&key));
        if is_ours { NodePart::Scheduling } else { NodePart::Taint(key) }
    }
}

type Entries = BTreeMap<String, String>;

fn label(key: String) -> NodePart {
    if key.starts_with(keys::READY_LABEL_PREFIX) { NodePart::Scheduling } else { NodePart::Label(key) }
}

fn annotation(key: String) -> Option<NodePart> {
    match key.as_str() {
        keys::OWNED_ANNOTATION => None,
        hold if AUTOSCALER_HOLDS.contains(&hold) => Some(NodePart::Scheduling),
        _ => Some(NodePart::Annotation(key)),
    }
}

fn taints(node: &NodeView) -> Entries {
    node.taints.iter().map(|taint| (taint.identity(), taint.value.clone())).collect()
}

fn changed(old: &Entries, new: &Entries) -> BTreeSet<String> {
    old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)).cloned().collect()
}

fn put_back<const N: usize>(key: &str, maps: [(&mut Entries, &Entries); N]) {
    for (edited, old) in maps {
        edited.remove(key);
        edited.extend(old.get(key).map(|value| (key.to_owned(), value.clone())));
    }
}
