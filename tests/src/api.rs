//! Reading and writing objects as JSON, with no kubectl: a process for each poll would cost more than the lab.

use std::time::Duration;

use kube::Api;
use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams};

use crate::command::must;
use crate::network::RUNTIME;
use crate::{Cluster, Object, Value, wait_until};

const NAMESPACED: bool = true;
const CLUSTER_WIDE: bool = false;

/// API version, kind and scope. For any other kind, add a line or use kubectl.
const KINDS: &[(&str, &str, bool)] = &[
    ("sandbar.dev/v1alpha1", "SandboxExtension", CLUSTER_WIDE),
    ("sandbar.dev/v1alpha1", "SandboxNode", CLUSTER_WIDE),
    ("sandbar.dev/v1alpha1", "SandboxPool", CLUSTER_WIDE),
    ("v1", "ConfigMap", NAMESPACED),
    ("v1", "Event", NAMESPACED),
    ("v1", "LimitRange", NAMESPACED),
    ("v1", "Namespace", CLUSTER_WIDE),
    ("v1", "Node", CLUSTER_WIDE),
    ("v1", "Pod", NAMESPACED),
    ("v1", "PodTemplate", NAMESPACED),
    ("v1", "ResourceQuota", NAMESPACED),
    ("v1", "Secret", NAMESPACED),
    ("v1", "ServiceAccount", NAMESPACED),
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", CLUSTER_WIDE),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition", CLUSTER_WIDE),
    ("apps/v1", "DaemonSet", NAMESPACED),
    ("apps/v1", "Deployment", NAMESPACED),
    ("batch/v1", "Job", NAMESPACED),
    ("coordination.k8s.io/v1", "Lease", NAMESPACED),
    ("node.k8s.io/v1", "RuntimeClass", CLUSTER_WIDE),
    ("policy/v1", "PodDisruptionBudget", NAMESPACED),
];

impl Cluster {
    /// With no namespace, it spans them all.
    pub(crate) fn api(&self, kind: &str, namespace: Option<&str>) -> Api<DynamicObject> {
        let Some(&(api_version, kind, namespaced)) = KINDS.iter().find(|known| known.1.eq_ignore_ascii_case(kind))
        else {
            panic!("the harness does not know the kind {kind}: add it to KINDS");
        };
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        match namespace.filter(|_| namespaced) {
            Some(namespace) => Api::namespaced_with(self.client(), namespace, &resource),
            None => Api::all_with(self.client(), &resource),
        }
    }

    fn locate<'a>(&self, kind: &str, name: &'a str) -> (Api<DynamicObject>, &'a str) {
        let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
        (self.api(kind, Some(namespace)), name)
    }

    /// The object, or `Null` if there is none.
    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        must(self.try_get(kind, name), &format!("get {kind} {name}"))
    }

    pub fn try_get(&self, kind: &str, name: &str) -> Result<Value, String> {
        let (api, name) = self.locate(kind, name);
        Ok(request(api.get_opt(name))?.as_ref().map_or(Value::Null, to_json))
    }

    /// In all namespaces. `labels` is a selector, or empty.
    #[track_caller]
    pub fn list(&self, kind: &str, labels: &str) -> Vec<Value> {
        must(self.try_list(kind, labels), &format!("list {kind}"))
    }

    pub fn try_list(&self, kind: &str, labels: &str) -> Result<Vec<Value>, String> {
        let list = request(self.api(kind, None).list(&ListParams::default().labels(labels)))?;
        Ok(list.iter().map(to_json).collect())
    }

    /// Server-side apply. Returns the object as stored.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        must(self.try_apply(object), &format!("apply {object}"))
    }

    pub fn try_apply(&self, object: &Value) -> Result<Value, String> {
        let name = object.full_name();
        let (api, name) = self.locate(object.text("/kind"), &name);
        let parameters = PatchParams::apply("test").force().validation_strict();
        request(api.patch(name, &parameters, &Patch::Apply(object))).map(|stored| to_json(&stored))
    }

    /// A JSON merge patch: `null` removes a key, and a list is replaced whole.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: &Value) -> Value {
        must(self.try_patch(kind, name, patch), &format!("patch {kind} {name}"))
    }

    pub fn try_patch(&self, kind: &str, name: &str, patch: &Value) -> Result<Value, String> {
        let (api, name) = self.locate(kind, name);
        let parameters = PatchParams::default().validation_strict();
        request(api.patch(name, &parameters, &Patch::Merge(patch))).map(|stored| to_json(&stored))
    }

    /// Merges `status` into the object's status.
    #[track_caller]
    pub fn patch_status(&self, kind: &str, name: &str, status: &Value) -> Value {
        let (api, short) = self.locate(kind, name);
        let (parameters, patch) = (PatchParams::default(), Patch::Merge(crate::json!({"status": status})));
        to_json(&must(request(api.patch_status(short, &parameters, &patch)), &format!("patch {kind} {name}")))
    }

    /// Does not wait, and does not mind if the object is gone already.
    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        let (api, short) = self.locate(kind, name);
        let deletion = async {
            match api.delete(short, &DeleteParams::background()).await {
                Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
                other => other.map(drop),
            }
        };
        must(request(deletion), &format!("delete {kind} {name}"));
    }

    /// Waits until the object, which is `Null` while it does not exist, passes the check, and returns it.
    #[track_caller]
    pub fn wait_for(&self, kind: &str, name: &str, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        wait_until(&format!("{kind} {name}: {what}"), || {
            let object = self.try_get(kind, name)?;
            if check(&object) { Ok(object) } else { Err(object.summary()) }
        })
    }

    /// Waits until a condition is True for the object's present generation.
    #[track_caller]
    pub fn wait_for_condition(&self, kind: &str, name: &str, condition: &str) -> Value {
        self.wait_for(kind, name, condition, |object| object.is_current() && object.is(condition))
    }

    #[track_caller]
    pub fn wait_until_gone(&self, kind: &str, name: &str) {
        self.wait_for(kind, name, "gone", Value::is_null);
    }
}

fn request<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, String> {
    match RUNTIME.block_on(async { tokio::time::timeout(Duration::from_secs(30), request).await }) {
        Ok(Err(kube::Error::Api(status))) => Err(status.message),
        Ok(answer) => answer.map_err(|error| error.to_string()),
        Err(_) => Err("the API server did not answer".to_owned()),
    }
}

pub(crate) fn to_json(object: &DynamicObject) -> Value {
    serde_json::to_value(object).expect("an object is JSON")
}
