//! Folds a pool's counts into its conditions.

use sandbar_api::conditions::{
    AGENTS_READY, AVAILABLE, DEGRADED, EXTENSIONS_READY, Finding, PROGRESSING, READY, SANDBOXES_CURRENT, STALLED,
};
use sandbar_api::{Attention, NodeCounts, Reason, text};

use crate::cause::Cause;
use crate::counts::{Contribution, Counter, NodeState};
use crate::coverage::Omitted;
use crate::gate::{self, Gate, WaitReason};
use crate::history::{Evidence, History};
use crate::request::Request;

const MOST_NAMED: usize = 20;
/// Twenty of these keep a status under 16 KiB. The SandboxNode has the whole text.
const ATTENTION_MESSAGE_LIMIT: usize = 300;

impl Gate<'_> {
    /// The pool's `status.attention`, and what its conditions say.
    pub fn report(&self) -> (Vec<Attention>, Vec<(&'static str, Finding)>) {
        let worst = self.counts.attention().take(MOST_NAMED);
        let named: Vec<_> = worst.filter_map(|(node, it)| Some((self.attention(node, it)?, it))).collect();
        let findings = Fold { gate: self, nodes: self.counts.nodes(), named: &named }.findings().into();
        (named.into_iter().map(|(attention, _)| attention).collect(), findings)
    }

    /// Takes note of what nodes have verified or failed. Returns whether the plan may change.
    pub fn update(&self, history: &mut History) -> bool {
        let (nodes, verified) = (self.counts.nodes(), self.counts.any(Counter::Verified));
        let completed = verified && nodes.enabled + nodes.held + nodes.ineligible + nodes.conflicted == nodes.selected;
        let proven = completed || verified && self.canaries_have_passed(Omitted::default());
        let evidence = Evidence { verified, proven, completed, failed: self.counts.any(Counter::FailedVersion) };
        self.plan.usable_target().is_some_and(|target| history.learn(target, evidence))
    }

    fn attention(&self, node: &str, contribution: &Contribution) -> Option<Attention> {
        let Cause { reason, message } = self.cause_of(contribution)?;
        let mut message = text::printable(&message);
        if message.len() > ATTENTION_MESSAGE_LIMIT {
            message.truncate(message.floor_char_boundary(ATTENTION_MESSAGE_LIMIT));
            message.push_str("...");
        }
        let (state, reason) = (contribution.state?.as_str().to_owned(), text::printable(reason.as_str()));
        Some(Attention { node: node.to_owned(), state, reason: reason.as_str().into(), message })
    }
}

struct Fold<'a> {
    gate: &'a Gate<'a>,
    nodes: NodeCounts,
    named: &'a [(Attention, &'a Contribution)],
}

impl Fold<'_> {
    fn findings(&self) -> [(&'static str, Finding); 8] {
        let (unavailable, progressing, degraded) = (self.unavailable(), self.progressing(), self.degraded());
        let (plan, no_agent) = (self.gate.plan, self.gate.counts.sum(Counter::NoAgent));
        let obstacle = plan.obstacle.clone();
        let deleting = progressing.clone().filter(|_| plan.deleting);
        let unready = [&deleting, &obstacle, &degraded, &progressing, &unavailable].into_iter().find_map(Clone::clone);
        let agentless = (no_agent > 0).then(|| {
            Cause::new(Reason::AgentNotRunning, format!("no Ready agent pod on {}", self.of_selected(no_agent)))
        });

        let fine = if self.nodes.selected == 0 {
            Cause::new(Reason::NoNodesSelected, "the nodeSelector matches no node")
        } else {
            Cause::new(Reason::AllNodesReady, self.summary())
        };
        let as_expected = Cause::new(Reason::AsExpected, "");
        let finding = |is_good_news: bool, trouble: Option<Cause>, otherwise: &Cause| {
            let holds = trouble.is_none() == is_good_news;
            let Cause { reason, message } = trouble.unwrap_or_else(|| otherwise.clone());
            Finding::new(holds, reason, message)
        };
        [
            (READY, finding(true, unready, &fine)),
            (AVAILABLE, finding(true, unavailable, &as_expected)),
            (PROGRESSING, finding(false, progressing, &as_expected)),
            (DEGRADED, finding(false, degraded, &as_expected)),
            (STALLED, finding(false, self.stalled(), &as_expected)),
            (EXTENSIONS_READY, finding(true, obstacle, &as_expected)),
            (AGENTS_READY, finding(true, agentless, &as_expected)),
            (SANDBOXES_CURRENT, self.gate.sandboxes_current()),
        ]
    }

    fn unavailable(&self) -> Option<Cause> {
        let nodes = &self.nodes;
        let out_of_reach = nodes.ineligible + nodes.conflicted;
        let count = match self.gate.counts.sum(Counter::Unavailable) {
            0 if out_of_reach + nodes.held == nodes.selected => out_of_reach,
            count => count,
        };
        (count > 0).then(|| Cause::new(Reason::NodesUnavailable, format!("unavailable: {}", self.of_selected(count))))
    }

    fn progressing(&self) -> Option<Cause> {
        let Self { gate, nodes, .. } = self;
        if gate.plan.deleting {
            return Some(Cause::new(Reason::Deleting, self.summary()));
        }
        if !gate.counts.any(Counter::Progressing) {
            return None;
        }
        let summary = self.summary();
        let waiting =
            self.named.iter().find(|(_, contribution)| contribution.has(Counter::Progressing)).map(|(it, _)| it);
        let unanswered = self.named.iter().map(|(it, _)| it).find(|it| it.reason == Reason::ProbePending);
        let naming = |it: &Attention| Cause::new(it.reason.clone(), format!("{summary}; {}: {}", it.node, it.message));
        Some(match (self.wait_reasons().min(), unanswered.or(waiting)) {
            (Some(WaitReason::Pause), _) => Cause::new(Reason::Paused, summary),
            (_, Some(it)) if unanswered.is_some() => naming(it),
            _ if nodes.enabling + nodes.disabling > 0 => Cause::new(Reason::RollingOut, summary),
            (Some(wait_reason), _) => {
                let Cause { reason, message } = gate.explain(Some(wait_reason));
                Cause { reason, message: format!("{summary}; {message}") }
            }
            // An agent's reason goes into a condition only if it is a known one, or the API server might refuse it.
            (None, Some(it)) if it.reason.is_known() => naming(it),
            (None, _) => Cause::new(Reason::RollingOut, summary),
        })
    }

    fn degraded(&self) -> Option<Cause> {
        let nodes = &self.nodes;
        let worst = self.named.first().filter(|(_, contribution)| contribution.has(Counter::Degraded));
        if let Some((worst, contribution)) = worst {
            let reason = match (contribution.state, worst.reason.clone()) {
                (Some(NodeState::Ineligible), _) => Reason::IneligibleNodeOutdated,
                (_, ours @ (Reason::NodeConflict | Reason::NodeDeadlineExceeded | Reason::WriteRefused)) => ours,
                (Some(NodeState::Enabled), Reason::CheckFailed) => Reason::CheckFailed,
                (Some(NodeState::Enabling), theirs @ (Reason::ProbePending | Reason::NodeFull)) => theirs,
                _ => Reason::NodesFailed,
            };
            let more = match self.gate.counts.sum(Counter::Degraded) - 1 {
                0 => String::new(),
                others => format!(" (and {others} more)"),
            };
            return Some(Cause::new(reason, format!("{}{more}: {}", worst.node, worst.message)));
        }
        if nodes.ineligible > 0 && nodes.ineligible + nodes.held == nodes.selected {
            let example = self.named.iter().find(|(_, contribution)| contribution.state == Some(NodeState::Ineligible));
            let example = example.map(|(it, _)| format!("; {}: {}", it.node, it.message)).unwrap_or_default();
            return Some(Cause::new(Reason::AllNodesIneligible, format!("no node is eligible{example}")));
        }
        self.gate.opening.mistake.as_ref().map(|mistake| Cause::new(Reason::InvalidWindow, mistake))
    }

    fn stalled(&self) -> Option<Cause> {
        let Gate { counts, plan, .. } = self.gate;
        let is_blocked =
            |request| matches!(self.gate.wait_reason(request), Some(WaitReason::Canary | WaitReason::Slot));
        let mut grants = counts.queues.keys().copied().filter(|request| request.grant().is_some()).peekable();
        let has_work = counts.any(Counter::Stuck) || grants.peek().is_some();
        if !has_work || plan.is_paused() || counts.any(Counter::Moving) || !grants.all(is_blocked) {
            return None;
        }
        let cause = self.degraded().unwrap_or_else(|| self.gate.explain(self.wait_reasons().min()));
        Some(Cause { message: format!("{}; fix the cause and retry, or hold the node", cause.message), ..cause })
    }

    fn wait_reasons(&self) -> impl Iterator<Item = WaitReason> {
        let requests =
            self.gate.counts.queues.keys().filter(|it| matches!(it, Request::Grant(_) | Request::Withdraw { .. }));
        // For those that wait to withdraw, the sandboxes on the nodes before them are the cause.
        requests.filter_map(|request| self.gate.wait_reason(*request)).filter(|it| *it != WaitReason::Withdrawn)
    }

    fn of_selected(&self, count: i32) -> String {
        format!("{count} of {}", gate::nodes(self.nodes.selected))
    }

    fn summary(&self) -> String {
        let (nodes, plan) = (&self.nodes, self.gate.plan);
        let target = plan.target.as_ref().filter(|target| target.is_enabled() && !plan.deleting);
        let release = target.map(|target| format!("{}: ", target.release())).unwrap_or_default();
        [format!("{release}{} updated, {} serving", self.of_selected(nodes.enabled), nodes.serving)]
            .into_iter()
            .chain(nodes.others_in_words())
            .collect::<Vec<_>>()
            .join(", ")
    }
}
