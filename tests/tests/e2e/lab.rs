//! The lab and the harness themselves: if these lied, every other test would pass for nothing.

use std::path::Path;
use std::process::Command;

use sandbar_tests::{AuditMark, Cluster, Object, json, objects, run, try_run};

#[test]
fn the_harness_sees_what_happens_and_the_lab_leaves_nothing() {
    let cluster = Cluster::with_nodes(&["2.1"]);
    let node = cluster.node("node1");
    let (nodes, mark) = (cluster.record("node"), cluster.audit_mark());

    // Nothing leads out, and no gVisor is there but for sandbar.
    assert_eq!(node.sh("ip route show default"), "");
    assert_eq!(run(cluster.command("ip").args(["route", "show", "default"])), "");
    assert_eq!(node.sh("find / -xdev -name '*runsc*'"), "");

    node.join();
    nodes.wait_for("node1", "the label", |node| node.label(objects::MEMBER_LABEL) == Some("true"));
    let writes = cluster.writes_since(mark, "admin");
    assert_eq!(writes.iter().map(|write| (&*write.verb, &*write.resource)).collect::<Vec<_>>(), [("patch", "nodes")]);
    assert!(cluster.requests_since(AuditMark::default()).iter().any(|request| request.user == "system:node:node1"));

    let (before, starts, pod) = (node.snapshot(), node.containerd_starts(), node.run_pod("plain"));
    node.sh("chmod 600 /etc/hosts; echo >>/etc/hostname; ln -s nowhere /opt/link; systemctl restart containerd");
    let differences = before.differences(&node.snapshot());
    let changes: Vec<_> = differences.iter().filter_map(|line| line.split(':').next()).collect();
    assert_eq!(changes, ["changed /etc/hostname", "changed /etc/hosts", "added /opt/link"]);
    assert_eq!(node.containerd_starts(), starts + 1);
    pod.assert_undisturbed();
    assert_eq!(pod.kernel(), node.sh("uname -r"));

    let payload = cluster.publish_made_by("digits", "seq 1000 >\"$OUT\"");
    assert_eq!(node.sh(&format!("busybox wget -qO- {} | tail -n 1", payload.url)), "1000");
    let cut_off = cluster.http_get(&cluster.cut_off(&payload).url).unwrap_err();
    assert!(cut_off.starts_with("1\n2\n") && cut_off.contains("curl: (18)"), "{cut_off}");

    let boot = node.object()["status"]["nodeInfo"]["bootID"].clone();
    node.reboot();
    assert_ne!(node.object()["status"]["nodeInfo"]["bootID"], boot);
    assert!(cluster.try_patch("node", "node1", &json!({"spec": {"typo": 1}})).is_err());

    let sleeper = cluster.spawn("sleeper", &["sleep", "600"]);
    assert!(sleeper.is_running());
    let (name, directory, init) =
        (cluster.name().to_owned(), cluster.directory().to_owned(), run(&mut cluster.lab(&["node", "pid", "node1"])));
    let mut kubectl = cluster.lab(&["kubectl", "version"]);
    drop(cluster);
    assert!(!sleeper.is_running());
    assert!(!directory.exists());
    assert!(std::fs::read_link(Path::new("/proc").join(init).join("root")).is_err());
    // Other labs' cgroups may vanish under find, which is no matter here.
    let script = format!("find /run/netns /sys/fs/cgroup -name sandbar-{name} -o -name sandbar-{name}.node1 || true");
    assert_eq!(run(Command::new("sh").args(["-c", &script])), "");
    assert!(try_run(&mut kubectl).unwrap_err().contains("no lab named"));
}
