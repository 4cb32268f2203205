//! `status`, `why`, `logs`, `gather` and completion.

use std::os::unix::fs::symlink;
use std::process::Command;

use sandbar_tests::{Object, Value, assert_has, json, objects, run, wait_until};

use crate::program;
use crate::support::{CLUSTER, Scene, plugin};

#[test]
fn status_and_why_lead_to_the_stuck_node() {
    let scene = Scene::new("stuck");
    scene.add_enabled("stuck-a");
    scene.add_node("stuck-b");
    scene.add_with_wrong_digest("stuck-c");
    scene.report(&json!({"selected": 3, "enabled": 1, "unknown": 1, "failedToEnable": 1}), "Degraded");

    let text = plugin().says("status stuck");
    assert_has(&text, &["1/3 updated, 1 serving  Degraded", "DigestMismatch", "kubectl sandbar why stuck-c"]);
    assert!(!text.contains('\x1b'), "{text:?}");
    let data = plugin().json("status stuck");
    let nodes: Vec<_> = data.items("/pools/0/nodes").iter().map(|it| [it.text("/node"), it.text("/state")]).collect();
    assert_eq!(nodes, [["stuck-c", "FailedToEnable"], ["stuck-b", "Unknown"], ["stuck-a", "Enabled"]]);
    assert_eq!(serde_saphyr::from_str::<Value>(&plugin().says("status stuck -o yaml")).unwrap(), data);

    let parts = ["DigestMismatch", "log cannot be shown", "Correct the digest", "kubectl edit sandboxextension stuck"];
    assert_has(&plugin().says("why stuck-c"), &parts);
    assert_eq!(plugin().json("why node/stuck-b --tail 0")["standing"]["reason"], "NoReport");
    assert_has(
        &plugin().says("why pool/stuck"),
        &["DigestMismatch on stuck-c", "NoReport on stuck-b", "Correct the digest"],
    );
    assert_has(&plugin().fails("status stuk"), &["did you mean \"stuck\"?"]);
    assert_has(&plugin().fails("why node/stuckc"), &["did you mean \"stuck-c\"?"]);
    assert_has(&plugin().fails("logs stuck-c -n default"), &["has no agent pod in the namespace default"]);
}

#[test]
fn nodes_that_leave_stand_as_the_controller_counts_them() {
    let scene = Scene::new("left");
    for node in ["left-held", "left-silent"] {
        scene.add_enabled(node);
        CLUSTER.patch("node", node, &json!({"metadata": {"labels": {"test": null}}}));
    }
    plugin().says("hold left-held");
    CLUSTER.patch_status("node", "left-silent", &json!({"conditions": [{"type": "Ready", "status": "Unknown"}]}));
    scene.add_with_wrong_digest("left-small");
    let lacking = json!({"phase": "Ineligible", "next": {"state": "Ineligible", "reason": "DeviceMissing"}});
    CLUSTER.patch_status("sandboxnode", "left-small", &lacking);

    let data = plugin().json("status left");
    let states: Vec<_> = data.items("/pools/0/nodes").iter().map(|it| it.text("/state")).collect();
    assert_eq!(states, ["WaitingToDisable", "WaitingToDisable", "Ineligible"]);
}

#[test]
fn colour_is_for_terminals() {
    Scene::new("colour");
    let on_a_terminal = |no_color: &str| {
        let line = format!("TERM=xterm NO_COLOR={no_color} '{}' status colour", program::path().display());
        run(CLUSTER.command("script").args(["--quiet", "--return", "--command", &line, "/dev/null"]))
    };
    assert_has(&on_a_terminal(""), &["\x1b[1mPool colour"]);
    assert!(!on_a_terminal("1").contains('\x1b'));
}

#[test]
fn a_watch_shows_nodes_come_and_go() {
    let scene = Scene::new("watched");
    let watch = CLUSTER.spawn("watch", &[program::path().to_str().unwrap(), "status", "watched", "--watch"]);
    let shows = |text: &str, wanted: bool| {
        wait_until(text, || {
            let log = watch.log();
            let last = log.rsplit("--- ").next().unwrap();
            if last.contains("Pool watched") && last.contains(text) == wanted { Ok(()) } else { Err(log) }
        });
    };
    shows("Pending", true);
    scene.add_with_wrong_digest("watched-a");
    shows("DigestMismatch", true);
    CLUSTER.delete("node", "watched-a");
    shows("watched-a", false);
}

#[test]
fn kubectls_flags_choose_the_credentials() {
    assert_has(&plugin().fails("status --as nobody"), &["cannot list sandboxpools", "nobody"]);
    assert_has(&plugin().fails("status --token wrong"), &["refused the credentials"]);
    assert_has(&plugin().fails("status --context absent"), &["has no context \"absent\""]);
    assert_has(&plugin().fails("status --kubeconfig absent.yaml"), &["cannot read absent.yaml"]);
}

#[test]
fn a_bundle_has_the_objects_and_no_secret_and_overwrites_nothing() {
    Scene::new("gathered").add_with_wrong_digest("gathered-a");
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("bundle.tar.gz");
    let mut pod = objects::pod("gathered-pod", "gathered-a");
    pod["spec"]["runtimeClassName"] = "gvisor".into();
    pod["spec"]["nodeSelector"] = Value::Null;
    pod["spec"]["containers"][0]["readinessProbe"] = json!({"httpGet": {"port": 1, "path": "/hunter2"}});
    CLUSTER.apply(
        &json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": "default"}}),
    );
    CLUSTER.apply(&pod);
    let words = format!("gather {} --max-nodes 0 --node gathered-a", file.display());
    assert_has(&plugin().says(&words), &["Not in it:", "cannot read the log of gathered-a"]);
    let content = run(Command::new("tar").arg("-xzOf").arg(&file));
    assert_has(
        &content,
        &["Pool gathered", "kind: SandboxNode", "kind: DaemonSet", "gathered-pod", "mirror.example/gvisor.tar?"],
    );
    assert!(!content.contains("hunter2"));
    assert_has(&plugin().fails(&words), &["cannot create"]);
}

#[test]
fn commands_and_names_are_completed() {
    Scene::new("completed");
    let directory = tempfile::tempdir().unwrap();
    let link = directory.path().join("kubectl_complete-sandbar");
    symlink(program::path(), &link).unwrap();
    assert_eq!(run(CLUSTER.command(&link).args(["pause", "compl"])), "completed\n:4");
    let script = plugin().says("completions bash");
    assert_has(&run(Command::new("bash").args(["-c", &format!("{script}\ncomplete -p")])), &["kubectl-sandbar"]);
}
