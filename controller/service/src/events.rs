//! Kubernetes Events.
//!
//! kube's `Recorder` is not used, because it folds Events of one reason together even when their notes differ.

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client};

use crate::request;

const NOTE_LIMIT: usize = 1024;
const INSTANCE_LIMIT: usize = 128;

/// Something that people may want to know. Publish one for a change, never for a state.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// A cluster-scoped object. `kubectl describe` needs its UID.
    pub regarding: ObjectReference,
    pub warning: bool,
    pub reason: String,
    pub note: String,
}

/// Publishes Events, in the namespace `default` as those of cluster-scoped objects must be.
#[derive(Clone)]
pub struct Events {
    api: Api<api::Event>,
    controller: &'static str,
    instance: String,
}

impl Events {
    /// `controller` is a name such as `sandbar.dev/agent`, and `instance` a pod's or a node's.
    pub fn new(client: Client, controller: &'static str, instance: &str) -> Self {
        Self { api: Api::namespaced(client, "default"), controller, instance: cut(instance, INSTANCE_LIMIT) }
    }

    /// A lost Event is logged and stops nothing.
    pub async fn publish(&self, event: Event) {
        let name = cut(event.regarding.name.as_deref().unwrap_or("sandbar"), 50);
        let name = format!("{}.{:x}", name.trim_end_matches(['.', '-']), fastrand::u64(..));
        let object = api::Event {
            metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
            event_time: Some(MicroTime(Timestamp::now())),
            type_: Some(if event.warning { "Warning" } else { "Normal" }.to_owned()),
            action: Some(event.reason.clone()),
            reason: Some(event.reason),
            note: Some(cut(&event.note, NOTE_LIMIT)),
            regarding: Some(event.regarding),
            reporting_controller: Some(self.controller.to_owned()),
            reporting_instance: Some(self.instance.clone()),
            ..api::Event::default()
        };
        if let Err(error) = request(self.api.create(&PostParams::default(), &object)).await {
            tracing::warn!(reason = object.reason, %error, "cannot publish an Event");
        }
    }
}

fn cut(text: &str, bytes: usize) -> String {
    text[..text.floor_char_boundary(bytes)].to_owned()
}
