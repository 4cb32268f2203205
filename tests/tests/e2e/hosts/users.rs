//! A node on which other users than root have processes and files.

use sandbar_tests::{Cluster, assert_has, json};

use super::{Solo, assert_ends_clean, gvisor};

const HOME: &str = "/var/tmp/nobody";
const CONFIG: &str = "/etc/containerd/config.toml";

/// The user's program only notes that it was run.
#[test]
fn nothing_of_a_users_is_run_or_believed() {
    let cluster = Cluster::shared();
    let solo = Solo::new(&cluster, &cluster.node("node3"));
    let node = &solo.node;
    let before = node.snapshot();
    node.sh(&format!(
        r#"install -d -o nobody {HOME}; cd {HOME}
        for name in containerd kubelet; do
          install -o nobody /usr/bin/sleep $name
          systemd-run --quiet --collect --service-type=exec --uid nobody --unit users-$name {HOME}/$name infinity
        done
        printf '#!/bin/sh\necho "$0" >>{HOME}/ran\n' >note
        install -o nobody note containerd
        systemctl restart containerd kubelet
        chown 1001 /usr/bin/containerd
        chmod o+w {CONFIG}"#
    ));
    let (starts, users_starts) = (node.containerd_starts(), node.starts_of("users-containerd"));

    let extension = gvisor(&json!({"archive": {"sources": [cluster.gvisor().source()]}}));
    solo.offer("1", &extension);
    node.join();
    assert_has(&solo.wait_until_failed("RuntimeConfigUnsafe"), &[&format!("chmod go-w {CONFIG}")]);

    node.sh(&format!("chmod o-w {CONFIG}"));
    solo.wait_until_serving("1");
    assert_eq!((node.containerd_starts(), node.starts_of("users-containerd")), (starts + 1, users_starts));
    assert!(!node.exists(&format!("{HOME}/ran")), "{}", node.read(&format!("{HOME}/ran")));

    node.sh(&format!(
        "systemctl stop users-containerd users-kubelet; rm -r {HOME}
        chown root /usr/bin/containerd"
    ));
    node.leave();
    assert_ends_clean(node, &before);
}
