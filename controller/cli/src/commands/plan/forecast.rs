//! What each node must do to get from what it has to what the pools ask for.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Node;
use k8s_openapi::api::node::v1::RuntimeClass;
use kube::ResourceExt;
use sandbar_api::keys::{HOLD_ANNOTATION, ready_label};
use sandbar_api::text::some_of;
use sandbar_api::{Desired, Disruption, NO_VERSION, NextState, RebootPolicy, RunningSandboxes, SandboxPool, Target};
use sandbar_rules::{Cost, cost};
use serde::Serialize;

use crate::cluster::{Fleet, Named, selects};

#[derive(Debug, Default, Serialize)]
pub struct Forecast {
    /// Costliest first.
    pub nodes: Vec<Move>,
    /// How many of the pools' nodes stay as they are.
    pub unchanged: usize,
    pub warnings: Vec<String>,
}

/// One node's change.
#[derive(Debug, Serialize)]
pub struct Move {
    pub node: String,
    pub pool: String,
    pub from: String,
    pub to: String,
    pub change: Cost,
    pub notes: Vec<String>,
}

impl Move {
    /// Equal for nodes that fare alike.
    pub fn kind(&self) -> impl Ord {
        (Reverse(self.change), &self.pool, &self.from, &self.to, &self.notes)
    }
}

impl Forecast {
    pub fn of(fleet: &Fleet, classes: &Named<RuntimeClass>) -> Self {
        let mut forecast = Self::default();
        let mut targets = BTreeMap::new();
        for (name, pool) in fleet.pools.iter().filter(|(_, pool)| pool.metadata.deletion_timestamp.is_none()) {
            match target_of(pool, fleet, classes) {
                Ok(target) => drop(targets.insert(name.clone(), target)),
                Err(cause) => forecast.warnings.push(format!("Pool {name} can roll nothing out: {cause}.")),
            }
            forecast.warnings.extend(selection_warning(pool, fleet));
        }
        let disabled = Target::disabled();
        for node in fleet.nodes.values() {
            let (pool, target) = match (fleet.rightful_pool(node), fleet.present_pool(node)) {
                (Some(pool), _) => (pool, targets.get(&pool.name_any())),
                (None, Some(pool)) => (pool, Some(&disabled)),
                (None, None) => continue,
            };
            match target.and_then(|target| move_of(fleet, node, pool, target)) {
                Some(change) => forecast.nodes.push(change),
                None => forecast.unchanged += 1,
            }
        }
        forecast.nodes.sort_by(|a, b| a.kind().cmp(&b.kind()));
        forecast
    }
}

/// The error is why the pool's `ExtensionsReady` would be False.
fn target_of(pool: &SandboxPool, fleet: &Fleet, classes: &Named<RuntimeClass>) -> Result<Target, String> {
    let freeze = |name: &String| match fleet.extensions.get(name) {
        None => Err(format!("there is no SandboxExtension {name}")),
        Some(found) if found.metadata.deletion_timestamp.is_some() => {
            Err(format!("the SandboxExtension {name} is being deleted"))
        }
        Some(found) => found.spec.freeze(name).map_err(|error| error.to_string()),
    };
    let target = Target::new(pool.spec.extensions.iter().map(freeze).collect::<Result<_, _>>()?);
    let mut seen = BTreeSet::new();
    for name in target.handlers().map(|handler| &handler.name) {
        if !seen.insert(name) {
            return Err(format!("two of its extensions have the handler {name}"));
        }
        let label = ready_label(name);
        let selectors = classes.values().filter(|class| class.handler == *name).filter_map(|it| it.scheduling.as_ref());
        if !selectors.filter_map(|it| it.node_selector.as_ref()?.get(&label)).any(|value| value == "true") {
            return Err(format!("the handler {name} needs a RuntimeClass that selects on {label}=true"));
        }
    }
    Ok(target)
}

fn selection_warning(pool: &SandboxPool, fleet: &Fleet) -> Option<String> {
    let name = pool.name_any();
    let selected: Vec<_> = fleet.nodes.values().filter(|node| selects(pool, node)).collect();
    if selected.is_empty() {
        return Some(format!("Pool {name} selects no node."));
    }
    let is_taken = |node: &&Node| fleet.rightful_pool(node).is_some_and(|owner| owner.name_any() != name);
    let taken: Vec<_> = selected.into_iter().filter(is_taken).map(ResourceExt::name_any).collect();
    (!taken.is_empty()).then(|| format!("Pool {name} selects nodes that another pool has: {}.", some_of(&taken, 5)))
}

fn move_of(fleet: &Fleet, node: &Node, pool: &SandboxPool, target: &Target) -> Option<Move> {
    let report = fleet.report(node);
    let status = report.and_then(|report| report.status.as_ref()).filter(|status| status.phase.is_some());
    let from = status.and_then(|status| status.config_version.as_ref()?.current.as_deref()).unwrap_or(NO_VERSION);
    if from == target.config_version {
        return None;
    }
    // After a rollback the node's spec no longer describes what it has.
    let desired = report.and_then(|report| report.spec.desired.as_ref()).map(Desired::target);
    let verified = fleet.pools.values().filter_map(|pool| pool.status.as_ref()?.last_verified.clone());
    let known =
        [Target::disabled()].into_iter().chain(desired.clone()).chain(verified).find(|it| it.config_version == from);
    let present = known.as_ref().or(desired.as_ref().filter(|_| !target.is_enabled()));
    let mut change = cost(present.unwrap_or(&Target::disabled()), target).max(Cost::LinkFlip);

    let mut notes = Vec::new();
    let mut note_if = |applies: bool, text: &str| notes.extend(applies.then(|| text.to_owned()));
    note_if(status.is_none(), "its agent has not reported");
    note_if(known.is_none(), "an estimate: its present version is no longer described");
    note_if(node.annotations().contains_key(HOLD_ANNOTATION), "held");
    note_if(pool.spec.rollout.paused && pool.metadata.deletion_timestamp.is_none(), "the pool is paused");
    note_if(!selects(pool, node), "leaves the pool");
    let needs_kvm = target.extensions.iter().any(|it| it.requires.devices.iter().any(|device| device == "/dev/kvm"));
    note_if(needs_kvm && status.and_then(|it| it.host.as_ref()).is_some_and(|host| !host.kvm), "it has no KVM");
    if let Some(next) = status.and_then(|it| it.next.as_ref()) {
        match (next.state, next.disruption) {
            (NextState::Ineligible, _) if target.is_enabled() => {
                note_if(true, &format!("ineligible at present: {}", next.reason));
            }
            _ if next.config_version != target.config_version => {}
            // An agent that has prepared this very version knows better.
            (NextState::Prepared, _) if next.already_applied => change = Cost::Nothing,
            (NextState::Prepared, Disruption::Drain) => note_if(true, "evicts pods"),
            (NextState::Failed, _) => note_if(true, &format!("failed to prepare: {}", next.reason)),
            _ => {}
        }
    }
    let policy = &pool.spec.disruption;
    note_if(change == Cost::Reboot && policy.reboot == RebootPolicy::Manual, "waits for someone to reboot it");
    note_if(change > Cost::LinkFlip && !pool.spec.rollout.windows.is_empty(), "in a window");
    let kept = target.handler_names();
    let dropped: Vec<_> = present.into_iter().flat_map(Target::handler_names).filter(|it| !kept.contains(it)).collect();
    let fate = if policy.running_sandboxes == RunningSandboxes::Evict { "evicts" } else { "waits for" };
    note_if(!dropped.is_empty(), &format!("{fate} sandboxes on {}", dropped.join(", ")));
    let (from, to) = (from.to_owned(), target.config_version.clone());
    Some(Move { node: node.name_any(), pool: pool.name_any(), from, to, change, notes })
}

#[cfg(test)]
pub mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::cluster::{named, sample};

    pub fn classes() -> Named<RuntimeClass> {
        let scheduling = json!({"nodeSelector": {"handler.sandbar.dev/runsc": "true"}});
        named([from_value(json!({"metadata": {"name": "g"}, "handler": "runsc", "scheduling": scheduling})).unwrap()])
    }

    fn fate_of_good(fleet: &Fleet) -> Option<Cost> {
        Forecast::of(fleet, &classes()).nodes.into_iter().find(|it| it.node == "good").map(|it| it.change)
    }

    #[test]
    fn packages_cost_a_reboot_and_a_new_name_nothing() {
        let mut fleet = sample::fleet();
        fleet.extensions.get_mut("gvisor").unwrap().spec.version = Some("other".to_owned());
        assert_eq!(fate_of_good(&fleet), None);
        let packages = from_value(json!({"rpmOstree": {"packages": ["runsc"]}})).unwrap();
        fleet.extensions.get_mut("gvisor").unwrap().spec.install = packages;
        assert_eq!(fate_of_good(&fleet), Some(Cost::Reboot));
    }

    #[test]
    fn a_pool_that_is_not_usable_changes_only_the_nodes_that_leave() {
        let forecast = Forecast::of(&sample::fleet(), &Named::new());
        assert_eq!(forecast.nodes.iter().map(|it| &it.node).collect::<Vec<_>>(), ["leaving"]);
        assert!(forecast.warnings[0].contains("needs a RuntimeClass"), "{forecast:?}");
    }

    #[test]
    fn a_node_stays_with_its_pool_and_a_transfer_changes_nothing() {
        let mut fleet = sample::fleet();
        let mut rival = fleet.pools["workers"].clone();
        (rival.metadata.name, rival.metadata.creation_timestamp) = (Some("rival".to_owned()), None);
        fleet.pools.insert("rival".to_owned(), rival);
        assert!(Forecast::of(&fleet, &classes()).warnings[0].starts_with("Pool rival selects nodes that another"));
        fleet.pools.get_mut("workers").unwrap().spec.node_selector =
            from_value(json!({"matchLabels": {"a": "b"}})).unwrap();
        assert_eq!(fate_of_good(&fleet), None);
    }
}
