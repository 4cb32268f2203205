//! What is kept of a SandboxNode.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use sandbar_api::conditions::{self, AVAILABLE, DEGRADED, METADATA_APPLIED, PROGRESSING};
use sandbar_api::keys::RECREATED_ANNOTATION;
use sandbar_api::{
    Grant, NO_VERSION, NextState, NextStatus, Phase, PodName, Reason, SandboxNode, SandboxNodeStatus, Verification,
    text,
};
use serde_json::Value;

use crate::cause::Cause;
use crate::intern::{Many, Name};
use crate::spec::{NodeSpec, SpecParts};

#[derive(Debug, Default)]
pub struct SandboxNodeInfo {
    pub uid: String,
    pub resource_version: String,
    pub terminating: bool,
    /// Of an unreadable object, only the Node's UID and the pool.
    pub spec: NodeSpec,
    pub report: Report,
    pub unreadable: Option<Box<Unread>>,
    /// An earlier SandboxNode was deleted, and the agent has not reported since.
    pub lost: Option<Lost>,
}

/// What a node may have been doing when its SandboxNode was deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lost {
    InSlot,
    Idle,
}

impl Lost {
    pub const fn annotation(self) -> &'static str {
        match self {
            Self::InSlot => "slot",
            Self::Idle => "idle",
        }
    }
}

#[derive(Debug)]
pub struct Unread {
    pub error: String,
    /// Unless it plainly has no grant that takes a slot, or has finished it.
    pub holds_slot: bool,
}

/// The agent's report. Conditions are kept only while they say that something is amiss.
#[derive(Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub struct Report {
    pub answers_spec: bool,
    pub phase: Option<Phase>,
    pub current: Option<Name>,
    pub next: Option<Arc<NextStatus>>,
    pub repair: Option<Arc<NextStatus>>,
    pub installed_handlers: Arc<Vec<String>>,
    pub omitted_handlers: Arc<Vec<String>>,
    pub finished: Option<(i64, Timestamp)>,
    pub released: Option<i64>,
    pub failure: Option<Box<Failure>>,
    /// With its version. Kept only while the spec has no grant.
    pub accepted: Option<Box<(String, Grant)>>,
    /// How many sandboxes are outdated, and how many of those may be evicted.
    pub outdated: Option<(i32, i32)>,
    pub blocking_budgets: Box<[PodName]>,
    pub serving: bool,
    pub unproven: bool,
    pub available: bool,
    pub unavailable: Option<Arc<Cause>>,
    pub progressing: Option<Arc<Cause>>,
    pub degraded: Option<Arc<Cause>>,
    pub metadata_trouble: Option<Arc<Cause>>,
}

#[derive(Debug)]
pub struct Failure {
    pub grant: i64,
    pub version: String,
    pub cause: Cause,
}

/// The parts that SandboxNodes share. In a rollout, thousands of agents say the same.
#[derive(Default)]
pub struct SharedParts {
    spec: SpecParts,
    versions: Many<str>,
    requests: Many<NextStatus>,
    causes: Many<Cause>,
    handlers: Many<Vec<String>>,
}

impl SandboxNodeInfo {
    pub fn new(node: SandboxNode, parts: &mut SharedParts) -> Self {
        let SandboxNode { metadata, spec, status } = node;
        let mut report = status.map(|status| Report::new(status, metadata.generation, parts)).unwrap_or_default();
        report.accepted.take_if(|_| spec.desired.is_some());
        let mark = metadata.annotations.as_ref().and_then(|all| all.get(RECREATED_ANNOTATION));
        let lost = mark.map(|mark| if mark == Lost::Idle.annotation() { Lost::Idle } else { Lost::InSlot });
        Self {
            uid: metadata.uid.unwrap_or_default(),
            resource_version: metadata.resource_version.unwrap_or_default(),
            terminating: metadata.deletion_timestamp.is_some(),
            spec: NodeSpec::new(spec, &mut parts.spec),
            lost: lost.filter(|_| report.phase.is_none()),
            report,
            unreadable: None,
        }
    }

    /// The node's last grant and its version: by the spec, or by the agent if the spec was lost.
    pub(crate) fn granted(&self) -> Option<(&str, &Grant)> {
        let by_spec = self.spec.desired.as_ref().map(|(target, grant)| (target.config_version.as_str(), grant));
        by_spec.or(self.report.accepted.as_deref().map(|(version, grant)| (version.as_str(), grant)))
    }

    pub fn unreadable(json: &Value, error: &str) -> Self {
        let (metadata, spec) = (&json["metadata"], &json["spec"]);
        let (grant, finished) = (&spec["desired"]["grant"], &json["status"]["finished"]);
        let is_finished = grant["id"].is_i64() && grant["id"] == finished["grant"];
        let finished_at = finished["at"].as_str().and_then(|at| at.parse().ok());
        let takes_slot = !spec["desired"].is_null() && grant["exempt"] != true;
        Self {
            uid: metadata["uid"].as_str().unwrap_or_default().to_owned(),
            resource_version: metadata["resourceVersion"].as_str().unwrap_or_default().to_owned(),
            terminating: metadata["deletionTimestamp"].is_string(),
            spec: NodeSpec {
                node_uid: spec["nodeUID"].as_str().unwrap_or_default().to_owned(),
                pool: spec["pool"].as_str().map(Into::into),
                ..NodeSpec::default()
            },
            report: Report {
                finished: grant["id"].as_i64().zip(finished_at).filter(|_| takes_slot && is_finished),
                ..Report::default()
            },
            unreadable: Some(Box::new(Unread { error: text::message(error), holds_slot: takes_slot && !is_finished })),
            lost: None,
        }
    }

    /// Takes over from the object's previous version what this one cannot be trusted with.
    pub fn follow(&mut self, previous: Option<&Self>, now: Timestamp) {
        // A node whose clock is ahead must not soak for longer.
        if let Some((grant, at)) = &mut self.report.finished {
            let known = previous.and_then(|it| it.report.finished).filter(|(known, _)| known == grant);
            *at = known.map_or(now, |(_, seen)| seen).min(*at);
        }
        // A report that cannot be read is not believed when it says that a grant is finished.
        if let Some(unread) = &mut self.unreadable {
            unread.holds_slot |= previous.is_some_and(Self::has_open_slot);
        }
    }

    /// Whether nothing of sandbar's is on the host, or on its way there.
    pub fn is_clean(&self) -> bool {
        let Self { spec, report, .. } = self;
        let finished = report.finished.map(|(grant, _)| grant);
        self.unreadable.is_none()
            && self.lost.is_none()
            && report.installed().is_none()
            && report.installed_handlers.is_empty()
            && spec.desired.as_ref().is_none_or(|(target, grant)| !target.is_enabled() && finished == Some(grant.id))
    }

    /// Whether its grant takes a slot and is neither finished nor released.
    pub fn has_open_slot(&self) -> bool {
        let closed = [self.report.finished.map(|(grant, _)| grant), self.report.released];
        self.lost == Some(Lost::InSlot)
            || self.unreadable.as_ref().is_some_and(|unread| unread.holds_slot)
            || self.lost.is_none()
                && self.granted().is_some_and(|(_, grant)| !grant.exempt && !closed.contains(&Some(grant.id)))
    }

    pub fn highest_grant(&self) -> i64 {
        let report = &self.report;
        let ids = [
            self.granted().map(|(_, grant)| grant.id),
            report.finished.map(|(grant, _)| grant),
            report.released,
            report.failure.as_ref().map(|failure| failure.grant),
        ];
        ids.into_iter().flatten().max().unwrap_or(0)
    }
}

impl Report {
    fn new(status: SandboxNodeStatus, generation: Option<i64>, parts: &mut SharedParts) -> Self {
        let mut cause_if = |type_: &str, value: &str| {
            let condition = conditions::find(&status.conditions, type_).filter(|it| it.status == value)?;
            Some(parts.causes.intern(Cause::new(condition.reason.as_str().into(), text::message(&condition.message))))
        };
        let versions = status.config_version.clone().unwrap_or_default();
        let accepted = status.accepted_grant.and_then(|grant| {
            let failed = status.last_failure.as_ref().filter(|it| it.grant == grant.id);
            let version = failed.map(|it| it.config_version.clone()).or(versions.desired).or(versions.current)?;
            Some(Box::new((version, grant)))
        });
        // An older agent names no installed handlers, and counts a probe that never ran as passed.
        let is_older = status.installed_handlers.is_empty();
        let is_unprobed = status.handlers.iter().any(|it| it.verified == Verification::Handler && it.message.is_some());
        let available = conditions::is_true(&status.conditions, AVAILABLE);
        Self {
            accepted,
            outdated: status.outdated_sandboxes.map(|it| (it.count, it.evictable)),
            blocking_budgets: status.blocking_budgets.into(),
            serving: status.serving || is_older && available,
            unproven: status.unproven || is_older && is_unprobed,
            answers_spec: Some(status.observed_generation) == generation,
            phase: status.phase,
            available,
            unavailable: cause_if(AVAILABLE, "False"),
            progressing: cause_if(PROGRESSING, "True"),
            degraded: cause_if(DEGRADED, "True"),
            metadata_trouble: cause_if(METADATA_APPLIED, "False"),
            current: status.config_version.and_then(|versions| Some(parts.versions.intern(versions.current?))),
            next: status.next.map(|it| parts.requests.intern(it)),
            repair: status.repair.map(|it| parts.requests.intern(it)),
            installed_handlers: parts.handlers.intern(status.installed_handlers),
            omitted_handlers: parts
                .handlers
                .intern(status.omitted_handlers.into_iter().map(|it| it.name).collect::<Vec<_>>()),
            finished: status.finished.map(|finished| (finished.grant, finished.at.0)),
            released: status.released_grant,
            failure: status.last_failure.map(|it| {
                let cause = Cause::new(it.reason, text::message(&it.message));
                Box::new(Failure { grant: it.grant, version: it.config_version, cause })
            }),
        }
    }

    /// Whether the agent is held up for this reason.
    pub(crate) fn waits_for(&self, reason: &Reason) -> bool {
        self.progressing.as_ref().is_some_and(|cause| cause.reason == *reason)
            || self.next.as_ref().is_some_and(|next| next.state == NextState::Blocked && next.reason == *reason)
    }

    /// The version that is on the host, if any.
    pub fn installed(&self) -> Option<&str> {
        self.current.as_deref().filter(|version| *version != NO_VERSION)
    }
}

/// Whether something of sandbar's is on the node's host, or on its way there.
pub fn is_installed(node: &SandboxNode) -> bool {
    !SandboxNodeInfo::new(node.clone(), &mut SharedParts::default()).is_clean()
}

/// The handlers that sandbar has registered on the node or is about to, whether or not they work.
pub fn installed_handlers(node: &SandboxNode) -> BTreeSet<&String> {
    let desired = node.spec.desired.iter().flat_map(|it| &it.extensions).flat_map(|it| &it.handlers);
    // An older agent reports only those that work.
    let reported =
        node.status.iter().flat_map(|it| it.handlers.iter().map(|it| &it.name).chain(&it.installed_handlers));
    desired.map(|handler| &handler.name).chain(reported).collect()
}
