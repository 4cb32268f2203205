//! The parts of a pod that a drain uses.

use serde_json::Value;

use super::text;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodView {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// The kind of its controller. A mirror pod's is `Node`.
    pub controller: Option<String>,
    pub finished: bool,
    pub terminating: bool,
}

impl PodView {
    pub(super) fn read(pod: &Value) -> Self {
        let metadata = &pod["metadata"];
        let owner = metadata["ownerReferences"].as_array().into_iter().flatten().find(|it| it["controller"] == true);
        let mirror = metadata["annotations"].get("kubernetes.io/config.mirror").map(|_| "Node".to_owned());
        Self {
            namespace: text(&metadata["namespace"]),
            name: text(&metadata["name"]),
            uid: text(&metadata["uid"]),
            controller: mirror.or(owner.map(|owner| text(&owner["kind"]))),
            finished: matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed")),
            terminating: metadata.get("deletionTimestamp").is_some(),
        }
    }

    pub fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}
