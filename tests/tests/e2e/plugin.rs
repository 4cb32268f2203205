//! `kubectl sandbar` with the real controller and agents.

#[path = "../plugin/program.rs"]
pub mod program;

mod after_day_one;

use std::fs;
use std::process::Command;

use program::Plugin;
use sandbar_tests::{Cluster, Node, Object, Payload, Value, assert_has, json, objects, run, try_run, wait_until};

/// Waits until `status` shows the node in this state, and returns its entry.
#[track_caller]
fn wait_for_state(plugin: Plugin, node: &str, state: &str) -> Value {
    wait_until(&format!("status to show {node} as {state}"), || {
        let status = plugin.json("status workers");
        let found = status.items("/pools/0/nodes").iter().find(|it| it["node"] == node && it["state"] == state);
        found.cloned().ok_or_else(|| status.to_string())
    })
}

#[test]
fn an_operator_finds_a_wrong_digest_corrects_it_and_steers_the_rollout() {
    let cluster = Cluster::shared();
    let (plugin, node, payload) = (Plugin(&cluster), cluster.node("node1"), cluster.gvisor());
    let directory = tempfile::tempdir().unwrap();
    let plan = |extension: &Value| {
        let file = directory.path().join("extension.json");
        fs::write(&file, extension.to_string()).unwrap();
        plugin.json(&format!("plan -f {}", file.display()))["nodes"].take()
    };

    cluster.apply_gvisor(&Payload { digest: format!("sha256:{:064}", 0), ..payload.clone() });
    node.join();
    assert_eq!(wait_for_state(plugin, "node1", "FailedToEnable")["reason"], "DigestMismatch");
    let why = plugin.says("why node1");
    assert_has(&why, &["DigestMismatch", "log ends with", "kubectl edit sandboxextension gvisor"]);
    assert!(!why.split_once("step failed").expect(&why).1.contains("Tidy"), "{why}");
    assert_has(&plugin.says("logs node1"), &["DigestMismatch"]);
    assert_eq!(plugin.says("logs node1 --tail 1").lines().count(), 1);
    assert_has(&plugin.fails("wait workers --timeout 1s"), &["timed out"]);

    let token = node.sandbox_node()["spec"]["retry"].take();
    plugin.says("retry node1");
    node.wait_for("the retry to be answered", |report| report["spec"]["retry"] != token && report.is_current());

    let bundle = directory.path().join("bundle.tar.gz");
    let gathered = plugin.json(&format!("gather {}", bundle.display()));
    assert_eq!(gathered["missing"], json!([]));
    let log = run(Command::new("tar").arg("-xzOf").arg(&bundle).args(["--wildcards", "*/logs/node1-sandbar-agent-*"]));
    assert_has(&log, &["DigestMismatch"]);

    let mut extension = objects::gvisor_extension("gvisor", &payload);
    let planned = plan(&extension);
    assert_eq!([&planned[0]["node"], &planned[0]["change"]], ["node1", "RuntimeRestart"]);
    plugin.says("pause workers");
    cluster.apply(&extension);
    node.wait_for("the corrected version to be prepared", |report| report["status"]["next"]["state"] == "Prepared");
    wait_for_state(plugin, "node1", "WaitingToEnable");
    assert_has(&plugin.says("why node1"), &["kubectl sandbar resume workers"]);

    plugin.says("hold node1");
    cluster.wait_for("sandboxpool", "workers", "a held node", |pool| pool["status"]["nodes"]["held"] == 1);
    plugin.says("resume workers");
    cluster.wait_for("sandboxpool", "workers", "the end of the pause", Object::is_current);
    wait_for_state(plugin, "node1", "Held");
    assert!(node.sandbox_node()["spec"]["desired"].is_null());

    plugin.says("release node1");
    assert_has(&plugin.says("wait workers --timeout 2m"), &["Ready (1 enabled)"]);
    assert_has(&plugin.says("status"), &["1/1 updated, 1 serving  Ready"]);
    assert_eq!(wait_for_state(plugin, "node1", "Enabled")["currentVersion"], planned[0]["to"]);
    assert_eq!(plan(&extension), json!([]));
    extension["spec"]["handlers"][0]["config"] = format!("{}debug = \"true\"\n", objects::GVISOR_CONFIG).into();
    assert_eq!(plan(&extension)[0]["change"], "LinkFlip");
    follow_the_log_until_the_agent_dies(plugin, &node);
}

fn follow_the_log_until_the_agent_dies(plugin: Plugin, node: &Node) {
    let logs = |flags: &str| try_run(&mut plugin.command(&format!("logs {} {flags}", node.name())));
    let having = |text: &str, log: String| if log.contains(text) { Ok(()) } else { Err(log) };
    assert_has(&plugin.says("logs node1 --since 1h"), &["DigestMismatch"]);
    wait_until("a second with no line", || logs("--since 1s").and_then(|log| log.is_empty().then_some(()).ok_or(log)));

    let follower = plugin.0.spawn("follower", &[program::path().to_str().unwrap(), "logs", "node1", "--follow"]);
    wait_until("the lines so far", || having("DigestMismatch", follower.log()));
    node.sh("kill -USR1 $(pidof /sandbar-agent)");
    wait_until("a new line", || having("log level changed", follower.log()));
    node.sh("kill -KILL $(pidof /sandbar-agent)");
    follower.wait_until_ended();
    assert_has(&follower.log(), &["The log ended"]);

    wait_until("a new agent's log", || {
        logs("").and_then(|log| (!log.contains("level changed")).then_some(()).ok_or(log))
    });
    wait_until("the dead agent's log", || having("log level changed", logs("--previous")?));
}
