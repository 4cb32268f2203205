//! `wait`. `Ready=True` may be an answer to an older spec, an older extension or other nodes, so each is checked.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail};
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube::core::Selector;
use sandbar_api::conditions::{self, Condition, DEGRADED, READY, SANDBOXES_CURRENT, STALLED};
use sandbar_api::{NO_VERSION, NextState, Reason, SandboxExtension, SandboxNode, SandboxPool};
use serde::Serialize;
use tokio::time::{Instant, sleep, timeout};

use super::status::counts;
use crate::cluster::{Among, Cluster, Failure, Omission, if_allowed};
use crate::output::{Output, Page, one_line, remark};
use crate::parse::{args, names};

const POLL: Duration = Duration::from_millis(500);
/// A retry changes no generation, so a stall that was just retried shows for a moment longer.
const STALL_GRACE: Duration = Duration::from_secs(5);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The pools [default: all]
    #[arg(value_name = "POOL", value_parser = args::pool)]
    pools: Vec<String>,
    /// What to wait for
    #[arg(long = "for", value_name = "GOAL", default_value = "ready")]
    goal: Goal,
    /// When to give up; 0 looks once
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = args::duration)]
    timeout: Duration,
    /// Give up as soon as a pool stays Stalled, or without an eligible node
    #[arg(long)]
    fail_fast: bool,
}

impl Args {
    pub fn deletion(pool: String, timeout: Duration) -> Self {
        Self { pools: vec![pool], goal: Goal::Delete, timeout, fail_fast: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Goal {
    /// Every node has what the pool asks for
    #[value(alias = "condition=Ready")]
    Ready,
    /// Every node has it, and no running sandbox began on anything older
    #[value(alias = "condition=SandboxesCurrent")]
    SandboxesCurrent,
    /// The pool is gone, so its nodes are disabled
    Delete,
}

/// Where one pool stands.
#[derive(Debug, PartialEq, Serialize)]
struct Progress {
    pool: String,
    #[serde(skip)]
    stage: Stage,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Done,
    Underway,
    Stalled,
}

pub async fn run(cluster: &Cluster, args: &Args, output: Output) -> Result<()> {
    let start = Instant::now();
    let mut known: Option<Vec<Progress>> = None;
    let (mut said, mut last_unstalled) = (Vec::new(), start);
    loop {
        let left = args.timeout.saturating_sub(start.elapsed());
        let limit = if known.is_none() && args.timeout.is_zero() { Duration::MAX } else { left };
        let lines = match timeout(limit, look(cluster, args, known.is_none())).await {
            Ok(Ok(all)) if all.iter().all(|it| it.stage == Stage::Done) => {
                return output.show(&all, |all| page(all));
            }
            Ok(Ok(all)) => known.insert(all).iter().map(Progress::line).collect(),
            Ok(Err(error)) if Failure::may_pass(&error) => vec![format!("{error:#}")],
            Ok(Err(error)) => return Err(error),
            Err(_) => said.clone(),
        };
        lines.iter().filter(|line| !said.contains(line)).for_each(|line| remark(line));
        said = lines;

        match known.iter().flatten().find(|it| it.stage == Stage::Stalled) {
            Some(Progress { pool, .. }) if args.fail_fast && last_unstalled.elapsed() > STALL_GRACE => {
                bail!("pool {pool} cannot go on by itself; `kubectl sandbar status {pool}` names the nodes")
            }
            Some(_) => {}
            None => last_unstalled = Instant::now(),
        }
        if start.elapsed() >= args.timeout {
            let limit = kube::core::Duration::from(args.timeout);
            bail!("timed out after {limit}; `kubectl sandbar status` shows what is left");
        }
        sleep(POLL).await;
    }
}

async fn look(cluster: &Cluster, args: &Args, is_first: bool) -> Result<Vec<Progress>> {
    // Pools show an extension's edit before the extension does, so extensions must be read first.
    let extensions = cluster.all::<SandboxExtension>().await?;
    let pools = cluster.all::<SandboxPool>().await?;
    let all: Vec<_> = pools.iter().map(ResourceExt::name_any).collect();
    if args.goal != Goal::Delete && all.is_empty() && args.pools.is_empty() {
        bail!("the cluster has no pool to wait for");
    }
    let mut progress = Vec::new();
    for name in if args.pools.is_empty() { &all } else { &args.pools } {
        let (stage, message) = match (pools.iter().find(|pool| pool.name_any() == *name), args.goal) {
            (None, Goal::Delete) => (Stage::Done, "gone".to_owned()),
            (None, _) if is_first => return Err(names::unknown("pool", name, &all)),
            (None, _) => bail!("pool {name} was deleted"),
            (Some(pool), Goal::Delete) => judge_deletion(pool),
            (Some(pool), goal) => match judge(pool, &extensions, goal) {
                (Stage::Done, message) => confirm(cluster, pool, message).await?,
                judgement => judgement,
            },
        };
        progress.push(Progress { pool: name.clone(), stage, message });
    }
    Ok(progress)
}

/// A condition, if it answers the pool's present spec.
fn current<'a>(pool: &'a SandboxPool, type_: &str) -> Option<&'a Condition> {
    let status = pool.status.as_ref().filter(|status| Some(status.observed_generation) == pool.metadata.generation)?;
    conditions::find(&status.conditions, type_).filter(|it| it.observed_generation == pool.metadata.generation)
}

fn stall(pool: &SandboxPool) -> Option<(Stage, String)> {
    let holding = |type_| current(pool, type_).filter(|it| it.status == "True");
    let cause = holding(STALLED).or_else(|| holding(DEGRADED).filter(|it| it.reason == Reason::AllNodesIneligible))?;
    Some((Stage::Stalled, format!("{}: {}", cause.type_, cause.message)))
}

/// Adds what the worst node waits for, unless the message says so already.
fn with_worst_node(pool: &SandboxPool, message: String) -> String {
    match pool.status.as_ref().and_then(|status| status.attention.first()) {
        Some(worst) if !message.contains(&worst.message) => format!("{message}; {}: {}", worst.node, worst.message),
        _ => message,
    }
}

fn judge(pool: &SandboxPool, extensions: &[SandboxExtension], goal: Goal) -> (Stage, String) {
    let underway = |message: String| (Stage::Underway, message);
    if pool.metadata.deletion_timestamp.is_some() {
        return underway("being deleted".to_owned());
    }
    let (Some(status), Some(ready)) = (&pool.status, current(pool, READY)) else {
        return underway("the controller has not yet seen its latest spec".to_owned());
    };
    for name in &pool.spec.extensions {
        let Some(extension) = extensions.iter().find(|extension| extension.name_any() == *name) else {
            return underway(format!("there is no SandboxExtension {name}"));
        };
        if extension.status.as_ref().map(|status| status.observed_generation) != extension.metadata.generation {
            return underway(format!("the controller has not yet seen the latest spec of the extension {name}"));
        }
    }
    let sandboxes = current(pool, SANDBOXES_CURRENT);
    match (goal, stall(pool)) {
        (Goal::Ready, _) if ready.status == "True" => (Stage::Done, format!("Ready ({})", counts(&status.nodes))),
        (Goal::SandboxesCurrent, _) if sandboxes.is_some_and(|it| it.status == "True") => {
            (Stage::Done, "no sandbox runs an older version".to_owned())
        }
        (_, Some(stall)) => stall,
        _ if ready.status != "True" => underway(with_worst_node(pool, format!("{}: {}", ready.reason, ready.message))),
        _ => underway(
            sandboxes.map_or("the controller is too old to count outdated sandboxes", |it| &it.message).to_owned(),
        ),
    }
}

fn judge_deletion(pool: &SandboxPool) -> (Stage, String) {
    if pool.metadata.deletion_timestamp.is_none() {
        return (Stage::Underway, "nobody has deleted it".to_owned());
    }
    let counts = counts(&pool.status.as_ref().map(|status| status.nodes).unwrap_or_default());
    stall(pool).unwrap_or((Stage::Underway, with_worst_node(pool, format!("being deleted; {counts}"))))
}

/// Labelling a node changes no generation. Whoever may not read nodes has to take the pool's word.
async fn confirm(cluster: &Cluster, pool: &SandboxPool, message: String) -> Result<(Stage, String)> {
    let labels = &Selector::try_from(pool.spec.node_selector.clone())?.to_string();
    let read = futures::try_join!(cluster.list::<Node>(Among { labels, ..Among::default() }), cluster.all());
    let Some((nodes, reports)): Option<(Vec<Node>, Vec<SandboxNode>)> = if_allowed(read)? else {
        return Ok((Stage::Done, message));
    };
    let selected = nodes.iter().map(Node::name_any).collect();
    if !counts_hold(pool, &selected, &reports) {
        return Ok((Stage::Underway, "the controller has not yet seen a change of its nodes".to_owned()));
    }
    Ok((Stage::Done, [vec![message], runs_nowhere(&selected, &reports)].concat().join("; ")))
}

/// A pool is Ready without such a handler, and whoever waited is about to use it.
fn runs_nowhere(selected: &BTreeSet<String>, reports: &[SandboxNode]) -> Vec<String> {
    let own = reports.iter().filter_map(|it| Some((it.metadata.name.as_deref()?, it.status.as_ref()?)));
    let omitted = own.filter(|(name, _)| selected.contains(*name)).map(|(name, status)| {
        let is_eligible = status.next.as_ref().is_none_or(|next| next.state != NextState::Ineligible);
        (name, is_eligible.then_some(&*status.omitted_handlers))
    });
    Omission::among(omitted).iter().filter(|it| it.everywhere).map(Omission::describe).collect()
}

/// Counting the enabled nodes too catches one node that joins as another leaves.
fn counts_hold(pool: &SandboxPool, selected: &BTreeSet<String>, reports: &[SandboxNode]) -> bool {
    let Some(status) = &pool.status else { return false };
    let wanted = status.config_version.as_deref().unwrap_or(NO_VERSION);
    let has_it = |node: &&SandboxNode| {
        let current = node.status.as_ref().and_then(|status| status.config_version.as_ref()?.current.as_deref());
        selected.contains(&node.name_any()) && current.unwrap_or(NO_VERSION) == wanted
    };
    usize::try_from(status.nodes.selected) == Ok(selected.len())
        && usize::try_from(status.nodes.enabled).is_ok_and(|enabled| reports.iter().filter(has_it).count() >= enabled)
}

impl Progress {
    fn line(&self) -> String {
        format!("pool/{}: {}", self.pool, one_line(&self.message))
    }
}

fn page(all: &[Progress]) -> Page {
    let mut page = Page::default();
    for progress in all {
        page.text(progress.line());
    }
    page
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    /// The generations of the spec, the status and the condition.
    fn pool([spec, status, condition]: [i64; 3], type_: &str) -> SandboxPool {
        let condition = json!({
            "type": type_, "status": "True", "reason": "R", "message": "", "observedGeneration": condition,
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        });
        let mut not_ready = condition.clone();
        (not_ready["type"], not_ready["status"]) = (READY.into(), "False".into());
        let pool = json!({
            "metadata": {"name": "p", "generation": spec}, "spec": {"nodeSelector": {}, "extensions": ["e"]},
            "status": {
                "observedGeneration": status, "configVersion": "v1", "nodes": {"selected": 1, "enabled": 1},
                "conditions": [condition, not_ready],
            },
        });
        from_value(pool).unwrap()
    }

    fn extension(spec: i64, status: i64) -> Vec<SandboxExtension> {
        let extension = json!({
            "metadata": {"name": "e", "generation": spec}, "status": {"observedGeneration": status},
            "spec": {"runtime": "GVisor", "install": {}, "handlers": []},
        });
        vec![from_value(extension).unwrap()]
    }

    #[test]
    fn nothing_stale_ends_the_wait() {
        for (type_, fresh) in [(READY, Stage::Done), (STALLED, Stage::Stalled)] {
            assert_eq!(judge(&pool([2, 2, 2], type_), &extension(5, 5), Goal::Ready).0, fresh);
            for (generations, extensions) in [
                ([2, 1, 1], extension(5, 5)),
                ([2, 2, 1], extension(5, 5)),
                ([1, -1, 1], extension(5, 5)),
                ([2, 2, 2], extension(5, 4)),
                ([2, 2, 2], extension(1, -1)),
                ([2, 2, 2], Vec::new()),
            ] {
                assert_eq!(judge(&pool(generations, type_), &extensions, Goal::Ready).0, Stage::Underway);
            }
        }
    }

    #[test]
    fn a_pool_with_no_eligible_node_needs_a_person_and_any_other_names_its_worst_node() {
        let mut pool = pool([1, 1, 1], DEGRADED);
        let worst = json!({"node": "n1", "state": "Enabling", "reason": "Draining", "message": "a/b is held"});
        pool.status.as_mut().unwrap().attention = vec![from_value(worst).unwrap()];
        assert_eq!(judge(&pool, &extension(1, 1), Goal::Ready), (Stage::Underway, "R: ; n1: a/b is held".to_owned()));
        pool.status.as_mut().unwrap().conditions[0].reason = Reason::AllNodesIneligible.to_string();
        assert_eq!(judge(&pool, &extension(1, 1), Goal::Ready).0, Stage::Stalled);
    }

    #[test]
    fn a_pool_that_has_not_seen_its_nodes_change_is_not_believed() {
        let report = |name: &str, current: &str| {
            let status = json!({"configVersion": {"current": current}});
            from_value(json!({"metadata": {"name": name}, "spec": {"nodeUID": ""}, "status": status})).unwrap()
        };
        let holds = |selected: &[&str]| {
            let selected = selected.iter().map(ToString::to_string).collect();
            counts_hold(&pool([1, 1, 1], READY), &selected, &[report("old", "v1"), report("new", "none")])
        };
        assert_eq!([holds(&["old"]), holds(&["old", "new"]), holds(&["new"]), holds(&[])], [true, false, false, false]);
    }
}
