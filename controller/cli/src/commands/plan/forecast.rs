//! What each node must do to get from what it has to what the pools ask for.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use jiff::Timestamp;
use kube::ResourceExt;
use sandbar_api::keys::HOLD_ANNOTATION;
use sandbar_api::text::some_of;
use sandbar_api::{
    Desired, Disruption, FrozenExtension, NO_VERSION, NextState, OmittedHandler, Reason, RebootPolicy,
    RunningSandboxes, SandboxPool, Snapshotter, Target,
};
use sandbar_rules::{Cause, Cost, NodeState, cost};
use serde::Serialize;

use crate::cluster::Fleet;
use crate::commands::eligibility::{handlers, without};

#[derive(Debug, Default, Serialize)]
pub struct Forecast {
    /// Costliest first.
    pub nodes: Vec<Move>,
    /// How many of the pools' nodes stay as they are.
    pub unchanged: usize,
    /// Nodes that would be asked to change, and cannot.
    pub unfit: Vec<Unfit>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Unfit {
    pub node: String,
    pub pool: String,
    pub reason: Reason,
    pub message: String,
}

/// One node's change.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    pub node: String,
    pub pool: String,
    pub from: String,
    pub to: String,
    pub from_release: Option<String>,
    pub to_release: Option<String>,
    pub change: Cost,
    /// The handlers whose running sandboxes would go on with what they began with.
    #[serde(skip)]
    pub keeps: BTreeSet<String>,
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub omitted_handlers: Vec<OmittedHandler>,
    /// containerd's settings for every pod that a new snapshotter changes, unless the node has them so already.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub node_wide_settings: BTreeSet<&'static str>,
    /// Those that go back to what they were.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub restored_settings: BTreeSet<&'static str>,
}

impl Move {
    /// Equal for nodes that fare alike.
    pub fn kind(&self) -> impl Ord {
        (Reverse(self.change), &self.pool, &self.from, &self.to, &self.notes)
    }
}

impl Forecast {
    pub fn of(fleet: &Fleet, now: Timestamp) -> Self {
        let (mut forecast, classified, disabled) = (Self::default(), fleet.classified(now), Target::disabled());
        for (name, pool) in &fleet.pools {
            let rows = classified.rows().iter().filter(|row| *row.pool == **name);
            let (taken, own): (Vec<_>, Vec<_>) = rows.partition(|row| row.state == NodeState::Conflicted);
            let target = classified.target(name).transpose();
            if pool.metadata.deletion_timestamp.is_none() {
                let taken = some_of(&taken.iter().map(|row| &row.node).collect::<Vec<_>>(), 5);
                let warnings = [
                    target.err().map(|cause| format!("can roll nothing out: {}", cause.message)),
                    (classified.counts(name).selected == 0).then(|| "selects no node".to_owned()),
                    (!taken.is_empty()).then(|| format!("selects nodes that another pool has: {taken}")),
                ];
                forecast.warnings.extend(warnings.into_iter().flatten().map(|text| format!("Pool {name} {text}.")));
                let nowhere = target.ok().flatten().map(|target| runs_nowhere(fleet, &own, target)).unwrap_or_default();
                forecast
                    .warnings
                    .extend(nowhere.iter().map(|it| format!("Pool {name} has no node that can run {it}.")));
            }
            for row in own {
                let target = if row.state.is_leaving() { Some(&disabled) } else { target.ok().flatten() };
                let obstacle = || fleet.obstacle(fleet.nodes.get(&*row.node)?, &target?.extensions);
                match target.and_then(|target| move_of(fleet, row, pool, target)).map(|change| (change, obstacle())) {
                    Some((change, None)) => forecast.nodes.push(change),
                    Some((Move { node, pool, .. }, Some(Cause { reason, message }))) => {
                        forecast.unfit.push(Unfit { node, pool, reason, message });
                    }
                    None => forecast.unchanged += 1,
                }
            }
        }
        let is_used =
            |handler: &str| fleet.pools.values().any(|pool| fleet.has_handler(&pool.spec.extensions, handler));
        forecast.warnings.extend(fleet.unoffered(is_used));
        forecast.nodes.sort_by(|a, b| (a.kind(), &a.node).cmp(&(b.kind(), &b.node)));
        forecast.unfit.sort_by(|a, b| (&a.message, &a.node).cmp(&(&b.message, &b.node)));
        forecast
    }
}

/// The handlers that every node goes without. Nodes that can run none are listed as unfit.
fn runs_nowhere(fleet: &Fleet, rows: &[&sandbar_rules::Row], target: &Target) -> BTreeSet<String> {
    let nodes = rows.iter().filter(|row| !row.state.is_leaving()).filter_map(|row| fleet.nodes.get(&*row.node));
    let fit = nodes.filter(|node| fleet.obstacle(node, &target.extensions).is_none());
    let omitted = fit.map(|node| fleet.omitted(node, &target.extensions).into_iter().map(|it| it.name).collect());
    omitted.reduce(|all: BTreeSet<_>, own| &all & &own).unwrap_or_default()
}

fn node_wide_settings(target: &Target) -> BTreeSet<&'static str> {
    let used = handlers(&target.extensions).filter_map(|(extension, handler)| extension.snapshotter_of(handler));
    used.flat_map(Snapshotter::node_wide_settings).collect()
}

fn move_of(fleet: &Fleet, row: &sandbar_rules::Row, pool: &SandboxPool, target: &Target) -> Option<Move> {
    let (node, status) = (fleet.nodes.get(&*row.node)?, fleet.status(&row.node));
    let from = fleet.current_version(&row.node).unwrap_or(NO_VERSION);
    if from == target.config_version {
        return None;
    }
    let known = fleet.target(&row.node, from);
    let desired = fleet.report(&row.node).and_then(|report| report.spec.desired.as_ref()).map(Desired::target);
    let own_part = |whole: &Target| Target {
        extensions: without(&whole.extensions, &fleet.omitted(node, &whole.extensions)),
        ..whole.clone()
    };
    let present = known.as_ref().or(desired.as_ref().filter(|_| !target.is_enabled())).map(own_part);
    let (to_release, omitted_handlers) =
        (target.is_enabled().then(|| target.release()), fleet.omitted(node, &target.extensions));
    let (present, target) = (present.as_ref(), &own_part(target));
    let mut change = cost(present.unwrap_or(&Target::disabled()), target).max(Cost::LinkFlip);

    let mut notes = Vec::new();
    let mut note_if = |applies: bool, text: &str| notes.extend(applies.then(|| text.to_owned()));
    note_if(status.is_none(), "its agent has not reported");
    note_if(known.is_none(), "an estimate: its present version is no longer described");
    note_if(node.annotations().contains_key(HOLD_ANNOTATION), "held");
    note_if(pool.spec.rollout.paused && pool.metadata.deletion_timestamp.is_none(), "the pool is paused");
    note_if(row.state.is_leaving(), "leaves the pool");
    if let Some(next) = status.and_then(|it| it.next.as_ref()) {
        match (next.state, next.disruption) {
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
    let in_place = |it: &FrozenExtension| {
        it.install.archive.is_none()
            && present.is_some_and(|old| old.extensions.iter().any(|old| old.name == it.name && old != it))
    };
    let is_mixed = change != Cost::Reboot && target.extensions.iter().any(in_place);
    note_if(is_mixed, "replaces files in place, so running sandboxes cannot keep their version");
    let omitted: Vec<_> = omitted_handlers.iter().map(|it| &it.name).collect();
    note_if(!omitted.is_empty(), &format!("without {}", some_of(&omitted, 3)));
    let [before, after] = [present, Some(target)]
        .map(|it| it.filter(|_| !fleet.host(node).has_crio()).map(node_wide_settings).unwrap_or_default());
    note_if(before != after, "changes node-wide settings");
    Some(Move {
        node: node.name_any(),
        pool: pool.name_any(),
        from: from.to_owned(),
        to: target.config_version.clone(),
        from_release: fleet.release(&row.node, from),
        to_release,
        change,
        keeps: if change == Cost::Reboot { BTreeSet::new() } else { kept },
        notes,
        omitted_handlers,
        node_wide_settings: &after - &before,
        restored_settings: &before - &after,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::cluster::sample;

    fn fate_of_good(fleet: &Fleet) -> Option<Cost> {
        Forecast::of(fleet, sample::now()).nodes.into_iter().find(|it| it.node == "good").map(|it| it.change)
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
    fn a_sysext_upgrade_is_no_live_update() {
        let (mut fleet, sysext) =
            (sample::fleet(), |digest| from_value(json!({"sysext": {"sources": [{"digest": digest}]}})).unwrap());
        let installed = &mut fleet.reports.get_mut("good").unwrap().spec.desired.as_mut().unwrap().extensions[0];
        installed.install = sysext("sha256:aa");
        fleet.extensions.get_mut("gvisor").unwrap().spec.install = sysext("sha256:bb");
        let window = from_value(json!({"start": "02:00", "duration": "1h"})).unwrap();
        fleet.pools.get_mut("workers").unwrap().spec.rollout.windows.push(window);
        let good = Forecast::of(&fleet, sample::now()).nodes.into_iter().find(|it| it.node == "good").unwrap();
        assert_eq!(good.change, Cost::SysextRefresh);
        assert_eq!(
            good.notes,
            ["in a window", "replaces files in place, so running sandboxes cannot keep their version"]
        );
    }

    #[test]
    fn a_node_without_kvm_is_not_said_to_change() {
        let mut fleet = sample::fleet();
        fleet.extensions.get_mut("gvisor").unwrap().spec.runtime = sandbar_api::Runtime::Kata;
        assert_eq!(fate_of_good(&fleet), None);
        let unfit = Forecast::of(&fleet, sample::now()).unfit;
        assert_eq!(
            unfit.iter().map(|it| (it.node.as_str(), &it.reason)).collect::<Vec<_>>(),
            [("good", &Reason::DeviceMissing)]
        );
    }

    #[test]
    fn only_a_node_that_runs_a_handler_pays_for_its_snapshotter_and_gets_its_settings_back() {
        let mut fleet = sample::mixed();
        let plain = fleet.extensions.clone();
        let spec = &mut fleet.extensions.get_mut("gvisor").unwrap().spec;
        spec.snapshotters = from_value(json!([{"name": "erofs", "type": "Erofs"}])).unwrap();
        (spec.handlers[1].snapshotter, spec.handlers[1].requires) =
            (Some("erofs".to_owned()), from_value(json!({"devices": ["/dev/kvm"]})).unwrap());
        let with_erofs = Target::new(vec![spec.freeze("gvisor").unwrap()]);
        fleet.reports.get_mut("gpu-node").unwrap().status.as_mut().unwrap().host.as_mut().unwrap().kvm = true;
        let Forecast { nodes, warnings, .. } = Forecast::of(&fleet, sample::now());
        let brief = |it: &Move| (it.change, it.notes.join("; "), it.node_wide_settings.len());
        assert_eq!(brief(&nodes[0]), (Cost::RuntimeRestart, "without tdx; changes node-wide settings".to_owned(), 3));
        assert_eq!(brief(&nodes[1]), (Cost::LinkFlip, "without gpu, tdx".to_owned(), 0));
        assert_eq!(warnings[0], "Pool workers has no node that can run tdx.");
        assert!(warnings[1].contains("example.com/slots"), "{warnings:?}");

        let report = fleet.reports.get_mut("gpu-node").unwrap();
        let desired = report.spec.desired.as_mut().unwrap();
        (desired.config_version, desired.extensions) = (with_erofs.config_version.clone(), with_erofs.extensions);
        report.status.as_mut().unwrap().config_version.as_mut().unwrap().current = Some(with_erofs.config_version);
        let back = Forecast::of(&Fleet { extensions: plain, ..fleet }, sample::now()).nodes.remove(0);
        assert_eq!((back.node_wide_settings.len(), back.restored_settings), (0, nodes[0].node_wide_settings.clone()));
    }

    #[test]
    fn a_pool_that_is_not_usable_changes_only_the_nodes_that_leave() {
        let forecast = Forecast::of(&Fleet { classes: Some([].into()), ..sample::fleet() }, sample::now());
        assert_eq!(forecast.nodes.iter().map(|it| &it.node).collect::<Vec<_>>(), ["leaving"]);
        assert!(forecast.warnings[0].contains("no RuntimeClass has the handler"), "{forecast:?}");
    }

    #[test]
    fn a_node_stays_with_its_pool_and_a_transfer_changes_nothing() {
        let mut fleet = sample::fleet();
        let mut rival = fleet.pools["workers"].clone();
        (rival.metadata.name, rival.metadata.creation_timestamp) = (Some("rival".to_owned()), None);
        fleet.pools.insert("rival".to_owned(), rival);
        assert!(Forecast::of(&fleet, sample::now()).warnings[0].starts_with("Pool rival selects nodes that another"));
        fleet.pools.get_mut("workers").unwrap().spec.node_selector =
            from_value(json!({"matchLabels": {"a": "b"}})).unwrap();
        assert_eq!(fate_of_good(&fleet), None);
    }
}
