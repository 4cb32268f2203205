//! Where each node stands. A pool's status names only twenty nodes, so this is worked out from the agents' reports.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use sandbar_api::conditions::{self, AVAILABLE, Condition, DEGRADED, EXTENSIONS_READY, METADATA_APPLIED, PROGRESSING};
use sandbar_api::keys::HOLD_ANNOTATION;
use sandbar_api::reasons::pool as reason;
use sandbar_api::text::some_of;
use sandbar_api::{NO_VERSION, NextState, Phase, SandboxNode, SandboxNodeStatus, SandboxPool};
use serde::Serialize;

use super::fleet::{Fleet, selects};

/// The counts of a pool's status, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum State {
    FailedToEnable,
    FailedToDisable,
    Unknown,
    Conflicted,
    Ineligible,
    Enabling,
    Disabling,
    WaitingToDisable,
    WaitingToEnable,
    Held,
    Enabled,
}

impl State {
    pub fn name(self) -> String {
        format!("{self:?}")
    }

    fn leaving(self) -> Self {
        match self {
            Self::FailedToEnable => Self::FailedToDisable,
            Self::Enabling => Self::Disabling,
            Self::WaitingToEnable | Self::Enabled => Self::WaitingToDisable,
            other => other,
        }
    }
}

/// One node in one pool.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub node: String,
    pub pool: String,
    pub state: State,
    pub reason: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wanted_version: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocked_by: Vec<String>,
}

impl Row {
    pub fn versions(&self) -> String {
        let current = self.current_version.as_deref().unwrap_or("?");
        match &self.wanted_version {
            Some(wanted) if wanted != current => format!("{current} -> {wanted}"),
            _ => current.to_owned(),
        }
    }

    pub fn detail(&self) -> String {
        let parts = [self.reason.as_str(), &self.message];
        let detail = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
        match self.blocked_by.first() {
            Some(pod) if !detail.contains(pod) => format!("{detail} ({})", some_of(&self.blocked_by, 3)),
            _ => detail,
        }
    }
}

/// A state with its cause.
struct Verdict {
    state: State,
    reason: String,
    message: String,
    since: Option<Timestamp>,
}

impl Verdict {
    fn new(state: State, reason: &str, message: impl Into<String>) -> Self {
        Self { state, reason: reason.to_owned(), message: message.into(), since: None }
    }

    fn of(state: State, condition: &Condition) -> Self {
        Self::new(state, &condition.reason, &condition.message).since(condition.last_transition_time.0)
    }

    fn since(self, time: impl Into<Option<Timestamp>>) -> Self {
        Self { since: time.into(), ..self }
    }
}

impl Fleet {
    /// Worst first. A node that several pools select is there once for each.
    pub fn rows(&self, now: Timestamp) -> Vec<Row> {
        let served: Option<BTreeSet<_>> = self.agents.as_ref().map(|pods| pods.values().filter_map(serves).collect());
        let mut all = Vec::new();
        for (name, node) in &self.nodes {
            let owner = self.rightful_pool(node).or_else(|| self.present_pool(node));
            let Some(owner) = owner else { continue };
            let (report, has_agent) = (self.report(node), served.as_ref().map(|nodes| nodes.contains(name)));
            // It stays in the pool only to soak.
            if !selects(owner, node) && report.is_some_and(is_disabled) {
                continue;
            }
            all.push(row(owner, node, report, judge(owner, node, report, has_agent, now)));
            for rival in self.pools.values().filter(|it| it.metadata.name != owner.metadata.name && selects(it, node)) {
                let message = format!("The node belongs to the pool {}.", owner.name_any());
                all.push(row(rival, node, report, Verdict::new(State::Conflicted, reason::NODE_CONFLICT, message)));
            }
        }
        all.sort_by(|a, b| (a.state, &a.reason, &a.node).cmp(&(b.state, &b.reason, &b.node)));
        all
    }
}

fn is_disabled(report: &SandboxNode) -> bool {
    let finished = report.status.as_ref().and_then(|status| Some(status.finished.as_ref()?.grant));
    report.spec.desired.as_ref().is_some_and(|it| it.config_version == NO_VERSION && Some(it.grant.id) == finished)
}

/// The node on which this agent runs, if it does.
fn serves(pod: &Pod) -> Option<&String> {
    let is_ready =
        pod.status.as_ref()?.conditions.as_ref()?.iter().any(|it| it.type_ == "Ready" && it.status == "True");
    pod.spec.as_ref()?.node_name.as_ref().filter(|_| is_ready && pod.metadata.deletion_timestamp.is_none())
}

fn row(pool: &SandboxPool, node: &Node, report: Option<&SandboxNode>, verdict: Verdict) -> Row {
    let status = report.and_then(|report| report.status.as_ref());
    let (state, wanted_version) = if selects(pool, node) {
        (verdict.state, pool.status.as_ref().and_then(|status| status.config_version.clone()))
    } else {
        (verdict.state.leaving(), Some(NO_VERSION.to_owned()))
    };
    let Verdict { mut reason, mut message, since, .. } = verdict;
    let next = status.and_then(|status| status.next.as_ref());
    // Only the controller knows why a prepared node is not picked.
    let mut attention = pool.status.iter().flat_map(|status| &status.attention);
    if matches!(state, State::WaitingToEnable | State::WaitingToDisable)
        && next.is_some_and(|next| next.state == NextState::Prepared)
        && let Some(entry) = attention.find(|it| it.node == node.name_any() && it.state == state.name())
    {
        (reason, message) = (entry.reason.to_string(), entry.message.clone());
    }
    Row {
        node: node.name_any(),
        pool: pool.name_any(),
        state,
        reason,
        message,
        since,
        current_version: status.and_then(|status| status.config_version.as_ref()?.current.clone()),
        wanted_version,
        blocked_by: next.map(|next| next.blocked_by.iter().map(ToString::to_string).collect()).unwrap_or_default(),
    }
}

fn judge(
    pool: &SandboxPool,
    node: &Node,
    report: Option<&SandboxNode>,
    has_agent: Option<bool>,
    now: Timestamp,
) -> Verdict {
    if let Some(why) = node.annotations().get(HOLD_ANNOTATION) {
        return Verdict::new(State::Held, reason::HELD, if why == "true" { "" } else { why });
    }
    let reported = report.and_then(|report| Some((report, report.status.as_ref().filter(|it| it.phase.is_some())?)));
    // A granted node may be away for its reboot.
    if let Some(verdict) = reported.and_then(|(report, status)| under_way(pool, report, status, now)) {
        return verdict;
    }
    // So may one that its grant has failed on, and that failure is the cause.
    if let Some(verdict) = reported.and_then(|(report, status)| failed_grant(report, status)) {
        return verdict;
    }
    let mut node_conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let ready = node_conditions.find(|condition| condition.type_ == "Ready");
    if ready.is_none_or(|ready| ready.status != "True") {
        let since = ready.and_then(|ready| Some(ready.last_transition_time.as_ref()?.0));
        return Verdict::new(State::Unknown, reason::NODE_NOT_READY, "The Node is not Ready.").since(since);
    }
    let mut attention = pool.status.iter().flat_map(|status| &status.attention);
    match (has_agent, attention.find(|it| it.node == node.name_any() && it.state == State::Unknown.name()), reported) {
        (Some(false), ..) => Verdict::new(State::Unknown, reason::AGENT_NOT_RUNNING, "No agent is ready on the node."),
        (None, Some(entry), _) => Verdict::new(State::Unknown, entry.reason.as_str(), &entry.message),
        (_, _, None) => Verdict::new(State::Unknown, reason::NO_REPORT, "The node's agent has not reported yet."),
        (_, _, Some((report, status))) => trouble(status).unwrap_or_else(|| at_rest(pool, node, report, status)),
    }
}

fn holding<'a>(status: &'a SandboxNodeStatus, type_: &str, value: &str) -> Option<&'a Condition> {
    conditions::find(&status.conditions, type_).filter(|condition| condition.status == value)
}

/// For a grant that has neither finished nor failed.
fn under_way(pool: &SandboxPool, report: &SandboxNode, status: &SandboxNodeStatus, now: Timestamp) -> Option<Verdict> {
    let grant = &report.spec.desired.as_ref()?.grant;
    let is_answered = report.metadata.generation == Some(status.observed_generation);
    let ended = [
        status.finished.as_ref().map(|finished| finished.grant),
        status.last_failure.as_ref().map(|failure| failure.grant),
        status.released_grant,
    ];
    let asks_again = report.spec.next.is_none()
        && status.next.as_ref().is_some_and(|it| it.state == NextState::Prepared && it.disruption > grant.allows);
    if ended.contains(&Some(grant.id)) || (is_answered && (asks_again || trouble(status).is_some())) {
        return None;
    }
    let mut verdict = match holding(status, PROGRESSING, "True").filter(|_| is_answered) {
        Some(step) => Verdict::of(State::Enabling, step),
        None => Verdict::new(State::Enabling, reason::GRANTED, "The agent has yet to answer its grant."),
    };
    let deadline = pool.spec.rollout.node_deadline;
    if Duration::try_from(now.duration_since(grant.at.0)).is_ok_and(|taken| taken > Duration::from(deadline)) {
        let message = format!("Not finished within {deadline}. {}: {}", verdict.reason, verdict.message);
        verdict = Verdict::new(State::FailedToEnable, reason::NODE_DEADLINE_EXCEEDED, message);
    }
    Some(verdict.since(grant.at.0))
}

fn failed_grant(report: &SandboxNode, status: &SandboxNodeStatus) -> Option<Verdict> {
    let has_failed = status.last_failure.as_ref()?.grant == report.spec.desired.as_ref()?.grant.id;
    trouble(status).filter(|_| has_failed && status.phase == Some(Phase::Failed))
}

fn trouble(status: &SandboxNodeStatus) -> Option<Verdict> {
    let degraded = holding(status, DEGRADED, "True");
    let since = degraded.map(|degraded| degraded.last_transition_time.0);
    let state = if status.phase == Some(Phase::Ineligible) { State::Ineligible } else { State::FailedToEnable };
    match &status.next {
        Some(next) if matches!(next.state, NextState::Ineligible | NextState::Failed) => {
            Some(Verdict::new(state, next.reason.as_str(), &next.message).since(since))
        }
        _ => degraded.map(|degraded| Verdict::of(state, degraded)).or_else(|| {
            let failure = status.last_failure.as_ref().filter(|_| status.phase == Some(Phase::Failed))?;
            Some(Verdict::new(state, failure.reason.as_str(), &failure.message).since(failure.at.0))
        }),
    }
}

/// For a healthy node with no change under way.
fn at_rest(pool: &SandboxPool, node: &Node, report: &SandboxNode, status: &SandboxNodeStatus) -> Verdict {
    let waiting = State::WaitingToEnable;
    let progressing = holding(status, PROGRESSING, "True");
    if let Some(next) = &status.next {
        return Verdict::new(waiting, next.reason.as_str(), &next.message)
            .since(progressing.map(|it| it.last_transition_time.0));
    }
    let current = status.config_version.as_ref().and_then(|versions| versions.current.as_deref());
    // A pool whose extensions cannot be used has no version, and its nodes keep theirs.
    let granted = report.spec.desired.as_ref().map(|it| it.config_version.as_str()).filter(|it| *it != NO_VERSION);
    let wanted = pool.status.as_ref().and_then(|status| status.config_version.as_deref()).or(granted);
    let is_empty = pool.spec.extensions.is_empty();
    let has_it = current.is_some() && current == if is_empty { Some(NO_VERSION) } else { wanted };
    let available = holding(status, AVAILABLE, "True");
    if has_it && selects(pool, node) && report.spec.next.is_none() && (is_empty || available.is_some()) {
        let since = status.finished.as_ref().map(|finished| finished.at.0);
        let unproven = status.handlers.iter().find_map(|handler| handler.message.as_ref());
        return match (holding(status, METADATA_APPLIED, "False"), unproven) {
            (Some(conflict), _) => Verdict::of(State::Enabled, conflict),
            (None, Some(why)) => {
                Verdict::new(State::Enabled, sandbar_api::reasons::node::PROBE_PENDING, why).since(since)
            }
            (None, None) => Verdict::new(State::Enabled, "", "").since(since),
        };
    }
    let of_pool = pool.status.as_ref().and_then(|status| conditions::find(&status.conditions, EXTENSIONS_READY));
    let down = holding(status, AVAILABLE, "False").filter(|_| has_it);
    match progressing.or(down).or(of_pool.filter(|it| it.status == "False")) {
        Some(cause) => Verdict::of(waiting, cause),
        None if report.spec.next.is_some() => {
            Verdict::new(waiting, reason::WAITING_FOR_REPORT, "The agent has yet to answer.")
        }
        None => Verdict::new(waiting, reason::ROLLING_OUT, "The controller has yet to act."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::sample;

    fn of(fleet: &Fleet, node: &str, now: Timestamp) -> (State, String) {
        fleet.rows(now).into_iter().find(|it| it.node == node).map(|it| (it.state, it.reason)).unwrap()
    }

    #[test]
    fn a_granted_node_may_be_away_until_its_deadline() {
        let mut fleet = sample::fleet();
        fleet.nodes.get_mut("busy").unwrap().status = None;
        assert_eq!(of(&fleet, "busy", sample::now()), (State::Enabling, "RestartingRuntime".into()));
        let late = sample::now() + Duration::from_mins(15);
        assert_eq!(of(&fleet, "busy", late), (State::FailedToEnable, "NodeDeadlineExceeded".into()));
    }

    #[test]
    fn nodes_stand_as_the_controller_counts_them() {
        let mut fleet = sample::fleet();
        let late = sample::now() + Duration::from_hours(1);
        fleet.nodes.get_mut("probe").unwrap().status = None;
        assert_eq!(of(&fleet, "probe", late), (State::FailedToEnable, "ProbeFailed".into()));

        let mut costlier = fleet.reports["queued"].status.as_ref().unwrap().next.clone().unwrap();
        costlier.disruption = sandbar_api::Disruption::Reboot;
        fleet.reports.get_mut("busy").unwrap().status.as_mut().unwrap().next = Some(costlier);
        assert_eq!(of(&fleet, "busy", late).0, State::WaitingToEnable);

        fleet.pools.get_mut("workers").unwrap().status.as_mut().unwrap().config_version = None;
        assert_eq!(of(&fleet, "good", late).0, State::Enabled);

        fleet.reports.get_mut("leaving").unwrap().spec.desired.as_mut().unwrap().config_version = NO_VERSION.into();
        assert!(fleet.rows(late).iter().all(|it| it.node != "leaving"));
    }

    #[test]
    fn an_old_report_is_not_taken_for_success() {
        let after = |change: fn(&mut Fleet)| {
            let mut fleet = sample::fleet();
            change(&mut fleet);
            of(&fleet, "good", sample::now()).1
        };
        assert_eq!(after(|_| {}), "");
        assert_eq!(after(|fleet| fleet.agents = Some([].into())), "AgentNotRunning");
        assert_eq!(after(|fleet| fleet.nodes.get_mut("good").unwrap().status = None), "NodeNotReady");
        assert_eq!(after(|fleet| fleet.nodes.get_mut("good").unwrap().metadata.uid = Some("new".into())), "NoReport");
    }
}
