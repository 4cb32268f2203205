//! `verify`. It has agents probe and check their handlers again, and waits for what they find.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use sandbar_api::conditions::{self, AVAILABLE, DEGRADED, PROGRESSING};
use sandbar_api::keys::VERIFY_ANNOTATION;
use sandbar_api::{NO_VERSION, Reason, SandboxPool};
use sandbar_rules::{NodeState, annotation_token};
use serde::Serialize;
use serde_json::json;
use tokio::time::Instant;

use super::lookup;
use crate::cluster::{Cluster, Fleet, Mirror, Row};
use crate::output::{Output, Page, Tone, counted, plain, remark};
use crate::parse::args::{self, Noun};

const LOOK_EVERY: Duration = Duration::from_millis(250);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A node or a pool. Write node/NAME or pool/NAME where both have that name
    #[arg(value_name = "NODE|POOL", value_parser = args::reference)]
    target: (Option<Noun>, String),
    /// When to give up
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = args::duration)]
    timeout: Duration,
}

#[derive(Debug, Serialize)]
struct Answer {
    node: String,
    result: Proof,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
enum Proof {
    Failed,
    NoAnswer,
    Passed,
    /// It is ineligible or held, and has nothing installed.
    Skipped,
}

pub async fn run(cluster: &Cluster, args: &Args, output: Output) -> Result<()> {
    cluster.require_sandbar().await?;
    let (name, start) = (&args.target.1, Instant::now());
    let noun = lookup::resolve(cluster, args.target.0, name).await?;
    let asked = |fleet: &Fleet| {
        let is_asked = |row: &Row| match noun {
            Noun::Pool => row.pool == *name && !row.state.is_leaving(),
            Noun::Node => row.node == *name,
        };
        let mut rows = fleet.rows(Timestamp::now());
        rows.retain(|row| row.state != NodeState::Conflicted && is_asked(row));
        rows
    };
    let fleet = Fleet::read(cluster).await?;
    if !asked(&fleet).iter().any(has_handlers) {
        bail!("there is nothing to verify; `kubectl sandbar why {}/{name}` says why", noun.as_str());
    }
    let request = Timestamp::now().to_string();
    let patch = json!({"metadata": {"annotations": {VERIFY_ANNOTATION: request}}});
    let before = requested(&fleet, noun, name);
    match noun {
        Noun::Pool => cluster.merge::<SandboxPool>(name, &patch).await?,
        Noun::Node => cluster.merge::<Node>(name, &patch).await?,
    }
    remark(&format!(
        "Asked {} to run a sandbox in each handler, and the pool's checks.",
        counted(asked(&fleet).len(), "node")
    ));

    let (mut mirror, mut answers) = (Mirror::start(cluster, fleet), BTreeMap::new());
    loop {
        mirror.follow_for(LOOK_EVERY).await;
        let (is_late, is_heard) = (start.elapsed() >= args.timeout, requested(&mirror.fleet, noun, name) != before);
        let rows = asked(&mirror.fleet);
        for row in &rows {
            let late = || (Proof::NoAnswer, format!("none within {}", kube::core::Duration::from(args.timeout)));
            if let Some((result, message)) =
                answer(&mirror.fleet, row).filter(|_| is_heard).or_else(|| is_late.then(late))
            {
                answers.entry(row.node.clone()).or_insert(Answer { node: row.node.clone(), result, message });
            }
        }
        if rows.iter().all(|row| answers.contains_key(&row.node)) {
            break;
        }
    }
    let mut answers: Vec<_> = answers.into_values().collect();
    answers.sort_by_key(|answer| answer.result);
    // A closed pipe must not turn a failure into success.
    let shown = output.show(&answers, |answers| page(answers));
    match answers.first() {
        Some(worst) if worst.result == Proof::Passed => shown,
        Some(worst) => bail!("not every node passed; see `kubectl sandbar why {}`", worst.node),
        None => bail!("{name} lost its nodes before any answered"),
    }
}

fn has_handlers(row: &Row) -> bool {
    row.current_version.as_ref().is_some_and(|version| version != NO_VERSION)
}

fn requested(fleet: &Fleet, noun: Noun, name: &str) -> Option<String> {
    let annotations = match noun {
        Noun::Pool => fleet.pools.get(name)?.annotations(),
        Noun::Node => fleet.nodes.get(name)?.annotations(),
    };
    annotations.get(VERIFY_ANNOTATION).cloned()
}

/// Nothing while the agent may yet answer. An answer to a later request is as good.
fn answer(fleet: &Fleet, row: &Row) -> Option<(Proof, String)> {
    if matches!(row.reason, Some(Reason::AgentNotRunning | Reason::NodeNotReady)) || row.state == NodeState::Unknown {
        return Some((Proof::NoAnswer, row.detail()));
    }
    match row.state {
        _ if has_handlers(row) => {}
        NodeState::Ineligible | NodeState::Held => return Some((Proof::Skipped, row.detail())),
        NodeState::Enabling => return None,
        _ => return Some((Proof::NoAnswer, format!("nothing is installed yet; {}", row.detail()))),
    }
    let (of_pool, of_node) = (requested(fleet, Noun::Pool, &row.pool), requested(fleet, Noun::Node, &row.node));
    let token = annotation_token(of_pool.as_deref(), of_node.as_deref());
    let status = fleet.status(&row.node).filter(|status| token.is_some() && status.verified_request == token)?;
    let said = |type_, value| conditions::find(&status.conditions, type_).filter(|it| it.status == value);
    let pending =
        said(PROGRESSING, "True").filter(|it| it.reason == Reason::ProbePending || it.reason == Reason::NodeFull);
    let (verdict, cause) = match (said(DEGRADED, "True"), pending, said(AVAILABLE, "False")) {
        (None, Some(cause), _) => (Proof::NoAnswer, cause),
        (Some(cause), ..) | (.., Some(cause)) => (Proof::Failed, cause),
        _ if status.unproven => return Some((Proof::NoAnswer, row.detail())),
        _ => return Some((Proof::Passed, row.current_release.clone().unwrap_or_default())),
    };
    Some((verdict, format!("{}: {}", cause.reason, cause.message)))
}

fn page(answers: &[Answer]) -> Page {
    let row = |it: &Answer| {
        let result = match it.result {
            Proof::Failed => Tone::Bad.of("failed"),
            Proof::NoAnswer => Tone::Wary.of("no answer"),
            Proof::Passed => Tone::Good.of("passed"),
            Proof::Skipped => Tone::Faint.of("skipped"),
        };
        vec![plain(&it.node), result, plain(&it.message)]
    };
    let mut page = Page::default();
    page.table(0, &["NODE", "RESULT", "DETAIL"], answers.iter().map(row).collect());
    page
}
