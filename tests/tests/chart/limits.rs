//! Everything has a limit, and nothing that sandbar itself writes runs into one.

use kube::Api;
use kube::api::{Patch, PatchParams};
use sandbar_api::text::{self, LOG_TAIL_LIMIT, MESSAGE_LIMIT};
use sandbar_api::{BLOCKED_BY_LIMIT, SandboxExtension, SandboxNode, SandboxPool, Target};
use sandbar_tests::objects::{merge, pool};
use sandbar_tests::{Object, Value, json};

use crate::support::{CLUSTER, accepted, answer, assert_refused, digest, dry_run, extension};

const TIME: &str = "2026-01-01T00:00:00Z";

fn sandbox_node(name: &str, spec: &Value) -> Value {
    let least = json!({"apiVersion": "sandbar.dev/v1alpha1", "kind": "SandboxNode", "spec": {"nodeUID": "1"}});
    merge(least, &json!({"metadata": {"name": name}, "spec": spec}))
}

fn assert_bounded(schema: &Value, path: &str) {
    let limit = match schema.text("/type") {
        "string" if schema["enum"].is_null() => Some("maxLength"),
        "array" => Some("maxItems"),
        "object" if schema["additionalProperties"].is_object() => Some("maxProperties"),
        _ => None,
    };
    assert!(limit.is_none_or(|limit| schema[limit].is_u64()), "{path} has no limit");
    let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, field)| (name.as_str(), field));
    for (name, child) in fields.chain([("[]", &schema["items"]), ("{}", &schema["additionalProperties"])]) {
        if child.is_object() {
            assert_bounded(child, &format!("{path}.{name}"));
        }
    }
}

#[test]
fn every_string_list_and_map_has_a_limit() {
    let crds = CLUSTER.list("customresourcedefinition", "app.kubernetes.io/name=sandbar");
    assert_eq!(crds.len(), 3);
    for crd in crds {
        assert_bounded(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], crd.name());
    }
    let long = json!({"spec": {"handlers": [{"name": "runsc", "config": "#".repeat(65_537)}]}});
    assert_refused(dry_run(&merge(extension(), &long)), "65536", &"a long config");
}

#[test]
fn the_longest_report_fits_in_a_status() {
    let message = text::message(&"é".repeat(10 * MESSAGE_LIMIT));
    let condition = json!({
        "type": "Degraded", "status": "True", "reason": "R", "message": message, "lastTransitionTime": TIME,
    });
    let pods = vec![format!("{}/{}", "n".repeat(63), "p".repeat(253)); BLOCKED_BY_LIMIT];
    CLUSTER.apply(&sandbox_node("wordy", &json!({})));
    let status = json!({
        "observedGeneration": 1, "phase": "Failed", "conditions": [condition], "diskSavedBytes": 1_i64 << 40,
        "omittedHandlers": vec![json!({"name": "h".repeat(63), "reason": "FileMissing", "message": message}); 32],
        "next": {"configVersion": "a", "state": "Blocked", "reason": "R", "message": message, "blockedBy": pods},
        "lastFailure": {
            "grant": 1, "configVersion": "a", "step": "S", "at": TIME, "reason": "R", "message": message,
            "logTail": "x".repeat(LOG_TAIL_LIMIT),
        },
    });
    let stored = CLUSTER.patch_status("sandboxnode", "wordy", &status);
    let stored: SandboxNode = serde_json::from_value(stored).unwrap();
    assert_eq!(stored.status, serde_json::from_value(status).unwrap());

    CLUSTER.apply(&pool("wordy", &[]));
    let entry = json!({"node": "n".repeat(253), "state": "FailedToEnable", "reason": "R", "message": message});
    let report = |count: usize| {
        let patch = Patch::Merge(json!({"status": {"attention": vec![&entry; count], "conditions": [condition]}}));
        answer(Api::<SandboxPool>::all(CLUSTER.client()).patch_status("wordy", &PatchParams::default(), &patch))
    };
    report(20).unwrap();
    assert_refused(report(21), "at most 20", &"a status that grows with the fleet");
}

#[test]
fn the_fullest_extension_fits_in_a_node() {
    let many = |count: usize, make: &dyn Fn(usize) -> Value| (0..count).map(make).collect::<Vec<_>>();
    let url = format!("https://example.com/{}", "u".repeat(4000));
    let requires = json!({
        "arch": ["amd64", "arm64"],
        "devices": many(32, &|n| json!(format!("/dev/d{n}"))),
        "kernelModules": many(32, &|n| json!(format!("m{n}"))),
        "cpuFlags": many(32, &|n| json!(format!("f{n}"))),
        "files": many(16, &|n| json!({"path": format!("/{n:f>254}"), "contains": "Y|1"})),
    });
    let handler = |n| json!({"name": format!("{n:h>63}"), "config": "#".repeat(4096), "requires": requires});
    let spec = json!({
        "runtime": "Kata",
        "install": {"preinstalled": null, "archive": {"sources": many(32, &|_| json!({"url": url, "digest": digest()}))}},
        "requires": requires,
        "snapshotters": many(8, &|n| json!({"name": format!("{n:s>48}"), "type": "Nydus"})),
        "handlers": many(32, &handler),
    });
    let stored: SandboxExtension =
        serde_json::from_value(accepted(&merge(extension(), &json!({"spec": spec})))).unwrap();
    let target = json!(Target::new(vec![stored.spec.freeze("full").unwrap()]));
    let desired = merge(target.clone(), &json!({"grant": {"id": 1, "at": TIME, "allows": "None"}}));
    let node = accepted(&sandbox_node("full", &json!({"desired": desired, "next": target})));
    assert_eq!(node["spec"]["next"], target);
}

/// Pruned, it would let an old agent apply the rest as if that were all.
#[test]
fn a_frozen_copy_keeps_a_newer_releases_field() {
    let stored: SandboxExtension = serde_json::from_value(accepted(&extension())).unwrap();
    let mut next = json!(Target::new(vec![stored.spec.freeze("least").unwrap()]));
    next["extensions"][0]["handlers"][0]["novelty"] = json!(true);
    assert_eq!(accepted(&sandbox_node("newer", &json!({"next": next})))["spec"]["next"], next);
}
