//! What is kept of a SandboxNode.

use jiff::Timestamp;
use sandbar_api::conditions::{self, AVAILABLE, DEGRADED, METADATA_APPLIED, PROGRESSING};
use sandbar_api::{NO_VERSION, NextStatus, Phase, SandboxNode, SandboxNodeStatus, text};
use sandbar_service::watch::Unreadable;

use super::input::Metadata;
use super::orders::Orders;
use super::sharing::Shared;

#[derive(Debug)]
pub(super) struct Record {
    pub uid: String,
    pub resource_version: String,
    pub terminating: bool,
    /// Of an unreadable object, only the Node's UID and the pool.
    pub orders: Orders,
    pub report: Report,
    pub unreadable: Option<Unread>,
}

#[derive(Debug)]
pub(super) struct Unread {
    pub error: String,
    /// Unless it plainly has no grant that takes a slot, or has finished it.
    pub holds_slot: bool,
}

/// A reason and its message.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Cause {
    pub reason: String,
    pub message: String,
}

impl Cause {
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        Self { reason: reason.to_owned(), message: message.into() }
    }
}

/// The agent's report. Conditions are kept only while they say that something is amiss.
#[derive(Debug, Default)]
pub(super) struct Report {
    pub answers_spec: bool,
    pub phase: Option<Phase>,
    pub current: Option<String>,
    pub next: Option<Box<NextStatus>>,
    pub finished: Option<(i64, Timestamp)>,
    pub released: Option<i64>,
    pub failure: Option<Box<Failure>>,
    pub available: bool,
    pub unavailable: Option<Box<Cause>>,
    pub progressing: Option<Box<Cause>>,
    pub degraded: Option<Box<Cause>>,
    pub metadata_trouble: Option<Box<Cause>>,
}

#[derive(Debug)]
pub(super) struct Failure {
    pub grant: i64,
    pub version: String,
    pub cause: Cause,
}

impl Record {
    pub fn new(node: SandboxNode, shared: &mut Shared) -> Self {
        let SandboxNode { metadata, spec, status } = node;
        Self {
            uid: metadata.uid.unwrap_or_default(),
            resource_version: metadata.resource_version.unwrap_or_default(),
            terminating: metadata.deletion_timestamp.is_some(),
            orders: Orders::new(spec, shared),
            report: status.map(|status| Report::new(status, metadata.generation)).unwrap_or_default(),
            unreadable: None,
        }
    }

    pub fn unreadable(Unreadable { error, json }: &Unreadable) -> Self {
        let (metadata, spec) = (Metadata::of(json), &json["spec"]);
        let (grant, finished) = (&spec["desired"]["grant"], &json["status"]["finished"]);
        let is_finished = grant["id"].is_i64() && grant["id"] == finished["grant"];
        let finished_at = finished["at"].as_str().and_then(|at| at.parse().ok());
        let takes_slot = !spec["desired"].is_null() && grant["exempt"] != true;
        Self {
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            terminating: metadata.deletion_timestamp.is_some(),
            orders: Orders {
                node_uid: spec["nodeUID"].as_str().unwrap_or_default().to_owned(),
                pool: spec["pool"].as_str().map(Into::into),
                ..Orders::default()
            },
            report: Report {
                finished: grant["id"].as_i64().zip(finished_at).filter(|_| takes_slot && is_finished),
                ..Report::default()
            },
            unreadable: Some(Unread { error: text::message(error), holds_slot: takes_slot && !is_finished }),
        }
    }

    /// Whether its grant takes a slot and is neither finished nor released.
    pub fn has_open_slot(&self) -> bool {
        let closed = [self.report.finished.map(|(grant, _)| grant), self.report.released];
        self.unreadable.as_ref().is_some_and(|unread| unread.holds_slot)
            || self.orders.grant().is_some_and(|grant| !grant.exempt && !closed.contains(&Some(grant.id)))
    }

    pub fn highest_grant(&self) -> i64 {
        let report = &self.report;
        let ids = [
            self.orders.grant().map(|grant| grant.id),
            report.finished.map(|(grant, _)| grant),
            report.released,
            report.failure.as_ref().map(|failure| failure.grant),
        ];
        ids.into_iter().flatten().max().unwrap_or(0)
    }
}

impl Report {
    fn new(status: SandboxNodeStatus, generation: Option<i64>) -> Self {
        let cause_if = |type_: &str, value: &str| {
            let condition = conditions::find(&status.conditions, type_).filter(|it| it.status == value)?;
            Some(Box::new(Cause::new(&condition.reason, text::message(&condition.message))))
        };
        Self {
            answers_spec: Some(status.observed_generation) == generation,
            phase: status.phase,
            available: conditions::is_true(&status.conditions, AVAILABLE),
            unavailable: cause_if(AVAILABLE, "False"),
            progressing: cause_if(PROGRESSING, "True"),
            degraded: cause_if(DEGRADED, "True"),
            metadata_trouble: cause_if(METADATA_APPLIED, "False"),
            current: status.config_version.and_then(|versions| versions.current),
            next: status.next.map(Box::new),
            finished: status.finished.map(|finished| (finished.grant, finished.at.0)),
            released: status.released_grant,
            failure: status.last_failure.map(|it| {
                let cause = Cause::new(it.reason.as_str(), text::message(&it.message));
                Box::new(Failure { grant: it.grant, version: it.config_version, cause })
            }),
        }
    }

    /// The version that is on the host, if any.
    pub fn installed(&self) -> Option<&str> {
        self.current.as_deref().filter(|version| *version != NO_VERSION)
    }
}
