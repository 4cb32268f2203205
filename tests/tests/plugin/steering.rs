//! `wait`, `verify`, `pause`, `resume`, `hold`, `release` and `retry`.

use std::thread;

use sandbar_api::keys::{HOLD_ANNOTATION, RETRY_ANNOTATION, VERIFY_ANNOTATION};
use sandbar_tests::objects::merge;
use sandbar_tests::{Value, assert_has, json, try_run, wait_until};

use crate::program;
use crate::support::{CLUSTER, Scene, condition, plugin};

fn annotation(kind: &str, name: &str, key: &str) -> Value {
    CLUSTER.get(kind, name)["metadata"]["annotations"][key].take()
}

#[test]
fn wait_ends_only_on_a_ready_that_is_current() {
    let scene = Scene::new("awaited");
    scene.add_enabled("awaited-a");
    let waiting = CLUSTER.spawn("wait", &[program::path().to_str().unwrap(), "wait", "awaited"]);
    wait_until("a first look", || waiting.log().contains("not yet seen").then_some(()).ok_or_else(|| waiting.log()));
    scene.report(&json!({"selected": 1, "enabled": 1}), "Ready");
    waiting.wait_until_ended();
    assert_has(&waiting.log(), &["pool/awaited: Ready (1 enabled)"]);

    scene.add_node("awaited-b");
    assert_has(&plugin().fails("wait awaited --timeout 0"), &["a change of its nodes", "timed out"]);
    assert_has(&plugin().fails("wait awaited --for delete --timeout 0"), &["nobody has deleted it"]);
    CLUSTER.delete("sandboxpool", "awaited");
    assert_eq!(plugin().says("wait awaited --for=delete"), "pool/awaited: gone");
}

#[test]
fn only_a_wait_that_fails_fast_gives_up_on_a_stall() {
    let scene = Scene::new("stalled");
    scene.add_with_wrong_digest("stalled-a");
    scene.report(&json!({"selected": 1, "failedToEnable": 1}), "Stalled");
    let patient = CLUSTER.spawn("patient", &[program::path().to_str().unwrap(), "wait", "stalled"]);
    wait_until("a first look", || patient.log().contains("Stalled").then_some(()).ok_or_else(|| patient.log()));
    let said = plugin().fails("wait stalled --fail-fast --timeout 2m");
    assert_has(&said, &["pool stalled cannot go on", "kubectl sandbar status stalled"]);
    assert!(patient.is_running(), "{}", patient.log());
}

#[test]
fn verify_exits_by_the_answer_to_its_own_request() {
    let scene = Scene::new("proven");
    scene.add_enabled("proven-a");
    let answered = |target: &str, status: Value| {
        let asked = || {
            [("sandboxpool", "proven"), ("node", "proven-a")]
                .map(|(kind, name)| annotation(kind, name, VERIFY_ANNOTATION))
        };
        let before = asked();
        thread::scope(|scope| {
            let verify = scope.spawn(|| try_run(&mut plugin().command(&format!("verify {target}"))));
            let now = wait_until("the request", || Some(asked()).filter(|now| *now != before).ok_or_else(String::new));
            let token = sandbar_rules::annotation_token(now[0].as_str(), now[1].as_str());
            CLUSTER.patch_status("sandboxnode", "proven-a", &merge(status, &json!({"verifiedRequest": token})));
            verify.join().unwrap()
        })
    };
    let with = |type_, reason| json!({"conditions": [condition("Available", "True", "Verified"), condition(type_, "True", reason)]});
    assert_has(&answered("proven", json!({})).unwrap(), &["proven-a  passed"]);
    assert_has(&plugin().fails("verify proven-a --timeout 1s"), &["no answer  none within 1s"]);
    assert_has(&answered("proven-a", with("Degraded", "CheckFailed")).unwrap_err(), &["failed  CheckFailed"]);
    assert_has(
        &answered("pool/proven", with("Progressing", "ProbePending")).unwrap_err(),
        &["no answer  ProbePending"],
    );
    scene.add_with_wrong_digest("proven-b");
    assert_has(&plugin().fails("verify proven-b"), &["nothing to verify"]);
}

#[test]
fn a_pause_comes_and_goes_and_a_wrong_name_changes_nothing() {
    Scene::new("paused");
    let is_paused = || CLUSTER.get("sandboxpool", "paused")["spec"]["rollout"]["paused"] == true;
    assert_has(&plugin().fails("pause paused absent"), &["there is no pool \"absent\""]);
    assert!(!is_paused());
    assert_eq!(plugin().says("pause paused"), "pool/paused paused");
    assert!(is_paused());
    assert_eq!(plugin().json("pause paused"), json!([{"kind": "pool", "name": "paused", "result": "already paused"}]));
    assert_eq!(plugin().says("resume paused"), "pool/paused resumed");
    assert!(!is_paused());
}

#[test]
fn holds_and_retries_are_annotations() {
    Scene::new("twin").add_enabled("twin");
    assert_eq!(plugin().says("hold -l test=twin --reason disk"), "node/twin held");
    assert_eq!(annotation("node", "twin", HOLD_ANNOTATION), "disk");
    assert_has(&plugin().says("why twin --tail 0"), &["Held: disk", "kubectl sandbar release twin"]);
    assert_eq!(plugin().says("release twin"), "node/twin released");
    assert!(annotation("node", "twin", HOLD_ANNOTATION).is_null());

    assert_has(&plugin().fails("retry twin"), &["write pool/twin or node/twin"]);
    plugin().says("retry pool/twin node/twin");
    let first = annotation("node", "twin", RETRY_ANNOTATION);
    plugin().says("retry node/twin");
    assert!(first.is_string() && first == annotation("sandboxpool", "twin", RETRY_ANNOTATION));
    assert_ne!(annotation("node", "twin", RETRY_ANNOTATION), first);
}
