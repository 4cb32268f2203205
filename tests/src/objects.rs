//! Objects that most tests need. They are plain JSON: change what you like, or [`merge`] a patch in.

use crate::{Payload, Value, json};

/// The label, with the value `true`, that [`pool`] selects.
pub const MEMBER_LABEL: &str = "sandbox";
/// The ready label of [`gvisor_extension`]'s handler.
pub const READY_LABEL: &str = "handler.sandbar.dev/runsc";
pub const BUSYBOX: &str = "lab.test/busybox:1";
/// For the lab only: the network stack of Debian's runsc refuses recent kernels.
pub const GVISOR_CONFIG: &str = "[runsc_config]\nnetwork = \"host\"\n";

/// With one handler, `runsc`.
pub fn gvisor_extension(name: &str, payload: &Payload) -> Value {
    json!({
        "apiVersion": "sandbar.dev/v1alpha1", "kind": "SandboxExtension", "metadata": {"name": name},
        "spec": {
            "runtime": "GVisor",
            "install": {"archive": {"sources": [payload.source()]}},
            "handlers": [{"name": "runsc", "config": GVISOR_CONFIG}],
        },
    })
}

/// Selects on the handler's ready label.
pub fn runtime_class(name: &str, handler: &str) -> Value {
    json!({
        "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": name},
        "handler": handler,
        "scheduling": {"nodeSelector": {format!("handler.sandbar.dev/{handler}"): "true"}},
    })
}

/// Selects [`MEMBER_LABEL`], and is all defaults otherwise.
pub fn pool(name: &str, extensions: &[&str]) -> Value {
    json!({
        "apiVersion": "sandbar.dev/v1alpha1", "kind": "SandboxPool", "metadata": {"name": name},
        "spec": {"nodeSelector": {"matchLabels": {MEMBER_LABEL: "true"}}, "extensions": extensions},
    })
}

/// Prints its kernel's release and idles. It goes through the scheduler.
pub fn pod(name: &str, node: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": name}},
        "spec": {
            "nodeSelector": {"kubernetes.io/hostname": node},
            "automountServiceAccountToken": false,
            "terminationGracePeriodSeconds": 2,
            "containers": [{
                "name": "main", "image": BUSYBOX,
                "command": ["sh", "-c", "trap exit TERM; uname -r; sleep 86400 & wait"],
            }],
        },
    })
}

/// `object` with a JSON merge patch laid over it.
pub fn merge(mut object: Value, patch: &Value) -> Value {
    let Some(changes) = patch.as_object() else { return patch.clone() };
    let mut fields = object.as_object_mut().map(std::mem::take).unwrap_or_default();
    for (key, change) in changes {
        let old = fields.remove(key).unwrap_or_default();
        if !change.is_null() {
            fields.insert(key.clone(), merge(old, change));
        }
    }
    Value::Object(fields)
}
