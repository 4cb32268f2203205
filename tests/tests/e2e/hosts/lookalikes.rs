//! Nodes that are made to look like kind's, like Flatcar, and like hosts that people have configured.

use sandbar_tests::{Cluster, Node, Object, SysextForm, Value, assert_has, json, objects};

use super::{Solo, assert_ends_clean, gvisor};
use crate::support::side_by_side;

const CONFIG: &str = "/etc/containerd/config.toml";
const UNIT_DIR: &str = "/etc/systemd/system/containerd.service.d";
const RELOAD_KEY: &str = "EXTENSION_RELOAD_MANAGER=1";

#[test]
fn kind_flatcar_and_hand_made_hosts_run_sandboxes_and_get_their_files_back() {
    let cluster = Cluster::shared();
    cluster.discard();
    let solo = |name| Solo::new(&cluster, &cluster.node(name));
    side_by_side(&[&|| hand_made(&solo("node1")), &|| flatcar(&solo("node2")), &|| kind(&solo("node3"))]);
}

pub fn from_archive(cluster: &Cluster) -> Value {
    gvisor(&json!({"archive": {"sources": [cluster.gvisor().source()]}}))
}

fn wait_until_blocked(node: &Node, reason: &str) -> String {
    let report = node.wait_for(reason, |it| it.is_current() && it["status"]["next"]["reason"] == reason);
    assert_eq!(report["status"]["next"]["state"], "Blocked");
    report.text("/status/next/message").to_owned()
}

/// It has no D-Bus, and runs no program from `/run`. This one's config is on a read-only mount too.
fn kind(solo: &Solo) {
    let Solo { cluster, node } = solo;
    node.sh("systemctl mask --quiet --now dbus.socket dbus.service; rm -f /run/dbus/system_bus_socket
        mount -o remount,noexec /run; mount --bind -o ro /etc/containerd /etc/containerd");
    let before = node.snapshot();
    assert!(solo.enable("1", &from_archive(cluster))["status"]["handlers"][0]["limitsIgnored"].is_null());
    solo.run_sandbox("on-kind", "runsc").delete();
    node.leave();
    assert_ends_clean(node, &before);
}

/// containerd reads a file in the read-only `/usr`, and every extension is from the bakery, which asks for a reload.
fn flatcar(solo: &Solo) {
    const THEIRS: &str = "/var/lib/extensions/theirs";
    const STOCK: &str = "/usr/share/containerd/config.toml";
    let Solo { cluster, node } = solo;
    let command = "ExecStart=\nExecStart=/usr/bin/containerd --config ${CONTAINERD_CONFIG}";
    node.write(
        "/usr/lib/systemd/system/containerd.service.d/10-flatcar.conf",
        format!("[Service]\nEnvironment=CONTAINERD_CONFIG={STOCK}\n{command}\n"),
    );
    node.write(
        &format!("{THEIRS}/usr/lib/extension-release.d/extension-release.theirs"),
        format!("ID=_any\n{RELOAD_KEY}\n"),
    );
    node.sh(&format!(
        "install -D {CONFIG} {STOCK}; rm -r /etc/containerd
        systemd-sysext merge; systemctl daemon-reload; systemctl restart containerd"
    ));
    let before = node.snapshot();

    let script = format!(r#"cp "$GVISOR"/* usr/bin/; echo {RELOAD_KEY} >>$MARKER"#);
    let image = cluster.publish_sysext("gvisor", SysextForm::Squashfs, &script);
    solo.enable("1", &gvisor(&json!({"sysext": {"sources": [image.source()]}})));
    assert_has(
        &node.read(&format!("{UNIT_DIR}/90-sandbar.conf")),
        &[&format!("CONTAINERD_CONFIG=/etc/sandbar{STOCK}")],
    );
    node.kill("agent");
    solo.run_sandbox("on-flatcar", "runsc").delete();

    node.leave();
    assert_ends_clean(node, &before);
    assert_has(&node.sh("tr '\\0' ' ' </proc/$(pidof containerd)/cmdline"), &[&format!("--config {STOCK}")]);
    assert_eq!(node.sh("ls /usr/lib/extension-release.d"), "extension-release.theirs");
}

/// Its kubelet still names Docker's socket, and its administrator edits containerd's config without a restart.
fn hand_made(solo: &Solo) {
    const REGISTRY: &str = "plugins.\"io.containerd.grpc.v1.cri\".registry";
    let Solo { cluster, node } = solo;
    node.write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--container-runtime-endpoint=unix:///run/dockershim.sock");
    let loaded = format!("{}\n[{REGISTRY}]\nconfig_path = \"/etc/containerd/certs.d\"\n", node.read(CONFIG));
    node.write(CONFIG, &loaded);
    node.sh("ln -s containerd/containerd.sock /run/dockershim.sock; systemctl restart containerd kubelet");
    let starts = node.containerd_starts();
    let pending_edits = |policy: &str| {
        cluster.patch("sandboxpool", node.name(), &json!({"spec": {"disruption": {"pendingRuntimeEdits": policy}}}));
    };

    node.write(CONFIG, format!("{loaded}[{REGISTRY}.mirrors.\"docker.io\"]\nendpoint = [\"https://mirror.test\"]\n"));
    solo.offer("1", &from_archive(cluster));
    node.join();
    assert_has(&wait_until_blocked(node, "PendingRuntimeEdit"), &[CONFIG]);
    pending_edits("Load");
    assert_has(&solo.wait_until_failed("RuntimeConfigUnsafe"), &[CONFIG, "registry.mirrors"]);
    assert_eq!(node.containerd_starts(), starts);

    // The agent would go on at once, and the snapshot hold its files.
    node.sh("kill -STOP $(pidof /sandbar-agent)");
    node.write(CONFIG, format!("oom_score = 0\n{loaded}"));
    let before = node.snapshot();
    node.sh("kill -CONT $(pidof /sandbar-agent)");
    solo.wait_until_serving("1");
    solo.run_sandbox("hand-made", "runsc").delete();

    let mut unlimited = from_archive(cluster);
    unlimited["handlers"][0]["config"] = format!("{}ignore-cgroups = true\n", objects::GVISOR_CONFIG).into();
    assert_eq!(solo.enable("unlimited", &unlimited)["status"]["handlers"][0]["limitsIgnored"], true);

    // An edit that changes nothing holds nothing up, also for an agent that did not see the runtime start.
    pending_edits("Wait");
    node.sh(&format!("touch {CONFIG}"));
    node.kill("agent");
    node.leave();
    assert_ends_clean(node, &before);
}
