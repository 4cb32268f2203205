//! SEV-SNP and TDX have a key for each guest, and only so many. As an extended resource, the scheduler counts them.

use sandbar_api::kata::{Tee, Variant};
use serde_json::{Value, json};

use super::bundle::Bundle;

const SEV_SNP: &str = "sev-snp.amd.com/esids";
const TDX: &str = "tdx.intel.com/keys";

impl Bundle {
    /// Only if `wanted`, since no pod is ever scheduled whose class asks for what no node offers.
    pub fn count_key_slots(&mut self, wanted: bool) {
        let mut has_some = false;
        for class in &mut self.classes {
            let handler = self.extension.handlers.iter().find(|handler| handler.name == class.handler);
            let resource = match handler.and_then(|handler| Variant::of(handler).tee()) {
                Some(Tee::SevSnp) => SEV_SNP,
                Some(Tee::Tdx) => TDX,
                Some(Tee::SecureExecution) | None => continue,
            };
            has_some = true;
            class.overhead.extend(wanted.then(|| (resource.to_owned(), "1".to_owned())));
        }
        self.has_key_slots = has_some && wanted;
        let note = if wanted {
            "node-feature-discovery must run on the SEV-SNP and TDX nodes, or no pod is scheduled to them."
        } else {
            "The scheduler does not count the keys of SEV-SNP and TDX nodes, so a pod too many fails to start. If \
             node-feature-discovery runs on them, give --key-slots."
        };
        self.notes.to_check.extend(has_some.then(|| note.to_owned()));
    }
}

/// Has node-feature-discovery offer both resources. The chart makes the same object.
pub fn rule() -> Value {
    let offer = |resource: &str, switch: &str, count: &str| {
        json!({
            "name": resource,
            "matchFeatures": [{"feature": "cpu.security", "matchExpressions": {switch: {"op": "Exists"}}}],
            "extendedResources": {resource: format!("@cpu.security.{count}")},
        })
    };
    let rules =
        [offer(SEV_SNP, "sev.snp.enabled", "sev.encrypted_state_ids"), offer(TDX, "tdx.enabled", "tdx.total_keys")];
    json!({
        "apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeatureRule",
        "metadata": {"name": "sandbar-key-slots", "labels": {"app.kubernetes.io/name": "sandbar"}},
        "spec": {"rules": rules},
    })
}
