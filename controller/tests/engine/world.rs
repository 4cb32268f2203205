//! A store, a clock, and agents that do only what a test tells them.
#![expect(clippy::needless_pass_by_value, reason = "JSON literals read better without an ampersand")]

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use sandbar_controller::engine::{Action, Change, Core, Input, Kind, Object, Outcome, Write};
use serde_json::{Value, json};

pub const POOL: &str = "workers";

#[derive(Default)]
pub struct World {
    pub core: Core,
    pub now: Timestamp,
    objects: BTreeMap<(Kind, String), Value>,
    revision: u64,
    /// Kinds whose changes pile up until `catch_up`.
    pub lagging: BTreeSet<Kind>,
    late: Vec<Input>,
    /// Every stored write of the core.
    pub log: Vec<(Timestamp, Write)>,
    /// Every Event, as its reason and note.
    pub published: Vec<(String, String)>,
    pub revisions: BTreeMap<String, Value>,
    /// Every node runs sandboxes that `spec.next` would wait for.
    pub busy: bool,
    /// Each patch of this object's spec or status gets HTTP 500.
    pub failing: Option<&'static str>,
}

fn merge(object: &mut Value, patch: &Value) {
    let Some(changes) = patch.as_object() else { return *object = patch.clone() };
    if !object.is_object() {
        *object = json!({});
    }
    for (key, change) in changes {
        match change {
            Value::Null => drop(object.as_object_mut().unwrap().remove(key)),
            _ => merge(&mut object[key], change),
        }
    }
}

impl World {
    /// With the extension `gvisor`, and nodes `n1` and on that the pool selects. It is noon on a Friday.
    pub fn new(nodes: usize, rollout: Value) -> Self {
        let mut world = Self { now: "2026-03-27T12:00:00Z".parse().unwrap(), ..Self::default() };
        world.restart();
        world.add_class();
        world.add_extension("gvisor");
        world.add_pool(POOL, "sandbox");
        world.edit(json!({"rollout": rollout}));
        (1..=nodes).for_each(|n| world.add_node(&format!("n{n}"), json!({})));
        world.settle();
        world
    }

    /// With every node enabled.
    pub fn enabled(nodes: usize, rollout: Value) -> Self {
        let mut world = Self::new(nodes, json!({}));
        world.roll();
        world.edit(json!({"rollout": rollout}));
        world.settle();
        world
    }

    pub fn restart(&mut self) {
        (self.core, self.lagging, self.late) = Default::default();
        for kind in Kind::ALL {
            self.relist(kind);
        }
    }

    pub fn relist(&mut self, kind: Kind) {
        self.tell(kind, Change::Listing);
        for name in self.names(kind) {
            self.tell(kind, Change::Applied(Object::read(self.get(kind, &name).clone())));
        }
        self.tell(kind, Change::Listed);
    }

    pub fn tell(&mut self, kind: Kind, change: Change<Value>) {
        let input = Input::new(kind, change);
        if self.lagging.contains(&kind) { self.late.push(input) } else { self.core.observe(input, self.now) }
    }

    pub fn catch_up(&mut self) {
        self.lagging.clear();
        for input in std::mem::take(&mut self.late) {
            self.core.observe(input, self.now);
            self.flush();
        }
    }

    pub fn names(&self, kind: Kind) -> Vec<String> {
        self.objects.keys().filter(|(of, _)| *of == kind).map(|(_, name)| name.clone()).collect()
    }

    pub fn get(&self, kind: Kind, name: &str) -> &Value {
        self.objects.get(&(kind, name.to_owned())).unwrap_or(&Value::Null)
    }

    /// Creates or patches.
    pub fn put(&mut self, kind: Kind, name: &str, patch: Value) {
        self.revision += 1;
        let metadata = json!({"name": name, "uid": format!("u{}", self.revision), "creationTimestamp": self.now});
        let object = self.objects.entry((kind, name.to_owned())).or_insert(json!({"metadata": metadata}));
        let spec = object["spec"].clone();
        merge(object, &patch);
        let generation = object["metadata"]["generation"].as_i64().unwrap_or(0) + i64::from(object["spec"] != spec);
        merge(
            &mut object["metadata"],
            &json!({"generation": generation, "resourceVersion": self.revision.to_string()}),
        );
        let object = object.clone();
        if object["metadata"]["deletionTimestamp"].is_string() && object["metadata"]["finalizers"] == json!([]) {
            return self.delete(kind, name);
        }
        self.tell(kind, Change::Applied(Object::read(object)));
    }

    pub fn delete(&mut self, kind: Kind, name: &str) {
        let object = self.objects.remove(&(kind, name.to_owned())).unwrap();
        self.tell(kind, Change::Deleted(Object::read(object)));
    }

    pub fn store(&mut self, write: &Write) -> Outcome {
        let (kind, name) = (write.kind, &write.name);
        let metadata = &self.get(kind, name)["metadata"];
        match &write.action {
            Action::Patch(patch) | Action::PatchStatus(patch)
                if self.failing == Some(name) && (patch["spec"].is_object() || patch["status"].is_object()) =>
            {
                return Outcome::Unknown("etcdserver: request is too large (HTTP 500)".into());
            }
            Action::Create(object) if metadata.is_null() => self.put(kind, name, object.clone()),
            Action::Patch(patch) | Action::PatchStatus(patch)
                if patch["metadata"]["resourceVersion"] == metadata["resourceVersion"] =>
            {
                self.put(kind, name, patch.clone());
            }
            Action::Delete { uid } if metadata["uid"] == *uid => self.delete(kind, name),
            Action::CreateRevision(object) => {
                self.revisions.insert(object["metadata"]["name"].as_str().unwrap().into(), object.clone());
            }
            Action::DeleteRevision { name } => drop(self.revisions.remove(name).unwrap()),
            _ => return Outcome::Conflict,
        }
        self.published.extend(write.events.iter().map(|it| (it.reason.clone(), it.note.clone())));
        self.log.push((self.now, write.clone()));
        Outcome::Stored
    }

    /// Carries out writes until there are none, with the clock standing still.
    pub fn flush(&mut self) -> Option<Timestamp> {
        for _ in 0..10_000 {
            let step = self.core.step(self.now);
            self.published.extend(step.events.into_iter().map(|it| (it.reason, it.note)));
            if step.writes.is_empty() {
                assert!(step.wake_at.is_none_or(|time| time > self.now));
                return step.wake_at;
            }
            for write in step.writes {
                let outcome = self.store(&write);
                self.core.written(&write, outcome, self.now);
            }
        }
        panic!("the core never stops writing");
    }

    /// Wakes the core only when it has asked for that.
    pub fn pass(&mut self, seconds: u64) {
        let end = self.now + Duration::from_secs(seconds);
        while let Some(time) = self.flush().filter(|time| *time <= end) {
            self.now = time;
        }
        self.now = end;
    }

    /// Lets the agents answer, and the status catch up.
    pub fn settle(&mut self) {
        for _ in 0..3 {
            self.flush();
            for name in self.names(Kind::SandboxNode) {
                self.answer(&name);
            }
        }
        self.pass(2);
    }

    /// Finishes grants until there are none. Returns the nodes of each wave.
    pub fn roll(&mut self) -> Vec<String> {
        let mut waves = Vec::new();
        loop {
            self.settle();
            let wave = self.changing();
            if wave.is_empty() {
                return waves;
            }
            wave.split(' ').for_each(|node| self.finish(node));
            waves.push(wave);
        }
    }

    pub fn add_class(&mut self) {
        let scheduling = json!({"nodeSelector": {"handler.sandbar.dev/runsc": "true"}});
        self.put(Kind::RuntimeClass, "gvisor", json!({"handler": "runsc", "scheduling": scheduling}));
    }

    pub fn add_extension(&mut self, name: &str) {
        let spec = json!({"runtime": "GVisor", "install": {"preinstalled": {}}, "handlers": [{"name": "runsc"}]});
        self.put(Kind::Extension, name, json!({"spec": spec}));
    }

    pub fn upgrade(&mut self, config: &str) {
        self.put(Kind::Extension, "gvisor", json!({"spec": {"handlers": [{"name": "runsc", "config": config}]}}));
    }

    /// A version that drops `runsc`.
    pub fn rename_handler(&mut self, name: &str) {
        let scheduling = json!({"nodeSelector": {format!("handler.sandbar.dev/{name}"): "true"}});
        self.put(Kind::RuntimeClass, name, json!({"handler": name, "scheduling": scheduling}));
        self.put(Kind::Extension, "gvisor", json!({"spec": {"handlers": [{"name": name}]}}));
    }

    pub fn add_pool(&mut self, name: &str, label: &str) {
        let spec = json!({"nodeSelector": {"matchLabels": {label: "true"}}, "extensions": ["gvisor"]});
        self.put(Kind::Pool, name, json!({"spec": spec}));
    }

    pub fn edit(&mut self, spec: Value) {
        self.put(Kind::Pool, POOL, json!({"spec": spec}));
    }

    pub fn delete_pool(&mut self) {
        self.put(Kind::Pool, POOL, json!({"metadata": {"deletionTimestamp": self.now}}));
    }

    pub fn add_node(&mut self, name: &str, patch: Value) {
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        let mut node = json!({"metadata": {"labels": {"sandbox": "true"}}, "status": status});
        merge(&mut node, &patch);
        self.put(Kind::Node, name, node);
        self.put(Kind::AgentPod, name, json!({"spec": {"nodeName": name}, "status": status}));
    }

    pub fn label(&mut self, node: &str, labels: Value) {
        self.put(Kind::Node, node, json!({"metadata": {"labels": labels}}));
    }

    pub fn annotate(&mut self, kind: Kind, name: &str, key: &str, value: Option<&str>) {
        self.put(kind, name, json!({"metadata": {"annotations": {format!("sandbar.dev/{key}"): value}}}));
    }

    pub fn set_ready(&mut self, node: &str, status: &str) {
        self.put(Kind::Node, node, json!({"status": {"conditions": [{"type": "Ready", "status": status}]}}));
    }

    pub fn spec(&self, node: &str) -> &Value {
        &self.get(Kind::SandboxNode, node)["spec"]
    }

    pub fn grant(&self, node: &str) -> &Value {
        &self.spec(node)["desired"]["grant"]
    }

    /// The nodes with a grant that is neither finished nor failed.
    pub fn changing(&self) -> String {
        let mut nodes = self.names(Kind::SandboxNode);
        nodes.retain(|node| {
            let (id, status) = (&self.grant(node)["id"], &self.get(Kind::SandboxNode, node)["status"]);
            !id.is_null() && ![&status["finished"]["grant"], &status["lastFailure"]["grant"]].contains(&id)
        });
        nodes.join(" ")
    }

    /// Merges into the node's status, as an answer to its present spec.
    pub fn report(&mut self, node: &str, status: Value) {
        let object = self.get(Kind::SandboxNode, node);
        let mut whole = object["status"].clone();
        merge(&mut whole, &status);
        let mut patch = json!({"observedGeneration": object["metadata"]["generation"]});
        patch.as_object_mut().unwrap().extend(status.as_object().unwrap().clone());
        let condition = |type_, holds: bool| {
            let status = if holds { "True" } else { "False" };
            json!({"type": type_, "status": status, "reason": "R", "message": "", "lastTransitionTime": self.now})
        };
        patch["conditions"] = json!([
            condition("Available", whole["configVersion"]["current"] != "none"),
            condition("Degraded", whole["phase"] == "Failed"),
        ]);
        self.put(Kind::SandboxNode, node, json!({"status": patch}));
    }

    /// Sets one of the node's conditions to True.
    pub fn say(&mut self, node: &str, type_: &str, reason: &str, message: &str) {
        let mut all = self.get(Kind::SandboxNode, node)["status"]["conditions"].as_array().unwrap().clone();
        all.retain(|it| it["type"] != type_);
        all.push(json!({
            "type": type_, "status": "True", "reason": reason, "message": message, "lastTransitionTime": self.now,
        }));
        self.put(Kind::SandboxNode, node, json!({"status": {"conditions": all}}));
    }

    pub fn blocked(version: &Value) -> Value {
        json!({"configVersion": version, "state": "Blocked", "reason": "SandboxesRunning", "message": "shop/web"})
    }

    /// Prepares for `spec.next`, unless the spec is answered already.
    fn answer(&mut self, node: &str) {
        let object = self.get(Kind::SandboxNode, node).clone();
        if object["status"]["observedGeneration"] == object["metadata"]["generation"] {
            return;
        }
        let current = object["status"]["configVersion"]["current"].as_str().unwrap_or("none");
        let next = object["spec"]["next"]["configVersion"].as_str().map(|version| {
            let disruption = if version == current { "None" } else { "RuntimeRestart" };
            json!({
                "configVersion": version, "state": "Prepared", "disruption": disruption,
                "alreadyApplied": version == current, "reason": "WaitingForGrant", "message": "",
            })
        });
        let next = next.map(|next| if self.busy { Self::blocked(&next["configVersion"]) } else { next });
        let is_changing = self.changing().split(' ').any(|name| name == node);
        let phase = if is_changing { "Enabling" } else { object["status"]["phase"].as_str().unwrap_or("Disabled") };
        self.report(node, json!({"phase": phase, "configVersion": {"current": current}, "next": next}));
    }

    /// Sets `status.next`, for `spec.next` or else for `spec.desired`.
    pub fn request(&mut self, node: &str, state: &str, disruption: &str) {
        let spec = self.spec(node);
        let version = spec["next"]["configVersion"].as_str().or(spec["desired"]["configVersion"].as_str());
        let next = json!({
            "configVersion": version, "state": state, "disruption": disruption, "reason": state, "message": "why",
        });
        self.report(node, json!({"next": next}));
    }

    pub fn finish(&mut self, node: &str) {
        let desired = self.spec(node)["desired"].clone();
        let finished = json!({"grant": desired["grant"]["id"], "at": self.now});
        let versions = json!({"current": desired["configVersion"]});
        self.report(node, json!({"phase": desired["state"], "configVersion": versions, "finished": finished}));
    }

    pub fn fail(&mut self, node: &str) {
        self.fail_for(node, "ProbeFailed");
    }

    pub fn fail_for(&mut self, node: &str, reason: &str) {
        let desired = &self.spec(node)["desired"];
        let failure = json!({
            "grant": desired["grant"]["id"], "configVersion": desired["configVersion"], "step": "Verify",
            "at": self.now, "reason": reason, "message": "x".repeat(4000),
        });
        self.report(node, json!({"phase": "Failed", "lastFailure": failure}));
    }

    pub fn status(&self) -> &Value {
        &self.get(Kind::Pool, POOL)["status"]
    }

    /// The pool's counts that are not zero, but for `serving`.
    pub fn counts(&self) -> Value {
        let mut counts = self.status()["nodes"].clone();
        counts.as_object_mut().unwrap().retain(|state, count| *count != 0 && state != "serving");
        counts
    }

    /// As `True Reason`.
    pub fn condition_of(&self, kind: Kind, name: &str, type_: &str) -> String {
        let conditions = self.get(kind, name)["status"]["conditions"].as_array().unwrap();
        let found = conditions.iter().find(|condition| condition["type"] == type_).unwrap();
        format!("{} {}", found["status"].as_str().unwrap(), found["reason"].as_str().unwrap())
    }

    pub fn message(&self, type_: &str) -> &str {
        let found = self.status()["conditions"].as_array().unwrap().iter().find(|it| it["type"] == type_);
        found.unwrap()["message"].as_str().unwrap()
    }

    /// The notes of the Events with this reason.
    pub fn events(&self, reason: &str) -> Vec<String> {
        self.published.iter().filter(|it| it.0 == reason).map(|it| it.1.clone()).collect()
    }

    /// The nodes whose spec has this flag.
    pub fn having(&self, flag: &str) -> String {
        let mut nodes = self.names(Kind::SandboxNode);
        nodes.retain(|node| self.spec(node)[flag] == true);
        nodes.join(" ")
    }

    pub fn condition(&self, type_: &str) -> String {
        self.condition_of(Kind::Pool, POOL, type_)
    }

    /// The pool's conditions that are True, but for those about extensions and agents.
    pub fn summary(&self) -> String {
        let types = ["Ready", "Available", "Progressing", "Degraded", "Stalled"];
        types.into_iter().filter(|it| self.condition(it).starts_with("True")).collect::<Vec<_>>().join(" ")
    }
}
