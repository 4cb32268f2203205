//! What the chart's hook Jobs run.

use std::{fs, thread};

use sandbar_tests::{Cluster, Value, json, repository, try_run};

use crate::support::{Controller, Scene, api_server, binary};

fn hook(cluster: &Cluster, arguments: &[&str]) -> Result<String, String> {
    try_run(cluster.command(binary()).arg("hook").args(arguments))
}

#[test]
fn the_hooks_upgrade_the_crds_and_disable_every_node() {
    let cluster = &api_server();
    upgrade_crds(cluster);
    disable_nodes(cluster);
}

fn upgrade_crds(cluster: &Cluster) {
    let text = fs::read_to_string(repository("manifests/chart/crds/sandboxpools.yaml")).unwrap();
    let mut newer: Value = serde_saphyr::from_str(&text).unwrap();
    newer["spec"]["names"]["shortNames"] = json!(["newer"]);
    let file = cluster.directory().join("crds.json");
    let upgrade = |crds: Value| {
        fs::write(&file, crds.to_string()).unwrap();
        let result = hook(cluster, &["upgrade-crds", file.to_str().unwrap()]);
        let crd = cluster.get("customresourcedefinition", "sandboxpools.sandbar.dev");
        (result, crd["spec"]["names"]["shortNames"][0] == "newer")
    };

    let mut broken = newer.clone();
    broken["spec"]["scope"] = json!("Namespaced");
    let (result, is_upgraded) = upgrade(json!([newer, broken]));
    assert!(result.unwrap_err().contains("cannot apply the CRD sandboxpools.sandbar.dev") && !is_upgraded);
    assert_eq!(upgrade(json!([newer])), (Ok(String::new()), true));
}

fn disable_nodes(cluster: &Cluster) {
    let _controller = Controller::start(cluster, "one", 18080);
    let scene = Scene::new(cluster, "leaving", 1, &json!({}));
    scene.roll(&[1]);
    let hold = |value: Option<&str>| {
        cluster.patch("node", &scene.node(1), &json!({"metadata": {"annotations": {"sandbar.dev/hold": value}}}));
    };
    hold(Some("true"));
    assert!(hook(cluster, &["disable-nodes"]).unwrap_err().contains("node leaving-1 is held"));
    assert!(cluster.get("sandboxpool", scene.name)["metadata"]["deletionTimestamp"].is_null());

    hold(None);
    assert!(hook(cluster, &["disable-nodes", "--timeout=1s"]).unwrap_err().contains("not clean after 1s"));
    thread::scope(|scope| {
        scope.spawn(|| scene.roll(&[1]));
        hook(cluster, &["disable-nodes"]).unwrap();
        assert!(cluster.get("sandboxpool", scene.name).is_null());
    });
}
