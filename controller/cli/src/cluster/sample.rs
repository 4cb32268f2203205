//! For tests: a pool in the middle of a rollout, with a node in each kind of trouble.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use sandbar_api::keys::POOL_FINALIZER;
use sandbar_api::{SandboxExtension, Target};
use serde_json::{Value, from_value, json};

use super::fleet::{Fleet, named};

const EARLIER: &str = "2026-01-01T11:55:00Z";

pub fn now() -> Timestamp {
    "2026-01-01T12:00:00Z".parse().unwrap()
}

fn condition(type_: &str, reason: &str, message: &str) -> Value {
    json!({"type": type_, "status": "True", "reason": reason, "message": message, "lastTransitionTime": EARLIER})
}

fn extension() -> SandboxExtension {
    let source = json!({"url": "https://example.com/gvisor.tar", "digest": "sha256:aa"});
    let install = json!({"archive": {"sources": [source]}});
    let spec = json!({"runtime": "GVisor", "version": "1.0", "install": install, "handlers": [{"name": "runsc"}]});
    from_value(json!({"metadata": {"name": "gvisor"}, "spec": spec})).unwrap()
}

fn target() -> Target {
    Target::new(vec![extension().spec.freeze("gvisor").unwrap()])
}

fn add(fleet: &mut Fleet, name: &str, granted: bool, mut status: Value) {
    let metadata = json!({"name": name, "uid": name, "generation": 1, "labels": {"sandbox": "true"}});
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    fleet.nodes.insert(name.to_owned(), from_value(json!({"metadata": metadata, "status": ready})).unwrap());
    let mut spec = json!({"nodeUID": name, "pool": "workers", "runtimeClasses": {"runsc": "g"}});
    spec[if granted { "desired" } else { "next" }] = json!(target());
    if granted {
        spec["desired"]["grant"] = json!({"id": 1, "at": EARLIER, "allows": "RuntimeRestart"});
    }
    let current = if status["finished"].is_null() { "none".to_owned() } else { target().config_version };
    (status["observedGeneration"], status["configVersion"]) = (1.into(), json!({"current": current}));
    let report = json!({"metadata": metadata, "spec": spec, "status": status});
    fleet.reports.insert(name.to_owned(), from_value(report).unwrap());
}

pub fn add_enabled(fleet: &mut Fleet, name: &str) {
    let status = json!({
        "phase": "Enabled", "finished": {"grant": 1, "at": EARLIER},
        "conditions": [condition("Available", "Verified", "")],
        "handlers": [{"name": "runsc", "verified": "Sandbox", "guestKernel": "4.4.0"}],
        "host": {
            "os": "Debian", "osVersion": "13", "kernel": "6.12", "architecture": "amd64",
            "containerRuntime": "containerd 2.1",
        },
    });
    add(fleet, name, true, status);
}

/// Three enabled nodes. None can run `tdx`, only `gpu-node` can run `gpu`, and no node offers what its class asks for.
pub fn mixed() -> Fleet {
    let mut fleet = Fleet { nodes: [].into(), reports: [].into(), ..fleet() };
    let spec = &mut fleet.extensions.get_mut("gvisor").unwrap().spec;
    for (name, overhead) in [("gpu", json!({"podFixed": {"example.com/slots": "1"}})), ("tdx", Value::Null)] {
        spec.handlers
            .push(from_value(json!({"name": name, "requires": {"files": [{"path": format!("/{name}")}]}})).unwrap());
        let scheduling = json!({"nodeSelector": {format!("handler.sandbar.dev/{name}"): "true"}});
        let class =
            json!({"metadata": {"name": name}, "handler": name, "overhead": overhead, "scheduling": scheduling});
        fleet.classes.as_mut().unwrap().insert(name.to_owned(), from_value(class).unwrap());
    }
    let target = Target::new(vec![spec.freeze("gvisor").unwrap()]);
    for (name, lacks) in [("gpu-node", &["tdx"][..]), ("plain-a", &["gpu", "tdx"]), ("plain-b", &["gpu", "tdx"])] {
        add_enabled(&mut fleet, name);
        let report = fleet.reports.get_mut(name).unwrap();
        let (desired, status) = (report.spec.desired.as_mut().unwrap(), report.status.as_mut().unwrap());
        (desired.config_version, desired.extensions) = (target.config_version.clone(), target.extensions.clone());
        status.config_version.as_mut().unwrap().current = Some(target.config_version.clone());
        let omitted = |it: &&str| json!({"name": it, "reason": "FileMissing", "message": format!("there is no /{it}")});
        status.omitted_handlers = from_value(lacks.iter().map(omitted).collect()).unwrap();
        (status.serving, status.disk_saved_bytes) = (true, Some(700 << 20));
        status.node_wide_settings = vec!["discard_unpacked_layers = false".to_owned()];
    }
    let status = fleet.pools.get_mut("workers").unwrap().status.as_mut().unwrap();
    status.config_version = Some(target.config_version);
    status.nodes = from_value(json!({"selected": 3, "enabled": 3})).unwrap();
    status.conditions[0] = from_value(condition("Ready", "AllNodesReady", "")).unwrap();
    fleet
}

pub fn pod(name: &str, node: Option<&str>, class: &str) -> Pod {
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-5d4", "uid": "", "controller": true});
    let metadata = json!({
        "namespace": "shop", "name": name, "creationTimestamp": EARLIER, "labels": {"pod-template-hash": "5d4"},
        "ownerReferences": [owner],
    });
    from_value(json!({"metadata": metadata, "spec": {"nodeName": node, "runtimeClassName": class, "containers": []}}))
        .unwrap()
}

pub fn fleet() -> Fleet {
    let version = target().config_version;
    let pool = json!({
        "metadata": {"name": "workers", "generation": 1, "creationTimestamp": EARLIER, "finalizers": [POOL_FINALIZER]},
        "spec": {"nodeSelector": {"matchLabels": {"sandbox": "true"}}, "extensions": ["gvisor"]},
        "status": {
            "observedGeneration": 1, "configVersion": version,
            "nodes": {
                "selected": 7, "enabled": 1, "enabling": 1, "waitingToEnable": 1, "failedToEnable": 2,
                "ineligible": 1, "held": 1, "waitingToDisable": 1,
            },
            "conditions": [condition("Degraded", "NodesFailed", "2 nodes failed."), condition("ExtensionsReady", "Ok", "")],
        },
    });
    let pools = named([from_value(pool).unwrap()]);
    let scheduling = json!({"nodeSelector": {"handler.sandbar.dev/runsc": "true"}});
    let class = from_value(json!({"metadata": {"name": "g"}, "handler": "runsc", "scheduling": scheduling})).unwrap();
    let mut fleet =
        Fleet { pools, extensions: named([extension()]), classes: Some(named([class])), ..Fleet::default() };
    for (name, phase, state, reason, message) in [
        ("digest", "Failed", "Failed", "DigestMismatch", "gvisor.tar has the digest sha256:bb."),
        ("small", "Ineligible", "Ineligible", "DeviceMissing", "/dev/kvm does not open."),
        ("queued", "Disabled", "Prepared", "WaitingForGrant", ""),
        ("held", "Disabled", "Prepared", "WaitingForGrant", ""),
    ] {
        let mut next = json!({"configVersion": version, "state": state, "reason": reason, "message": message});
        next["disruption"] = "RuntimeRestart".into();
        add(&mut fleet, name, false, json!({"phase": phase, "next": next}));
    }
    fleet.nodes.get_mut("held").unwrap().metadata.annotations =
        from_value(json!({"sandbar.dev/hold": "disk"})).unwrap();
    let mut step = condition("UpdateExecuted", "RestartingRuntime", "");
    step["status"] = "Unknown".into();
    let restarting = condition("Progressing", "RestartingRuntime", "containerd is restarting.");
    add(&mut fleet, "busy", true, json!({"phase": "Enabling", "conditions": [restarting, step]}));
    let failure = json!({
        "grant": 1, "configVersion": version, "step": "Verify", "at": EARLIER, "reason": "ProbeFailed",
        "message": "The probe pod did not start.", "logTail": "runsc: unknown flag\nexit status 2",
    });
    add(&mut fleet, "probe", true, json!({"phase": "Failed", "lastFailure": failure}));
    add_enabled(&mut fleet, "good");
    add_enabled(&mut fleet, "leaving");
    fleet.nodes.get_mut("leaving").unwrap().metadata.labels = None;
    fleet.reports.get_mut("leaving").unwrap().spec.next = Some(Target::disabled());
    let blocked = json!({
        "configVersion": "none", "state": "Blocked", "reason": "SandboxesRunning", "message": "waiting for shop/web-1",
        "blockedBy": ["shop/web-1"],
    });
    fleet.reports.get_mut("leaving").unwrap().status.as_mut().unwrap().next = from_value(blocked).unwrap();
    fleet
}
