//! Tells when someone else is working on the node.

use sandbar_api::{PendingRuntimeEdits, Reason, text};

use super::context::Context;
use super::prepare;
use crate::model::{Error, NodeView};

/// `only_removes` is for a change that adds nothing, which may be what a stuck update needs.
pub(super) fn at_work(node: &NodeView, only_removes: bool) -> Option<Error> {
    let mco = |key: &str| node.annotations.get(&format!("machineconfiguration.openshift.io/{key}"));
    let differs = |have, want| mco(want).is_some_and(|wanted| !wanted.is_empty() && mco(have) != Some(wanted));
    let state = mco("state").map_or("", String::as_str);
    let is_updating = matches!(state, "Working" | "Rebooting")
        || differs("currentConfig", "desiredConfig")
        || differs("currentImage", "desiredImage")
        || differs("lastAppliedDrain", "desiredDrain");
    let is_stuck = is_updating && matches!(state, "Degraded" | "Unreconcilable");
    let who = if is_stuck && !only_removes {
        let reason = mco("reason").map_or("it gives no reason", String::as_str);
        let message = format!("the Machine Config Operator's update of the node is {state}: {reason}");
        return Some(Error::new(Reason::MachineConfigDegraded, message));
    } else if is_updating && !is_stuck {
        "the Machine Config Operator is updating the node"
    } else if node.annotations.contains_key("weave.works/kured-reboot-in-progress") {
        "kured is rebooting the node"
    } else if node.has_taint("karpenter.sh/disrupted") || node.has_taint("ToBeDeletedByClusterAutoscaler") {
        "an autoscaler is removing the node"
    } else if node.deleting {
        "the Node is being deleted"
    } else {
        return None;
    };
    Some(Error::new(Reason::NodeBusy, who))
}

/// Why the container runtime's files must not be loaded as they are.
pub(super) fn pending_edit(context: &Context) -> Option<Error> {
    let (state, edit) = (context.state, context.observed.pending_edit.as_ref()?);
    // Once our own edit is in the files, only the restart or a rollback ends the change.
    if prepare::runtime_is_outdated(context) {
        return None;
    }
    let is_new = state.last_good.is_none() && context.is_starting();
    if is_new || context.disruption().pending_runtime_edits == PendingRuntimeEdits::Load {
        return edit.fatal.clone();
    }
    let runtime = context.observed.runtime.runtime.as_ref()?;
    let files = match &edit.files[..] {
        [] => format!("the config that {} leads to", runtime.config.display()),
        files => text::some_of(&files.iter().map(|file| file.display().to_string()).collect::<Vec<_>>(), 3),
    };
    let remedy = edit.fatal.as_ref().map_or(
        "restart it yourself, undo the edit, or set the pool's disruption.pendingRuntimeEdits to Load",
        |fatal| &fatal.message,
    );
    let message =
        format!("someone has edited {files} since {} started, and a restart would load that; {remedy}", runtime.unit);
    Some(Error::new(Reason::PendingRuntimeEdit, text::printable(&message)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn annotated(pairs: &[(&str, &str)]) -> NodeView {
        let pair =
            |(key, value): &(&str, &str)| (format!("machineconfiguration.openshift.io/{key}"), value.to_string());
        NodeView { annotations: pairs.iter().map(pair).collect(), ..NodeView::default() }
    }

    #[test]
    fn the_machine_config_operator_is_at_work_only_while_it_has_something_to_do() {
        let idle = [("state", "Done"), ("currentConfig", "a"), ("desiredConfig", "a"), ("desiredImage", "")];
        assert_eq!(at_work(&annotated(&idle), false), None);
        for busy in [("state", "Rebooting"), ("desiredConfig", "b"), ("desiredDrain", "drain-b")] {
            assert!(at_work(&annotated(&[&idle[..], &[busy]].concat()), true).is_some(), "{busy:?}");
        }
    }

    #[test]
    fn kured_and_the_autoscalers_are_waited_for() {
        let kured = [("weave.works/kured-reboot-in-progress".to_owned(), "now".to_owned())];
        assert!(at_work(&NodeView { annotations: kured.into(), ..NodeView::default() }, true).is_some());
        for (key, busy) in [
            ("karpenter.sh/disrupted", true),
            ("ToBeDeletedByClusterAutoscaler", true),
            ("DeletionCandidateOfClusterAutoscaler", false),
        ] {
            let taints = vec![crate::model::Taint { key: key.into(), ..Default::default() }];
            assert_eq!(at_work(&NodeView { taints, ..NodeView::default() }, true).is_some(), busy, "{key}");
        }
    }
}
