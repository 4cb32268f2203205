//! Where each node stands. A pool's status names only twenty nodes, so the controller's rules are run here too.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::ResourceExt;
use sandbar_api::conditions::{self, DEGRADED, PROGRESSING};
use sandbar_api::keys::HOLD_ANNOTATION;
use sandbar_api::{NO_VERSION, OmittedHandler, PodName, Reason};
use sandbar_rules::NodeState;
use serde::{Serialize, Serializer};

use super::fleet::Fleet;
use super::gaps::Omission;

/// One node in one pool.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub node: String,
    pub pool: String,
    pub state: NodeState,
    #[serde(serialize_with = "or_empty")]
    pub reason: Option<Reason>,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wanted_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_release: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wanted_release: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocked_by: Vec<PodName>,
    pub serving: bool,
    pub unproven: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soaks_until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub omitted_handlers: Vec<OmittedHandler>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub node_wide_settings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk_saved_bytes: Option<i64>,
}

#[expect(clippy::ref_option, reason = "serde passes a reference")]
fn or_empty<S: Serializer>(reason: &Option<Reason>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(reason.as_ref().map_or("", Reason::as_str))
}

/// A version as people know it: its release, with the hash only where that tells two apart.
pub fn transition(from: (&str, Option<&str>), to: (&str, Option<&str>)) -> String {
    let (old, new) = (from.1.unwrap_or(from.0), to.1.unwrap_or(to.0));
    if from.0 == to.0 {
        new.to_owned()
    } else if old == new {
        format!("{new} ({} -> {})", from.0, to.0)
    } else {
        format!("{old} -> {new}")
    }
}

impl Row {
    pub fn releases(&self) -> String {
        let current = (self.current_version.as_deref().unwrap_or("?"), self.current_release.as_deref());
        transition(current, self.wanted_version.as_deref().map_or(current, |it| (it, self.wanted_release.as_deref())))
    }

    pub fn detail(&self) -> String {
        let cause = self.reason.as_ref().map(|reason| match self.message.as_str() {
            "" => reason.to_string(),
            message => format!("{reason}: {message}"),
        });
        let unproven =
            (self.unproven && cause.is_none()).then(|| "unproven: it has had no room for a probe pod".to_owned());
        let soak = self.soaks_until.map(|until| format!("soaks until {until:.0}"));
        [cause, unproven, soak].into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
}

impl Omission {
    /// Takes one pool's rows.
    pub fn of(rows: &[Row]) -> Vec<Self> {
        let own = rows.iter().filter(|row| row.state != NodeState::Conflicted && !row.state.is_leaving());
        Self::among(own.map(|row| (&*row.node, (row.state != NodeState::Ineligible).then_some(&*row.omitted_handlers))))
    }
}

impl Fleet {
    /// Worst first, and those of one state and reason together. A node that several pools select is there once for each.
    pub fn rows(&self, now: Timestamp) -> Vec<Row> {
        let row = |found: &sandbar_rules::Row| {
            let sandbar_rules::Row { node, pool, state, cause, .. } = found;
            let wanted = self.pools.get(&**pool).and_then(|pool| pool.status.as_ref()?.config_version.as_deref());
            let (current, wanted) =
                (self.current_version(node), if state.is_leaving() { Some(NO_VERSION) } else { wanted });
            let status = self.status(node);
            // What it says of its handlers is about the pool that has it.
            let own = status.filter(|_| *state != NodeState::Conflicted);
            let hold = self.nodes.get(&**node).and_then(|node| node.annotations().get(HOLD_ANNOTATION));
            let message = match (cause, hold) {
                (Some(cause), Some(why)) if cause.reason == Reason::Held => Some(why).filter(|why| *why != "true"),
                _ => cause.as_ref().map(|cause| &cause.message),
            };
            Row {
                node: node.to_string(),
                pool: pool.to_string(),
                state: *state,
                reason: cause.as_ref().map(|cause| cause.reason.clone()),
                message: message.cloned().unwrap_or_default(),
                since: self.since(node, *state),
                current_version: current.map(str::to_owned),
                wanted_version: wanted.map(str::to_owned),
                current_release: current.and_then(|version| self.release(node, version)),
                wanted_release: wanted.and_then(|version| self.release(node, version)),
                blocked_by: status.and_then(|it| Some(it.next.as_ref()?.blocked_by.clone())).unwrap_or_default(),
                serving: found.serving,
                unproven: *state == NodeState::Enabled && status.is_some_and(|status| status.unproven),
                soaks_until: found.soaks_until,
                omitted_handlers: own.map(|it| it.omitted_handlers.clone()).unwrap_or_default(),
                node_wide_settings: own.map(|it| it.node_wide_settings.clone()).unwrap_or_default(),
                disk_saved_bytes: own.and_then(|it| it.disk_saved_bytes).filter(|bytes| *bytes > 0),
            }
        };
        let mut rows: Vec<_> = self.classified(now).rows().iter().map(row).collect();
        let mut kinds = BTreeMap::new();
        for (place, row) in rows.iter().enumerate() {
            kinds.entry((row.state, row.reason.clone())).or_insert(place);
        }
        rows.sort_by_cached_key(|row| kinds.get(&(row.state, row.reason.clone())).copied());
        rows
    }

    fn since(&self, node: &str, state: NodeState) -> Option<Timestamp> {
        let granted = || Some(self.report(node)?.spec.desired.as_ref()?.grant.at.0);
        let became = |type_| {
            let condition = conditions::find(&self.status(node)?.conditions, type_).filter(|it| it.status == "True")?;
            Some(condition.last_transition_time.0)
        };
        match state {
            NodeState::Enabled => Some(self.status(node)?.finished.as_ref()?.at.0),
            NodeState::Enabling | NodeState::Disabling => granted(),
            NodeState::FailedToEnable | NodeState::FailedToDisable => became(DEGRADED).or_else(granted),
            NodeState::WaitingToEnable | NodeState::WaitingToDisable => became(PROGRESSING),
            NodeState::Unknown => {
                let mut all = self.nodes.get(node)?.status.as_ref()?.conditions.iter().flatten();
                Some(all.find(|it| it.type_ == "Ready" && it.status != "True")?.last_transition_time.as_ref()?.0)
            }
            NodeState::Conflicted | NodeState::Ineligible | NodeState::Held => None,
        }
    }
}
