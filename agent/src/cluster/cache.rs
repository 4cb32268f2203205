//! The last that is known of the agent's two objects, from their watches and from the replies to its writes.

use sandbar_api::SandboxNodeSpec;
use sandbar_api::reasons::node as reason;
use sandbar_service::watch::One;
use serde::Deserialize;
use serde_json::Value;

use super::{NodeView, Orders, View, text};
use crate::problem::Problem;

#[derive(Default)]
pub(super) struct Cache {
    pub node: Slot<NodeView>,
    pub orders: Slot<Addressed>,
}

/// Orders, and the Node that they are for. That much must be read even from a spec that is too new.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(from = "Value")]
pub(super) struct Addressed {
    node_uid: String,
    pub orders: Orders,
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
        self.node.connected && self.orders.connected
    }

    pub fn view(&self) -> Option<View> {
        let (node, addressed) = self.node.object.as_ref().zip(self.orders.object.as_ref())?;
        let connected = self.is_connected();
        (addressed.node_uid == node.uid).then(|| View {
            node: node.clone(),
            orders: addressed.orders.clone(),
            connected,
        })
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

impl Versioned for Addressed {
    fn resource_version(&mut self) -> &mut String {
        &mut self.orders.resource_version
    }
}

impl From<Value> for Addressed {
    fn from(object: Value) -> Self {
        let too_old = |error| {
            Problem::new(reason::AGENT_TOO_OLD, format!("this agent cannot read its spec ({error}); upgrade the agent"))
        };
        let orders = Orders {
            uid: text(&object["metadata"]["uid"]),
            resource_version: text(&object["metadata"]["resourceVersion"]),
            generation: object["metadata"]["generation"].as_i64().unwrap_or_default(),
            spec: SandboxNodeSpec::deserialize(&object["spec"]).map_err(too_old),
            status: Deserialize::deserialize(&object["status"]).unwrap_or_default(),
        };
        Self { node_uid: text(&object["spec"]["nodeUID"]), orders }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn orders(version: &str, spec: &Value) -> One<Addressed> {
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
        cache.orders.hear(orders("1", &json!({"nodeUID": "replaced"})));
        assert!(cache.view().is_none());
    }

    #[test]
    fn a_frozen_copy_with_an_unknown_field_is_refused() {
        let mut cache = cache();
        let next = json!({"state": "Enabled", "configVersion": "a", "novel": 1});
        cache.orders.hear(orders("1", &json!({"nodeUID": "ours", "next": next})));
        assert!(cache.view().unwrap().orders.spec.unwrap_err().is(reason::AGENT_TOO_OLD));
    }

    #[test]
    fn an_older_version_counts_only_after_a_new_list() {
        let mut cache = cache();
        let pool = |cache: &Cache| cache.view().unwrap().orders.spec.unwrap().pool.unwrap();
        cache.orders.hear(orders("10", &json!({"nodeUID": "ours", "pool": "new"})));
        assert!(!cache.orders.hear(orders("9", &json!({"nodeUID": "ours", "pool": "old"}))));
        cache.orders.hear(One::Lost(String::new()));
        assert!(pool(&cache) == "new" && !cache.view().unwrap().connected);
        cache.orders.hear(orders("2", &json!({"nodeUID": "ours", "pool": "restored"})));
        assert_eq!(pool(&cache), "restored");
    }
}
