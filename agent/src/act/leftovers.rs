//! Clears away what container runtimes leave of sandboxes. A failure here fails no step.

use std::collections::BTreeSet;
use std::path::Path;

use sandbar_api::{PodName, Reason};
use sandbar_runtime_config::Runtime;

use super::Executor;
use crate::host::{Host, QUERY_TIMEOUT};
use crate::model::Resolved;

/// Kata has a directory in each for every sandbox.
const KATA_STATE: [&str; 2] = ["/run/vc/sbs", "/run/vc/vm"];

impl Executor<'_> {
    /// CRI-O cannot remove a sandbox once its handler is gone, nor containerd once its snapshotter is. Each then logs
    /// an error for it every few seconds.
    pub(super) fn remove_stopped_sandboxes(&self, subject: &Resolved) {
        let Some(runtime) = self.observed.runtime.runtime.as_ref() else { return };
        let going = |diff: &Resolved| {
            if runtime.is_crio() {
                &diff.handler_names() - &subject.handler_names()
            } else {
                diff.lose_their_snapshots(subject)
            }
        };
        let going: BTreeSet<_> = self.observed.diffs().flat_map(|diff| going(diff)).collect();
        if !going.is_empty()
            && let Err(error) = self.host.system.remove_stopped_sandboxes(&runtime.socket, &going)
        {
            tracing::warn!(%error, "cannot remove the stopped sandboxes of a handler that goes");
        }
    }
}

/// Kata's Go shim hangs if its hypervisor dies at the start. The runtime never lists such a sandbox, so nobody ends it.
pub(super) fn end_hung_shims(host: Host, runtime: &Runtime, pod: &PodName) {
    if !host.system.ask_cri(&runtime.socket).is_ok_and(|cri| cri.sandboxes.iter().all(|it| it.pod != *pod)) {
        return;
    }
    for shim in host.system.pod_monitors() {
        let spec = shim.cwd.as_ref().and_then(|bundle| host.root.read_text(&bundle.join("config.json")).ok()?);
        let is_meant = |id: &&str| {
            id.len() >= 32
                && id.chars().all(|c| c.is_ascii_hexdigit())
                && spec.as_ref().is_some_and(|spec| spec.contains(&format!("\"{}\"", pod.name)))
        };
        let Some(id) = shim.flag(&["id"]).filter(is_meant) else { continue };
        // The agent has a pid namespace of its own, so systemd must send the signal.
        let kill = format!("kill -KILL {}", shim.pid);
        let command = ["systemd-run", "--quiet", "--wait", "--collect", "/bin/sh", "-c", &kill];
        let ended = host
            .run(Reason::ProbeFailed, &command, QUERY_TIMEOUT)
            .and_then(|_| KATA_STATE.iter().try_for_each(|dir| host.root.remove(&Path::new(dir).join(id))));
        tracing::warn!(%pod, id, error = ended.err().map(|it| it.message), "ending a shim that hangs");
    }
}
