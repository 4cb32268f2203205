//! `history` and `undo`.

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::ControllerRevision;
use kube::ResourceExt;
use sandbar_api::{Outcome, Revision, SandboxExtension, SandboxPool};
use serde_json::{Map, Value, json};

use super::{edit, lookup};
use crate::cluster::{Among, Cluster, typed};
use crate::output::{Output, Page, Tone, age, plain, remark};
use crate::parse::args;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The pool
    #[arg(value_name = "POOL", value_parser = args::pool)]
    pool: String,
}

#[derive(Debug, clap::Args)]
pub struct Undo {
    /// The pool
    #[arg(value_name = "POOL", value_parser = args::pool)]
    pool: String,
    /// The revision, as history shows it [default: the last one that was completed]
    #[arg(long, alias = "to-revision", value_name = "REVISION")]
    to: Option<i64>,
}

pub async fn show(cluster: &Cluster, args: &Args, output: Output) -> Result<()> {
    let pool: SandboxPool = typed(&lookup::get::<SandboxPool>(cluster, "pool", &args.pool).await?)?;
    let history = pool.status.map(|status| status.history).unwrap_or_default();
    if history.is_empty() {
        remark(&format!("The controller has recorded no version of pool {} yet.", args.pool));
    }
    output.show(&history, |history| page(history, Timestamp::now()))
}

fn page(history: &[Revision], now: Timestamp) -> Page {
    let row = |it: &Revision| {
        let outcome = match it.outcome {
            Outcome::RollingOut => Tone::Busy.of("rolling out"),
            Outcome::Completed => Tone::Good.of("completed"),
            Outcome::Failed => Tone::Bad.of("failed"),
            Outcome::Superseded => plain("superseded"),
        };
        let digests: Vec<_> = it.digests.iter().map(|digest| digest.get(..19).unwrap_or(digest)).collect();
        vec![
            plain(it.revision.to_string()),
            plain(&it.release),
            plain(&it.config_version),
            outcome,
            plain(format!("{:.0} ({})", it.at.0, age(it.at.0, now))),
            plain(digests.join(",")),
            plain(it.change_cause.as_deref().or(it.author.as_deref()).unwrap_or("-")),
        ]
    };
    let mut page = Page::default();
    page.table(
        0,
        &["REVISION", "RELEASE", "HASH", "OUTCOME", "SINCE", "DIGESTS", "BY"],
        history.iter().map(row).collect(),
    );
    page
}

/// `history` is newest first.
fn choose(history: &[Revision], asked: Option<i64>) -> Result<&Revision> {
    if let Some(number) = asked {
        return history.iter().find(|it| it.revision == number).with_context(|| format!("it has no revision {number}"));
    }
    let now = history.first().map(|latest| &latest.config_version);
    let others = || history.iter().filter(|it| Some(&it.config_version) != now);
    let sound = others().find(|it| it.outcome == Outcome::Completed);
    sound
        .or_else(|| others().find(|it| it.outcome != Outcome::Failed))
        .context("it has no earlier version that did not fail")
}

pub async fn undo(cluster: &Cluster, args: &Undo, output: Output) -> Result<()> {
    let name = &args.pool;
    // Pools show an extension's edit before the extension does, so extensions must be read first.
    let extensions = cluster.all::<SandboxExtension>().await?;
    let live = lookup::get::<SandboxPool>(cluster, "pool", name).await?;
    let pool: SandboxPool = typed(&live)?;
    let is_seen = |it: &SandboxExtension| it.status.as_ref().map(|it| it.observed_generation) == it.metadata.generation;
    let is_current = pool.status.as_ref().map(|it| it.observed_generation) == pool.metadata.generation
        && extensions.iter().filter(|it| pool.spec.extensions.contains(&it.name_any())).all(is_seen);
    if args.to.is_none() && !is_current {
        bail!("the history of pool {name} does not have its latest edit yet; try again, or give --to");
    }
    let history = pool.status.map(|status| status.history).unwrap_or_default();
    let chosen =
        choose(&history, args.to).with_context(|| format!("cannot undo; see `kubectl sandbar history {name}`"))?;
    let specs = snapshot(cluster, chosen).await?;

    let command = format!("undo {name} --to {}", chosen.revision);
    let pools = cluster.all::<SandboxPool>().await?;
    for (extension, spec) in &specs {
        match cluster.find_json::<SandboxExtension>(extension).await? {
            Some(stored) if stored["spec"] == *spec => continue,
            Some(stored) => edit::set_spec::<SandboxExtension>(cluster, &stored, spec.clone(), &command).await?,
            None => cluster.create::<SandboxExtension>(json!({"metadata": {"name": extension}, "spec": spec})).await?,
        }
        for other in pools.iter().filter(|it| it.name_any() != *name && it.spec.extensions.contains(extension)) {
            remark(&format!(
                "warning: pool {} has the extension {extension} too, and goes back with it",
                other.name_any()
            ));
        }
    }
    if specs.len() != pool.spec.extensions.len() || !pool.spec.extensions.iter().all(|it| specs.contains_key(it)) {
        let mut spec = live["spec"].clone();
        spec["extensions"] = specs.keys().cloned().collect();
        edit::set_spec::<SandboxPool>(cluster, &live, spec, &command).await?;
    }
    output.show(chosen, |chosen| {
        let mut page = Page::default();
        page.text(format!("pool/{name} goes back to {} (revision {})", chosen.release, chosen.revision));
        if pool.spec.rollout.paused {
            page.text(format!("It is paused. To go on: kubectl sandbar resume {name}"));
        }
        page
    })
}

/// The extensions' specs by name, with any fields that this plugin does not know.
async fn snapshot(cluster: &Cluster, revision: &Revision) -> Result<Map<String, Value>> {
    let (namespace, name) = (
        cluster.namespace().await,
        args::name(revision.controller_revision.as_deref().unwrap_or_default()).unwrap_or_default(),
    );
    let among = Among { namespace: Some(&namespace), fields: &format!("metadata.name={name}"), ..Among::default() };
    let Some(stored) = cluster.list_json::<ControllerRevision>(among).await?.pop() else {
        bail!("revision {} is not kept: the namespace {namespace} has no ControllerRevision {name}", revision.revision);
    };
    let specs = stored["data"]["extensions"].as_object().cloned();
    specs.with_context(|| {
        format!("ControllerRevision {name} holds no extensions; use the plugin of the cluster's version")
    })
}

#[cfg(test)]
mod tests {
    use serde_json::from_value;

    use super::*;

    #[test]
    fn undo_skips_what_failed_and_what_is_there_already() {
        let chosen = |entries: &[(&str, &str)]| {
            let entry = |((version, outcome), number): (&(&str, &str), i64)| {
                let at = "2026-01-01T00:00:00Z";
                let fields =
                    json!({"revision": number, "configVersion": version, "release": "", "at": at, "outcome": outcome});
                from_value(fields).unwrap()
            };
            let history: Vec<Revision> = entries.iter().zip((0..10).rev()).map(entry).collect();
            choose(&history, None).ok().map(|it| it.config_version.clone())
        };
        assert_eq!(chosen(&[("d", "Failed"), ("c", "Failed"), ("b", "Superseded"), ("a", "Completed")]).unwrap(), "a");
        assert_eq!(chosen(&[("a", "RollingOut"), ("b", "Superseded"), ("a", "Completed")]).unwrap(), "b");
        assert_eq!([chosen(&[("a", "Completed"), ("b", "Failed")]), chosen(&[])], [None, None]);
    }
}
