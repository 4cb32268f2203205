//! SandboxExtensions, and when their status is written.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::node::v1::RuntimeClass;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use sandbar_api::conditions::{self, Condition, Finding, READY};
use sandbar_api::{Reason, SandboxExtensionSpec, SandboxExtensionStatus, Snapshot};
use sandbar_rules::{Catalog, Name};
use sandbar_service::watch::Object;
use serde::Deserialize;
use serde_json::{Value, json};

use super::input::{self, Kind};
use super::pending::PendingWrite;
use super::write::{self, Action, Outbox, Outcome, Write};
use super::{author, events};

#[derive(Default)]
pub struct Extensions {
    pub catalog: Catalog,
    stored: BTreeMap<Name, Extension>,
}

struct Extension {
    metadata: ObjectMeta,
    spec: Option<SandboxExtensionSpec>,
    status: Value,
    conditions: Vec<Condition>,
    pending: PendingWrite,
    /// Its status was compared with the facts, and nothing has changed since.
    checked: bool,
}

impl Extensions {
    pub fn set(&mut self, object: Object<Value>) {
        let name = Name::from(object.name.as_str());
        let mut json = input::json(object);
        let metadata = input::metadata(&json);
        if self.stored.get(&name).is_some_and(|old| old.metadata.resource_version == metadata.resource_version) {
            return;
        }
        let spec = SandboxExtensionSpec::deserialize(&json["spec"]);
        self.catalog.set_extension(&metadata, spec.as_ref().map_err(ToString::to_string));
        let status = json["status"].take();
        let conditions = Vec::deserialize(&status["conditions"]).unwrap_or_default();
        let pending = PendingWrite::default();
        self.stored.insert(name, Extension { metadata, spec: spec.ok(), status, conditions, pending, checked: false });
    }

    pub fn names(&self) -> Vec<Name> {
        self.stored.keys().cloned().collect()
    }

    pub fn remove(&mut self, name: &str) {
        self.stored.remove(name);
        self.catalog.remove_extension(name);
    }

    /// Returns whether some handler's class has changed.
    pub fn recheck<'a>(&mut self, classes: impl Iterator<Item = &'a RuntimeClass>) -> bool {
        self.stored.values_mut().for_each(|extension| extension.checked = false);
        self.catalog.set_classes(classes)
    }

    pub fn snapshot(&self, names: &[String]) -> Snapshot {
        let specs = names.iter().filter_map(|name| Some((name.clone(), self.stored.get(name.as_str())?.spec.clone()?)));
        Snapshot { extensions: specs.collect() }
    }

    pub fn metadata(&self, name: &str) -> Option<&ObjectMeta> {
        self.stored.get(name).map(|extension| &extension.metadata)
    }

    pub fn readiness(&self) -> impl Iterator<Item = (&str, bool)> {
        self.stored.iter().map(|(name, it)| (&**name, conditions::is_true(&it.conditions, READY)))
    }

    /// An extension's status waits until `is_shown` by its pools, so that waiting on both is never fooled.
    pub fn write(&mut self, is_shown: impl Fn(&str) -> bool, outbox: &mut Outbox, now: Timestamp) {
        for (name, extension) in self.stored.iter_mut().filter(|(name, it)| !it.checked && is_shown(name)) {
            let finding = match self.catalog.usable(name) {
                Ok(_) => Finding::new(true, Reason::Usable, "each handler has its RuntimeClass"),
                Err(cause) => Finding::new(false, cause.reason, cause.message),
            };
            extension.write(name, finding, outbox, now);
        }
    }

    pub fn written(&mut self, write: &Write, outcome: Outcome, now: Timestamp) {
        if let Some(extension) = self.stored.get_mut(write.name.as_str()) {
            extension.pending.answered(write, outcome, now);
        }
    }
}

impl Extension {
    fn write(&mut self, name: &str, finding: Finding, outbox: &mut Outbox, now: Timestamp) {
        outbox.publish(events::of_failure(Kind::Extension, &self.metadata, &mut self.pending));
        if !self.pending.may_write(now) {
            return outbox.wake_at(self.pending.wake_at(now));
        }
        let generation = self.metadata.generation.unwrap_or_default();
        let ready = finding.into_condition(READY, &self.conditions, generation, now);
        let why = format!("Ready={} ({})", ready.status, ready.reason);
        let conditions = vec![ready];
        let mut events = events::of_conditions(Kind::Extension, &self.metadata, &self.conditions, &conditions);
        if self.status["observedGeneration"].as_i64().is_some_and(|seen| (1..generation).contains(&seen)) {
            let version = self.spec.as_ref().and_then(|spec| spec.version.as_ref());
            let by = author::describe(&author::latest([(&self.metadata, author::SPEC)]));
            let note = format!("generation {generation}, version {}{by}", version.map_or("unnamed", String::as_str));
            events.push(events::event(Kind::Extension, &self.metadata, false, "Edited", note));
        }
        let status = json!(SandboxExtensionStatus { observed_generation: generation, conditions });
        self.checked = status == self.status;
        if !self.checked {
            let patch = write::patch(self.metadata.resource_version.as_deref(), "status", &self.status, status);
            let write = Write { events, ..outbox.draft(Kind::Extension, name, Action::PatchStatus(patch), why) };
            self.pending.sent(&write);
            outbox.send(write);
        }
    }
}
