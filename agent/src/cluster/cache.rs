//! The last that is known of the agent's two objects, from their watches and from the replies to its writes.

use sandbar_service::watch::One;

use crate::model::{NodeView, SandboxNodeView, View};

#[derive(Default)]
pub(super) struct Cache {
    pub node: Slot<NodeView>,
    pub sandbox_node: Slot<SandboxNodeView>,
}

pub(super) struct Slot<T> {
    pub object: Option<T>,
    connected: bool,
}

pub(super) trait Versioned: Clone + PartialEq {
    fn resource_version(&mut self) -> &mut String;
}

impl Cache {
    pub fn is_connected(&self) -> bool {
        self.node.connected && self.sandbox_node.connected
    }

    pub fn view(&self) -> Option<View> {
        let (node, sandbox_node) = self.node.object.clone().zip(self.sandbox_node.object.clone())?;
        (sandbox_node.node_uid == node.uid).then(|| View { node, sandbox_node, connected: self.is_connected() })
    }
}

impl<T> Default for Slot<T> {
    fn default() -> Self {
        Self { object: None, connected: false }
    }
}

impl<T: Versioned> Slot<T> {
    /// Says whether that is news.
    pub fn hear(&mut self, item: One<T>) -> bool {
        let was_connected = std::mem::replace(&mut self.connected, !matches!(item, One::Lost(_)));
        match item {
            // After a restore of etcd, versions start lower.
            One::Present(object) if !was_connected => self.object = Some(object),
            One::Present(object) => return self.learn(object),
            One::Absent | One::Unreadable(_) => self.object = None,
            One::Lost(_) => return was_connected,
        }
        true
    }

    /// Keeps the newer of the two, since a reply overtakes the watch. Says whether more than the version changed.
    pub fn learn(&mut self, mut new: T) -> bool {
        let Some(old) = &mut self.object else {
            self.object = Some(new);
            return true;
        };
        let number = |version: &str| version.parse::<u128>().ok();
        if number(new.resource_version()).zip(number(old.resource_version())).is_some_and(|(new, old)| new < old) {
            return false;
        }
        old.resource_version().clone_from(new.resource_version());
        std::mem::replace(old, new.clone()) != new
    }
}

impl Versioned for NodeView {
    fn resource_version(&mut self) -> &mut String {
        &mut self.resource_version
    }
}

impl Versioned for SandboxNodeView {
    fn resource_version(&mut self) -> &mut String {
        &mut self.resource_version
    }
}

#[cfg(test)]
mod tests {
    use sandbar_api::Reason;
    use serde_json::{Value, json};

    use super::*;

    fn sandbox_node(version: &str, spec: &Value) -> One<SandboxNodeView> {
        One::Present(json!({"metadata": {"resourceVersion": version}, "spec": spec}).into())
    }

    fn cache() -> Cache {
        let mut cache = Cache::default();
        cache.node.hear(One::Present(NodeView { uid: "ours".into(), ..NodeView::default() }));
        cache
    }

    #[test]
    fn a_spec_for_another_node_of_the_same_name_is_ignored() {
        let mut cache = cache();
        cache.sandbox_node.hear(sandbox_node("1", &json!({"nodeUID": "replaced"})));
        assert!(cache.view().is_none());
    }

    #[test]
    fn a_frozen_copy_with_an_unknown_field_is_refused() {
        let mut cache = cache();
        let next = json!({"state": "Enabled", "configVersion": "a", "novel": 1});
        cache.sandbox_node.hear(sandbox_node("1", &json!({"nodeUID": "ours", "next": next})));
        assert!(cache.view().unwrap().sandbox_node.spec.unwrap_err().reason == Reason::AgentTooOld);
    }

    #[test]
    fn an_older_version_counts_only_after_a_new_list() {
        let mut cache = cache();
        let pool = |cache: &Cache| cache.view().unwrap().sandbox_node.spec.unwrap().pool.unwrap();
        cache.sandbox_node.hear(sandbox_node("10", &json!({"nodeUID": "ours", "pool": "new"})));
        assert!(!cache.sandbox_node.hear(sandbox_node("9", &json!({"nodeUID": "ours", "pool": "old"}))));
        cache.sandbox_node.hear(One::Lost(String::new()));
        assert!(pool(&cache) == "new" && !cache.view().unwrap().connected);
        cache.sandbox_node.hear(sandbox_node("2", &json!({"nodeUID": "ours", "pool": "restored"})));
        assert_eq!(pool(&cache), "restored");
    }
}
