//! What must hold of any runtime on any node. The stand-ins and the real programs are held to the same.

use crate::objects::{self, merge};
use crate::{Cluster, Node, Object, Payload, Value, assert_has, json, wait_until};

/// An archive of a runtime, and one handler of it.
pub struct Release {
    runtime: &'static str,
    archive: Payload,
    handler: Value,
    /// Each path in the archive where the handler's shim may be.
    shims: &'static str,
}

impl Release {
    pub fn gvisor(archive: Payload, config: &str) -> Self {
        let handler = json!({"name": "runsc", "config": config});
        Self { runtime: "GVisor", archive, handler, shims: "containerd-shim-runsc-v1" }
    }

    pub fn kata(archive: Payload, handler: &str, config: &str) -> Self {
        let handler = json!({"name": handler, "config": config});
        Self { runtime: "Kata", archive, handler, shims: "opt/kata/{.,runtime-rs}/bin/containerd-shim-kata-v2" }
    }

    /// The main job, an upgrade under a running sandbox, a rollback and a disable. The objects that it makes are named
    /// after the node. `unit` is its container runtime's.
    pub fn assert_lives_on(&self, node: &Node, unit: &str) {
        let (cluster, name) = (node.cluster, node.name());
        let (untouched, starts, ordinary) = (node.snapshot(), node.starts_of(unit), node.run_pod(name));
        let run_sandbox = |version: &str| {
            let sandboxed = json!({"spec": {"runtimeClassName": name}});
            let pod = cluster.run_pod(&merge(objects::pod(&format!("{name}-{version}"), name), &sandboxed));
            assert_eq!(pod.versions(), [version]);
            pod
        };
        cluster.apply(&objects::runtime_class(name, self.handler.text("/name")));
        let own = json!({"matchLabels": {objects::MEMBER_LABEL: null, "kubernetes.io/hostname": name}});
        cluster.apply(&merge(objects::pool(name, &[name]), &json!({"spec": {"nodeSelector": own}})));

        let report = self.offer(node, "1", "", "Enabled");
        assert_eq!(report["status"]["handlers"][0]["verified"], "Sandbox");
        let old = run_sandbox("1");

        let good = self.offer(node, "2", "", "Enabled");
        old.assert_undisturbed();

        let script = format!(
            "for shim in {}; do printf '#!/bin/sh\\necho this build is broken >&2; exit 1\\n' | \
             install -D /dev/stdin $shim; done",
            self.shims
        );
        let failed = self.offer(node, "broken", &script, "Failed");
        assert_has(&failed["status"]["lastFailure"].to_string(), &["ProbeFailed", "this build is broken"]);
        assert_eq!(failed["status"]["configVersion"]["current"], good["status"]["configVersion"]["current"]);
        let new = run_sandbox("2");
        old.restart_container();
        assert_eq!(old.versions(), ["1"]);
        assert_eq!(node.starts_of(unit), starts + 1);

        cluster.delete("sandboxpool", name);
        node.wait_for("to wait for both sandboxes", |it| it.items("/status/next/blockedBy").len() == 2);
        new.assert_undisturbed();
        // A sandbox that cannot be removed leaves its shim, until a restart of the runtime hides that.
        old.delete();
        wait_until("the first version's programs to end", || {
            node.try_sh(
                r#"for program in $(readlink /proc/[0-9]*/exe | grep /payloads/); do
                    ! grep -qx 1 "${program%%/files/*}/files/VERSION" || { echo "$program" >&2; exit 1; }
                done"#,
            )
        });
        new.delete();
        cluster.wait_until_gone("sandboxpool", name);
        wait_until("sandbar's directory to go", || node.try_sh("! find /var/lib/sandbar -maxdepth 2 2>/dev/null"));
        node.assert_unchanged_since(&untouched);
        ordinary.assert_undisturbed();
    }

    /// The archive, under a second one with the file `VERSION` and whatever the script makes. Waits for the phase.
    fn offer(&self, node: &Node, version: &str, script: &str, phase: &str) -> Value {
        let cluster: &Cluster = node.cluster;
        let script = format!("echo {version} >VERSION\n{script}\ntar -cf \"$OUT\" -- *");
        let layer = cluster.publish_made_by(&format!("{}-{version}.tar", node.name()), &script);
        cluster.apply(&json!({
            "apiVersion": "sandbar.dev/v1alpha1", "kind": "SandboxExtension", "metadata": {"name": node.name()},
            "spec": {
                "runtime": self.runtime, "version": version, "handlers": [self.handler],
                "install": {"archive": {"sources": [self.archive.source(), layer.source()]}},
            },
        }));
        node.wait_for(&format!("{phase} at version {version}"), |report| {
            report.is_current()
                && report["spec"]["desired"]["extensions"][0]["version"] == version
                && report["status"]["phase"] == phase
                && report.is("Available")
                && !report.is("Progressing")
        })
    }
}
