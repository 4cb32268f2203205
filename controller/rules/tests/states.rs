//! Every state that a node can be in, from plain objects.
#![expect(clippy::unwrap_used, reason = "helpers fail their test by panicking")]

use sandbar_api::{SandboxExtension, SandboxNode, SandboxPool, Target};
use sandbar_rules::{Fleet, Objects};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const NOW: &str = "2026-03-27T12:00:00Z";
const LONG_AGO: &str = "2026-01-01T00:00:00Z";

fn read<T: DeserializeOwned>(mut object: Value, changes: &[&Value], kind: &str) -> T {
    for change in changes.iter().filter_map(|change| change.get(kind)) {
        json_patch::merge(&mut object, change);
    }
    serde_json::from_value(object).unwrap()
}

fn extension() -> SandboxExtension {
    let spec = json!({"runtime": "GVisor", "install": {"preinstalled": {}}, "handlers": [{"name": "runsc"}]});
    serde_json::from_value(json!({"metadata": {"name": "gvisor"}, "spec": spec})).unwrap()
}

fn target() -> Value {
    json!(Target::new(vec![extension().spec.freeze("gvisor").unwrap()]))
}

fn condition(type_: &str, reason: &str) -> Value {
    json!({"type": type_, "status": "True", "reason": reason, "message": "", "lastTransitionTime": NOW})
}

/// The rows of a node that is enabled in the pool `workers`, but for these changes, as `State Reason`.
fn rows(changes: &[&Value]) -> String {
    let (ready, target) = (json!({"conditions": [{"type": "Ready", "status": "True"}]}), target());
    let metadata = json!({"name": "n1", "uid": "u", "labels": {"sandbox": "true"}, "generation": 1});
    let node = read(json!({"metadata": metadata, "status": ready}), changes, "node");
    let agent = read(json!({"spec": {"nodeName": "n1", "containers": []}, "status": ready}), changes, "agent");
    let pool = json!({
        "metadata": {"name": "workers", "finalizers": ["sandbar.dev/disable-nodes"]},
        "spec": {"nodeSelector": {"matchLabels": {"sandbox": "true"}}, "extensions": ["gvisor"]},
    });
    let mut pools: Vec<SandboxPool> = vec![read(pool.clone(), changes, "pool")];
    pools.extend(changes.iter().any(|it| it["rival"].is_object()).then(|| read(pool, changes, "rival")));
    let mut desired = target.clone();
    desired["grant"] = json!({"id": 1, "at": LONG_AGO, "allows": "RuntimeRestart"});
    let stored = json!({
        "metadata": metadata,
        "spec": {"nodeUID": "u", "pool": "workers", "desired": desired, "runtimeClasses": {"runsc": "gvisor"}},
        "status": {
            "observedGeneration": 1, "phase": "Enabled", "configVersion": {"current": target["configVersion"]},
            "finished": {"grant": 1, "at": LONG_AGO}, "conditions": [condition("Available", "Verified")],
        },
    });
    let (stored, extension): (SandboxNode, _) = (read(stored, changes, "stored"), extension());
    let objects = Objects {
        pools: pools.iter().collect(),
        extensions: vec![&extension],
        nodes: vec![&node],
        sandbox_nodes: vec![&stored],
        classes: None,
        agents: Some(vec![&agent]),
    };
    let fleet = Fleet::new(&objects, NOW.parse().unwrap());
    let rows = fleet.rows().iter().map(|row| match &row.cause {
        Some(cause) => format!("{} {}", row.state.as_str(), cause.reason),
        None => row.state.as_str().to_owned(),
    });
    rows.collect::<Vec<_>>().join(", ")
}

#[test]
fn a_node_is_in_the_state_that_its_objects_show() {
    let status = |status: Value| json!({"stored": {"status": status}});
    let held = json!({"node": {"metadata": {"annotations": {"sandbar.dev/hold": ""}}}});
    let (down, no_agent) = (json!({"node": {"status": null}}), json!({"agent": {"status": null}}));
    let paused = json!({"pool": {"spec": {"rollout": {"paused": true}}}});
    let attention = json!([{"node": "n1", "state": "Unknown", "reason": "NodeDeadlineExceeded", "message": ""}]);
    let overdue = json!({"pool": {"status": {"attention": attention}}});
    let granted = |at: &str| json!({"stored": {"spec": {"desired": {"grant": {"id": 2, "at": at}}}}});
    let failure =
        json!({"grant": 2, "configVersion": "a", "step": "S", "at": NOW, "reason": "ProbeFailed", "message": ""});
    let failed = status(json!({"phase": "Failed", "lastFailure": failure}));
    let new = json!({"stored": {
        "spec": {"desired": null, "next": target()},
        "status": {"phase": "Disabled", "configVersion": {"current": "none"}, "finished": null, "conditions": null},
    }});
    let next = |version: &Value, state: &str, reason: &str| {
        status(json!({"next": {"configVersion": version, "state": state, "reason": reason, "message": ""}}))
    };
    let (version, none) = (&target()["configVersion"], &json!("none"));
    let unselected = json!({"node": {"metadata": {"labels": null}}});
    let leaving = json!({"stored": {"spec": {"next": Target::disabled()}}});
    let disabled =
        json!({"stored": {"spec": {"desired": {"state": "Disabled", "configVersion": none, "extensions": null}}}});

    for (changes, expected) in [
        (&[][..], "Enabled"),
        (&[&status(json!({"observedGeneration": 0}))], "Enabled WaitingForReport"),
        (&[&held, &down], "Held Held"),
        (&[&down], "Unknown NodeNotReady"),
        (&[&no_agent], "Unknown AgentNotRunning"),
        (&[&down, &overdue], "Unknown NodeDeadlineExceeded"),
        (&[&json!({"node": {"metadata": {"uid": "another"}}})], "Unknown NoReport"),
        (&[&json!({"rival": {"metadata": {"name": "a"}}})], "Conflicted NodeConflict, Enabled"),
        (&[&granted(NOW)], "Enabling Granted"),
        (&[&granted(NOW), &down], "Enabling NodeNotReady"),
        (&[&granted(LONG_AGO)], "FailedToEnable NodeDeadlineExceeded"),
        (&[&granted(NOW), &failed, &down], "FailedToEnable ProbeFailed"),
        (&[&status(json!({"conditions": [condition("Degraded", "DriftFight")]}))], "FailedToEnable DriftFight"),
        (&[&new, &next(version, "Failed", "DownloadFailed")], "FailedToEnable DownloadFailed"),
        (&[&new, &next(version, "Ineligible", "DeviceMissing")], "Ineligible DeviceMissing"),
        (&[&new, &next(version, "Preparing", "Preparing")], "WaitingToEnable Preparing"),
        (&[&new, &next(version, "Prepared", "WaitingForGrant"), &paused], "WaitingToEnable Paused"),
        (&[&unselected], "WaitingToDisable WaitingForReport"),
        (&[&unselected, &leaving, &next(none, "Blocked", "SandboxesRunning")], "WaitingToDisable SandboxesRunning"),
        (&[&unselected, &leaving, &held], "WaitingToDisable Held"),
        (&[&unselected, &leaving, &down], "WaitingToDisable NodeNotReady"),
        (&[&unselected, &leaving, &down, &overdue], "FailedToDisable NodeDeadlineExceeded"),
        (&[&unselected, &disabled, &granted(NOW)], "Disabling Granted"),
        (&[&unselected, &disabled, &granted(NOW), &failed], "FailedToDisable ProbeFailed"),
        (&[&unselected, &disabled, &status(json!({"configVersion": {"current": none}}))], ""),
    ] {
        assert_eq!(rows(changes), expected, "{changes:?}");
    }
}
