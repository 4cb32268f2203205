//! Folds a pool's tally into its status.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use sandbar_api::conditions::{
    self, AGENTS_READY, AVAILABLE, Condition, DEGRADED, EXTENSIONS_READY, Finding, PROGRESSING, READY, STALLED,
};
use sandbar_api::reasons::pool as reason;
use sandbar_api::{Attention, NodeCounts, SandboxPoolStatus, text};
use sandbar_service::Event;

use super::Kind;
use super::fleet::Fleet;
use super::gate::{Gate, Hindrance};
use super::pool::Pool;
use super::record::Cause;
use super::tally::{Mark, Share, State};

const MOST_NAMED: usize = 20;
/// Twenty of these keep a status under 16 KiB. The SandboxNode has the whole text.
const ATTENTION_MESSAGE_LIMIT: usize = 300;

pub(super) fn of(pool: &Pool, fleet: &Fleet, now: Timestamp) -> SandboxPoolStatus {
    let (generation, old) = (pool.stored.metadata.generation, pool.stored.status.as_ref());
    let previous = old.map_or(&[][..], |status| &status.conditions);
    let date = |(type_, finding): (&str, Finding)| finding.into_condition(type_, previous, generation, now);
    let mut status = SandboxPoolStatus {
        observed_generation: generation,
        config_version: pool.plan.as_ref().and_then(|plan| plan.version()).map(str::to_owned),
        nodes: pool.tally.counts(),
        attention: Vec::new(),
        last_verified: pool.experience.last_verified.as_deref().cloned(),
        conditions: Vec::new(),
    };
    let Some(gate) = pool.gate() else {
        let error = pool.stored.spec.as_ref().err().map_or("", String::as_str);
        let finding = |holds| Finding::new(holds, reason::UNREADABLE, format!("cannot read the pool's spec: {error}"));
        status.conditions = [(READY, finding(false)), (DEGRADED, finding(true))].map(date).into();
        return status;
    };

    let shares =
        pool.tally.attention().take(MOST_NAMED).filter_map(|node| Some((node, fleet.share(node, &pool.name)?)));
    let named: Vec<_> = shares.map(|(node, share)| (attention(node, share, &gate), share)).collect();
    let fold = Fold { gate: &gate, counts: status.nodes, named: &named };
    status.conditions = fold.findings().map(date).into();
    status.attention = named.into_iter().map(|(attention, _)| attention).collect();
    status
}

fn attention(node: &str, share: &Share, gate: &Gate) -> Attention {
    let hindrance = || share.ask.as_ref().and_then(|(ask, _)| gate.hindrance(*ask));
    let Cause { reason, message } = share.cause.clone().unwrap_or_else(|| gate.explain(hindrance()));
    let mut message = text::printable(&message);
    if message.len() > ATTENTION_MESSAGE_LIMIT {
        message.truncate(message.floor_char_boundary(ATTENTION_MESSAGE_LIMIT));
        message.push_str("...");
    }
    let state = share.state.map(|state| format!("{state:?}")).unwrap_or_default();
    Attention { node: node.to_owned(), state, reason: text::printable(&reason).as_str().into(), message }
}

struct Fold<'a> {
    gate: &'a Gate<'a>,
    counts: NodeCounts,
    named: &'a [(Attention, &'a Share)],
}

impl Fold<'_> {
    fn findings(&self) -> [(&'static str, Finding); 7] {
        let (unavailable, progressing, degraded) = (self.unavailable(), self.progressing(), self.degraded());
        let (plan, no_agent) = (self.gate.plan, self.gate.tally.sum(Mark::NoAgent));
        let obstacle = plan.obstacle.clone();
        let deleting = progressing.clone().filter(|_| plan.deleting);
        let unready = [&deleting, &obstacle, &degraded, &progressing, &unavailable].into_iter().find_map(Clone::clone);
        let agentless = (no_agent > 0).then(|| {
            Cause::new(reason::AGENT_NOT_RUNNING, format!("no Ready agent pod on {}", self.of_selected(no_agent)))
        });

        let fine = if self.counts.selected == 0 {
            Cause::new(reason::NO_NODES_SELECTED, "the nodeSelector matches no node")
        } else {
            Cause::new(reason::ALL_NODES_READY, self.summary())
        };
        let as_expected = Cause::new(reason::AS_EXPECTED, "");
        let finding = |is_good_news: bool, trouble: Option<Cause>, otherwise: &Cause| {
            let holds = trouble.is_none() == is_good_news;
            let Cause { reason, message } = trouble.unwrap_or_else(|| otherwise.clone());
            Finding::new(holds, &reason, message)
        };
        [
            (READY, finding(true, unready, &fine)),
            (AVAILABLE, finding(true, unavailable, &as_expected)),
            (PROGRESSING, finding(false, progressing, &as_expected)),
            (DEGRADED, finding(false, degraded, &as_expected)),
            (STALLED, finding(false, self.stalled(), &as_expected)),
            (EXTENSIONS_READY, finding(true, obstacle, &as_expected)),
            (AGENTS_READY, finding(true, agentless, &as_expected)),
        ]
    }

    fn unavailable(&self) -> Option<Cause> {
        let counts = &self.counts;
        let out_of_reach = counts.ineligible + counts.conflicted;
        let count = match self.gate.tally.sum(Mark::Unavailable) {
            0 if out_of_reach + counts.held == counts.selected => out_of_reach,
            count => count,
        };
        (count > 0).then(|| Cause::new(reason::NODES_UNAVAILABLE, format!("unavailable: {}", self.of_selected(count))))
    }

    fn progressing(&self) -> Option<Cause> {
        let Self { gate, counts, .. } = self;
        if gate.plan.deleting {
            return Some(Cause::new(reason::DELETING, self.summary()));
        }
        if !gate.tally.any(Mark::Progressing) {
            return None;
        }
        let summary = self.summary();
        let waiting = self.named.iter().find(|(_, share)| share.has(Mark::Progressing)).map(|(it, _)| it);
        Some(match (self.hindrances().min(), waiting) {
            (Some(Hindrance::Pause), _) => Cause::new(reason::PAUSED, summary),
            _ if counts.enabling + counts.disabling > 0 => Cause::new(reason::ROLLING_OUT, summary),
            (Some(hindrance), _) => {
                let Cause { reason, message } = gate.explain(Some(hindrance));
                Cause { reason, message: format!("{summary}; {message}") }
            }
            // An agent's reason goes into a condition only if it is a known one, or the API server might refuse it.
            (None, Some(it)) if it.reason.is_known() => {
                Cause::new(it.reason.as_str(), format!("{summary}; {}: {}", it.node, it.message))
            }
            (None, _) => Cause::new(reason::ROLLING_OUT, summary),
        })
    }

    fn degraded(&self) -> Option<Cause> {
        let counts = &self.counts;
        let worst = self.named.first().filter(|(_, share)| share.has(Mark::Degraded));
        if let Some((worst, share)) = worst {
            let reason = match (share.state, worst.reason.as_str()) {
                (Some(State::Ineligible), _) => reason::INELIGIBLE_NODE_OUTDATED,
                (_, ours @ (reason::NODE_CONFLICT | reason::NODE_DEADLINE_EXCEEDED | reason::WRITE_REFUSED)) => ours,
                _ => reason::NODES_FAILED,
            };
            let more = match self.gate.tally.sum(Mark::Degraded) - 1 {
                0 => String::new(),
                others => format!(" (and {others} more)"),
            };
            return Some(Cause::new(reason, format!("{}{more}: {}", worst.node, worst.message)));
        }
        if counts.ineligible > 0 && counts.ineligible + counts.held == counts.selected {
            let example = self.named.iter().find(|(_, share)| share.state == Some(State::Ineligible));
            let example = example.map(|(it, _)| format!("; {}: {}", it.node, it.message)).unwrap_or_default();
            return Some(Cause::new(reason::ALL_NODES_INELIGIBLE, format!("no node is eligible{example}")));
        }
        self.gate.opening.mistake.as_ref().map(|mistake| Cause::new(reason::INVALID_WINDOW, mistake))
    }

    fn stalled(&self) -> Option<Cause> {
        let Gate { tally, plan, .. } = self.gate;
        let is_blocked = |ask| matches!(self.gate.hindrance(ask), Some(Hindrance::Canary | Hindrance::Slot));
        let has_work = tally.any(Mark::Stuck) || !tally.queues.is_empty();
        if !has_work || plan.is_paused() || tally.any(Mark::Moving) || !tally.queues.keys().copied().all(is_blocked) {
            return None;
        }
        let cause = self.degraded().unwrap_or_else(|| self.gate.explain(self.hindrances().min()));
        Some(Cause { message: format!("{}; mend and retry, or hold the node", cause.message), ..cause })
    }

    fn hindrances(&self) -> impl Iterator<Item = Hindrance> {
        self.gate.tally.queues.keys().filter_map(|ask| self.gate.hindrance(*ask))
    }

    fn of_selected(&self, count: i32) -> String {
        let selected = self.counts.selected;
        format!("{count} of {selected} {}", if selected == 1 { "node" } else { "nodes" })
    }

    fn summary(&self) -> String {
        let counts = &self.counts;
        [format!("{} enabled", self.of_selected(counts.enabled))]
            .into_iter()
            .chain(counts.others_in_words())
            .collect::<Vec<_>>()
            .join(", ")
    }
}

/// An Event for each condition that turns in a way that people care about. None is about a single grant, since a
/// rollout would then cost twice the writes.
pub(super) fn events(kind: Kind, name: &str, uid: &str, old: &[Condition], new: &[Condition]) -> Vec<Event> {
    let event = |condition: &Condition| {
        let before = conditions::find(old, &condition.type_);
        let has_turned = before.is_none_or(|before| before.status != condition.status);
        let has_new_reason = has_turned || before.is_some_and(|before| before.reason != condition.reason);
        let (warning, reason) = match (condition.type_.as_str(), condition.status == "True") {
            (READY, true) if has_turned => (false, condition.reason.as_str()),
            (PROGRESSING, true) if has_turned => (false, PROGRESSING),
            (STALLED, true) if has_turned => (true, STALLED),
            (READY, false) if has_new_reason && kind == Kind::Extension => (true, condition.reason.as_str()),
            (DEGRADED, true) | (EXTENSIONS_READY, false) if has_new_reason => (true, condition.reason.as_str()),
            _ => return None,
        };
        let regarding = ObjectReference {
            api_version: Some("sandbar.dev/v1alpha1".to_owned()),
            kind: Some(kind.name().to_owned()),
            name: Some(name.to_owned()),
            uid: Some(uid.to_owned()),
            ..ObjectReference::default()
        };
        Some(Event { regarding, warning, reason: reason.to_owned(), note: condition.message.clone() })
    };
    new.iter().filter_map(event).collect()
}
