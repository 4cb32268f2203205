//! Extensions and RuntimeClasses, and whether they can be used.

use std::collections::BTreeMap;

use jiff::Timestamp;
use sandbar_api::conditions::{self, Condition, Finding, READY};
use sandbar_api::keys::ready_label;
use sandbar_api::reasons::pool as reason;
use sandbar_api::{FrozenExtension, SandboxExtensionSpec, SandboxExtensionStatus, Target};
use serde::Deserialize;
use serde_json::{Value, json};

use super::input::{self, Metadata};
use super::pending::Pending;
use super::record::Cause;
use super::write::{self, Outbox};
use super::{Action, ClassView, Kind, Name, Object, Outcome, Write, status};

#[derive(Default)]
pub(super) struct Catalog {
    extensions: BTreeMap<Name, Extension>,
    classes: BTreeMap<Name, ClassView>,
    /// For each handler, the class to probe it with.
    guarded: BTreeMap<String, String>,
}

struct Extension {
    metadata: Metadata,
    frozen: Result<FrozenExtension, Cause>,
    status: Value,
    conditions: Vec<Condition>,
    pending: Pending,
    /// Its status was compared with the facts, and nothing has changed since.
    checked: bool,
}

impl Catalog {
    pub fn set_extension(&mut self, object: Object<Value>) {
        let name = Name::from(object.name.as_str());
        let mut json = input::json(object);
        let metadata = Metadata::of(&json);
        if self.extensions.get(&name).is_some_and(|old| old.metadata.resource_version == metadata.resource_version) {
            return;
        }
        let frozen = match SandboxExtensionSpec::deserialize(&json["spec"]) {
            Ok(spec) => spec.freeze(&name).map_err(|error| Cause::new(reason::EXTENSION_INVALID, error.to_string())),
            Err(error) => Err(Cause::new(reason::UNREADABLE, format!("cannot read SandboxExtension {name}: {error}"))),
        };
        let status = json["status"].take();
        let conditions = Vec::deserialize(&status["conditions"]).unwrap_or_default();
        let extension = Extension { metadata, frozen, status, conditions, pending: Pending::default(), checked: false };
        self.extensions.insert(name, extension);
    }

    pub fn set_class(&mut self, object: Object<ClassView>) {
        self.classes.insert(object.name.into(), object.content.unwrap_or_default());
    }

    pub fn names(&self, kind: Kind) -> Vec<Name> {
        match kind {
            Kind::Extension => self.extensions.keys().cloned().collect(),
            _ => self.classes.keys().cloned().collect(),
        }
    }

    pub fn remove(&mut self, kind: Kind, name: &str) {
        match kind {
            Kind::Extension => drop(self.extensions.remove(name)),
            _ => drop(self.classes.remove(name)),
        }
    }

    /// Returns whether some handler's class has changed.
    pub fn index_classes(&mut self) -> bool {
        self.extensions.values_mut().for_each(|extension| extension.checked = false);
        let mut classes: Vec<_> = self.classes.iter().collect();
        // The class that asks least of a node fits the most nodes.
        classes.sort_by_key(|(_, class)| class.scheduling.node_selector.len());
        let mut guarded = BTreeMap::new();
        for (name, class) in classes {
            if class.scheduling.node_selector.get(&ready_label(&class.handler)).is_some_and(|value| value == "true") {
                guarded.entry(class.handler.clone()).or_insert_with(|| name.to_string());
            }
        }
        std::mem::replace(&mut self.guarded, guarded) != self.guarded
    }

    pub fn class_of(&self, handler: &str) -> Option<&String> {
        self.guarded.get(handler)
    }

    pub fn readiness(&self) -> impl Iterator<Item = (&str, bool)> {
        self.extensions.iter().map(|(name, it)| (&**name, conditions::is_true(&it.conditions, READY)))
    }

    /// What these extensions add up to, if they all exist and are valid.
    pub fn target(&self, names: &[String]) -> Option<Target> {
        let frozen = names.iter().map(|name| self.extensions.get(name.as_str())?.frozen.as_ref().ok().cloned());
        Some(Target::new(frozen.collect::<Option<_>>()?))
    }

    /// Why these extensions cannot be used together.
    pub fn obstacle(&self, names: &[String]) -> Option<Cause> {
        let mut owners = BTreeMap::new();
        for name in names {
            let frozen = match self.usable(name) {
                Ok(frozen) => frozen,
                Err(cause) => return Some(cause),
            };
            for handler in frozen.handlers.iter().map(|handler| &handler.name) {
                if let Some(other) = owners.insert(handler, name) {
                    let message =
                        format!("SandboxExtensions {other} and {name} both have the handler {handler}; rename one");
                    return Some(Cause::new(reason::HANDLER_CONFLICT, message));
                }
            }
        }
        None
    }

    fn usable(&self, name: &str) -> Result<&FrozenExtension, Cause> {
        let Some(extension) = self.extensions.get(name) else {
            let message = format!("there is no SandboxExtension {name}; create it, or correct the pool's extensions");
            return Err(Cause::new(reason::EXTENSION_NOT_FOUND, message));
        };
        if extension.metadata.deletion_timestamp.is_some() {
            return Err(Cause::new(reason::EXTENSION_TERMINATING, format!("SandboxExtension {name} is being deleted")));
        }
        let frozen = extension.frozen.as_ref().map_err(Cause::clone)?;
        let Some(handler) = frozen.handlers.iter().map(|it| &it.name).find(|it| self.class_of(it).is_none()) else {
            return Ok(frozen);
        };
        let selector = format!("scheduling.nodeSelector {{{}: \"true\"}}", ready_label(handler));
        Err(match self.classes.iter().find(|(_, class)| class.handler == *handler) {
            Some((class, _)) => Cause::new(
                reason::RUNTIME_CLASS_UNGUARDED,
                format!("SandboxExtension {name}: RuntimeClass {class} lets pods onto any node; give it {selector}"),
            ),
            None => Cause::new(
                reason::RUNTIME_CLASS_NOT_FOUND,
                format!(
                    "SandboxExtension {name}: no RuntimeClass has the handler {handler}; create one with {selector}"
                ),
            ),
        })
    }

    /// An extension's status waits until `is_shown` by its pools, so that waiting on both is never fooled.
    pub fn write(&mut self, is_shown: impl Fn(&str) -> bool, outbox: &mut Outbox, now: Timestamp) {
        let unchecked: Vec<_> = self.extensions.iter().filter(|(_, it)| !it.checked).map(|it| it.0.clone()).collect();
        for name in unchecked.iter().filter(|name| is_shown(name)) {
            let finding = match self.usable(name) {
                Ok(_) => Finding::new(true, reason::USABLE, "each handler has its RuntimeClass"),
                Err(cause) => Finding::new(false, &cause.reason, cause.message),
            };
            if let Some(extension) = self.extensions.get_mut(name) {
                extension.write(name, finding, outbox, now);
            }
        }
    }

    pub fn written(&mut self, write: &Write, outcome: Outcome, now: Timestamp) {
        if let Some(extension) = self.extensions.get_mut(write.name.as_str()) {
            extension.pending.answered(write, outcome, now);
        }
    }
}

impl Extension {
    fn write(&mut self, name: &str, finding: Finding, outbox: &mut Outbox, now: Timestamp) {
        if !self.pending.may_write(now) {
            return outbox.wake_at(self.pending.wake_at(now));
        }
        let generation = self.metadata.generation;
        let ready = finding.into_condition(READY, &self.conditions, generation, now);
        let why = format!("Ready={} ({})", ready.status, ready.reason);
        let conditions = vec![ready];
        let events = status::events(Kind::Extension, name, &self.metadata.uid, &self.conditions, &conditions);
        let status = json!(SandboxExtensionStatus { observed_generation: generation, conditions });
        self.checked = status == self.status;
        if !self.checked {
            let patch = write::patch(&self.metadata.resource_version, "status", &self.status, status);
            let write = Write { events, ..outbox.draft(Kind::Extension, name, Action::PatchStatus(patch), why) };
            self.pending.sent(&write);
            outbox.send(write);
        }
    }
}
