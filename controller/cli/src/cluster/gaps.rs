//! What keeps a handler's pods off nodes that are otherwise well.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Node;
use sandbar_api::text::some_of;
use sandbar_api::{OmittedHandler, Reason};
use serde::Serialize;

use super::fleet::Fleet;

/// A handler that some of a pool's nodes go without.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Omission {
    pub handler: String,
    pub nodes: Vec<String>,
    /// No node of the pool can run it.
    pub everywhere: bool,
    /// Of the first node, as the message is.
    pub reason: Reason,
    pub message: String,
}

impl Omission {
    /// Takes each of a pool's nodes with what it goes without, or with nothing if it is ineligible for all.
    pub fn among<'a>(nodes: impl IntoIterator<Item = (&'a str, Option<&'a [OmittedHandler]>)>) -> Vec<Self> {
        let eligible: Vec<_> = nodes.into_iter().filter_map(|(node, omitted)| Some((node, omitted?))).collect();
        let mut all = BTreeMap::new();
        for (node, omitted) in &eligible {
            for OmittedHandler { name, reason, message } in *omitted {
                let found = all.entry(name).or_insert_with(|| Self {
                    handler: name.clone(),
                    nodes: Vec::new(),
                    everywhere: false,
                    reason: reason.clone(),
                    message: message.clone(),
                });
                found.nodes.push((*node).to_owned());
                found.everywhere = found.nodes.len() >= eligible.len();
            }
        }
        all.into_values().collect()
    }

    pub fn describe(&self) -> String {
        let Self { handler, nodes, reason, message, .. } = self;
        match &nodes[..] {
            [first, ..] if self.everywhere => format!("no node can run {handler} ({first}: {reason}: {message})"),
            [first, _, ..] => format!("{handler} on {} ({first}: {reason}: {message})", some_of(nodes, 3)),
            _ => format!("{handler} on {} ({reason}: {message})", nodes.concat()),
        }
    }
}

impl Fleet {
    /// A line for each extended resource that a RuntimeClass of these handlers asks for, and that no node offers.
    pub fn unoffered(&self, is_meant: impl Fn(&str) -> bool) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, class) in self.classes.iter().flatten().filter(|(_, class)| is_meant(&class.handler)) {
            let asked = class.overhead.iter().flat_map(|it| it.pod_fixed.iter().flatten());
            for (resource, _) in asked.filter(|(resource, amount)| resource.contains('/') && amount.0 != "0") {
                let offers = |node: &Node| {
                    let all = node.status.as_ref().and_then(|status| status.allocatable.as_ref());
                    all.and_then(|all| all.get(resource)).is_some_and(|amount| amount.0 != "0")
                };
                if !self.nodes.values().any(offers) {
                    lines.push(format!(
                        "The RuntimeClass {name} asks for {resource}, which no node offers, so none of its pods can \
                         run. Have the nodes offer it, or take it out of the class's overhead."
                    ));
                }
            }
        }
        lines
    }

    /// Whether one of these extensions has the handler.
    pub fn has_handler(&self, extensions: &[String], handler: &str) -> bool {
        let known = extensions.iter().filter_map(|name| self.extensions.get(name));
        known.flat_map(|it| &it.spec.handlers).any(|it| it.name == handler)
    }
}
