//! All that a decision may depend on, and what follows from it at once.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use jiff::Timestamp;
use sandbar_api::{DisruptionPolicy, Failure, Grant, SandboxNodeSpec, SandboxNodeStatus};

use super::decision::Decision;
use super::memory::Memory;
use super::node::has_own_startup_taint;
use crate::model::{Action, Error, Event, HostDiff, NodeView, Observed, State, Step, View, is_same_grant, later};

pub struct Context<'a> {
    pub now: Timestamp,
    pub state: &'a State,
    pub observed: &'a Observed,
    pub memory: &'a Memory,
    /// The last that was seen of the node's two objects.
    pub view: Option<&'a View>,
    pub guard_timeout: Duration,
}

impl<'a> Context<'a> {
    pub(super) fn spec(&self) -> Option<&'a SandboxNodeSpec> {
        self.view?.spec()
    }

    pub(super) fn node(&self) -> &'a NodeView {
        static NONE: LazyLock<NodeView> = LazyLock::new(NodeView::default);
        self.view.map_or(&NONE, |view| &view.node)
    }

    /// The node is behind a startup taint.
    pub(super) fn is_starting(&self) -> bool {
        let mut startup_taints = self.spec().into_iter().flat_map(|spec| &spec.startup_taints);
        startup_taints.any(|key| self.node().has_taint(key)) || has_own_startup_taint(self.node())
    }

    pub(super) fn reported(&self) -> &'a SandboxNodeStatus {
        static NONE: LazyLock<SandboxNodeStatus> = LazyLock::new(SandboxNodeStatus::default);
        self.view.map_or(&NONE, |view| &view.sandbox_node.status)
    }

    pub(super) fn disruption(&self) -> DisruptionPolicy {
        self.spec().map(|spec| spec.disruption.clone()).unwrap_or_default()
    }

    pub(super) fn grant(&self) -> Option<&'a Grant> {
        Some(&self.spec()?.desired.as_ref()?.grant)
    }

    /// The spec's grant, if no change has begun under it.
    pub(super) fn fresh_grant(&self) -> Option<&'a Grant> {
        let state = self.state;
        let is_used = |it| state.outcome_of(it).is_some() || state.change_under(it).is_some() || self.is_reported(it);
        self.grant().filter(|grant| !is_used(grant) && self.failure().is_none())
    }

    /// How the spec's grant failed, once its rollback is over.
    pub(super) fn failure(&self) -> Option<&'a Failure> {
        let desired = self.spec()?.desired.as_ref()?;
        if let Some(outcome) = self.state.outcome_of(&desired.grant) {
            return outcome.failure.as_ref();
        }
        // The status remembers what a lost state file does not.
        let SandboxNodeStatus { last_failure, accepted_grant, .. } = self.reported();
        let is_same = accepted_grant.as_ref().is_none_or(|accepted| is_same_grant(accepted, &desired.grant));
        let is_meant = |it: &&Failure| it.grant == desired.grant.id && it.config_version == desired.config_version;
        last_failure.as_ref().filter(|it| is_same && is_meant(it) && self.state.change_under(&desired.grant).is_none())
    }

    /// The spec's grant is carried out, but the status does not say so yet.
    pub(super) fn is_finishing(&self) -> bool {
        let has_ended_well = |grant| self.state.outcome_of(grant).is_some_and(|outcome| outcome.failure.is_none());
        self.grant().is_some_and(|grant| has_ended_well(grant) && !self.is_reported(grant))
    }

    fn is_reported(&self, grant: &Grant) -> bool {
        self.reported().finished.as_ref().is_some_and(|finished| finished.grant == grant.id)
    }

    pub(super) fn wait(&self, pause: Duration) -> Decision {
        Decision { requeue: Some(later(self.now, pause)), ..Decision::default() }
    }

    /// Why the last try at `action` failed.
    pub(super) fn last_error(&self, action: &Action) -> Option<&'a Error> {
        self.memory.retries.get(&action.key()).map(|retry| &retry.error)
    }

    /// Takes the action, unless it has just failed. Its error stands until it succeeds, so that the status does
    /// not flap with each try.
    pub(super) fn attempt(&self, action: Action) -> Decision {
        let retry = self.memory.retries.get(&action.key());
        let error = retry.map(|retry| retry.error.clone()).filter(|error| !error.is_transient());
        let mut decision = Decision { error, ..Decision::default() };
        match retry {
            Some(retry) if retry.at > self.now => decision.requeue = Some(retry.at),
            _ if action.job().is_some() => decision.jobs.push(action),
            _ => decision.action = Some(action),
        }
        decision
    }

    /// A step that changes the state alone.
    pub(super) fn commit(&self, event: Event, about: &Arc<HostDiff>, cause: impl std::fmt::Display) -> Decision {
        self.attempt(Action::new(Step::Commit(event), about, cause))
    }
}
