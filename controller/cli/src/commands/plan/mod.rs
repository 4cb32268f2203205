//! `plan`.

mod dry_run;
mod forecast;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use sandbar_api::text::some_of;
use sandbar_rules::Cost;
use serde::Serialize;

use crate::cluster::{Cluster, Fleet, Sandbox, if_allowed, transition};
use crate::output::{Output, Page, Tone, counted, plain};
use crate::parse::manifest;
pub use dry_run::is_relevant;
use dry_run::{Action, Edit};
use forecast::{Forecast, Move, Unfit};

/// Of nodes that fare alike, more than this many are only counted.
const SHOWN_OF_A_KIND: usize = 10;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A file or a directory with the objects to apply; - for standard input. May be repeated
    #[arg(short, long, value_name = "FILE", required = true)]
    filename: Vec<PathBuf>,
    /// List every node that changes, also in a large pool
    #[arg(short = 'A', long)]
    all: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    objects: Vec<Edit>,
    #[serde(flatten)]
    forecast: Forecast,
    /// Running sandboxes that would stay on their present version. Nothing for a user who may not list pods.
    sandboxes_left_behind: Option<usize>,
}

pub async fn run(cluster: &Cluster, args: &Args, output: Output) -> Result<()> {
    let documents = manifest::read(&args.filename)?;
    let mut fleet = Fleet::read(cluster).await?;
    let objects = dry_run::apply(cluster, &documents, &mut fleet).await?;
    let forecast = Forecast::of(&fleet, Timestamp::now());
    let kept: BTreeMap<_, _> = forecast.nodes.iter().map(|it| (&it.node, it)).collect();
    let stays = |sandbox: &&Sandbox| {
        let change = kept.get(&sandbox.node).filter(|it| sandbox.config_version.as_ref() != Some(&it.to));
        change.is_some_and(|it| sandbox.handler.as_ref().is_some_and(|handler| it.keeps.contains(handler)))
    };
    let sandboxes = if kept.is_empty() { Some(Vec::new()) } else { if_allowed(fleet.sandboxes(cluster, None).await)? };
    let sandboxes_left_behind = sandboxes.map(|all| all.iter().filter(stays).count());
    output.show(&Report { objects, forecast, sandboxes_left_behind }, |report| report.page(args.all))
}

impl Report {
    fn page(&self, all: bool) -> Page {
        let mut page = Page::default();
        let object = |edit: &Edit| {
            let action = match edit.action {
                Action::Create => "create",
                Action::Change => "change",
                Action::Unchanged | Action::Ignored => "unchanged",
            };
            vec![plain(format!("{} {}", edit.kind, edit.name)), plain(action), plain(some_of(&edit.fields, 4))]
        };
        page.table(0, &[], self.objects.iter().filter(|edit| edit.action != Action::Ignored).map(object).collect());
        page.gap();
        let Forecast { nodes, unchanged, unfit, warnings } = &self.forecast;
        let mut rows = Vec::new();
        for kind in nodes.chunk_by(|a, b| a.kind() == b.kind()) {
            let shown = if all { kind.len() } else { kind.len().min(SHOWN_OF_A_KIND) };
            for Move { node, pool, from, to, from_release, to_release, change, notes, .. } in &kind[..shown] {
                let (words, tone) = describe(*change);
                let versions = plain(transition((from, from_release.as_deref()), (to, to_release.as_deref())));
                rows.push(vec![plain(node), plain(pool), versions, tone.of(words), plain(notes.join("; "))]);
            }
            if shown < kind.len() {
                rows.push(vec![Tone::Faint.of(format!("+{} alike", kind.len() - shown))]);
            }
        }
        page.table(0, &["NODE", "POOL", "RELEASE", "BY", "NOTE"], rows);
        let alike = |same: &[Unfit]| {
            let names: Vec<_> = same.iter().map(|it| &it.node).collect();
            format!(
                "{}: {}: {}",
                some_of(&names, if all { usize::MAX } else { SHOWN_OF_A_KIND }),
                same[0].reason,
                same[0].message
            )
        };
        page.section(
            "These nodes cannot take it, and would stay as they are:",
            unfit.chunk_by(|a, b| a.message == b.message).map(alike),
        );
        page.section(
            "These settings of containerd would change for every pod, where a node does not have them already:",
            tally(nodes.iter().flat_map(|it| &it.node_wide_settings)),
        );
        page.section(
            "These would go back to what they were:",
            tally(nodes.iter().flat_map(|it| &it.restored_settings)),
        );
        page.section("Warnings:", warnings);
        page.gap();
        let by_cost = nodes.chunk_by(|a, b| a.change == b.change);
        let costs: Vec<_> = by_cost.map(|same| format!("{} by {}", same.len(), describe(same[0].change).0)).collect();
        let changing = match nodes.len() {
            0 => "No node would change.".to_owned(),
            count => format!("{} would change: {}.", counted(count, "node"), costs.join(", ")),
        };
        if let Some(count @ 1..) = self.sandboxes_left_behind {
            let pods = counted(count, "running sandboxed pod");
            page.text(format!(
                "{pods} would stay behind until replaced; `kubectl sandbar pods -A --outdated` will list which."
            ));
        }
        page.text(format!("{changing} Unchanged: {}. Nothing was applied.", unchanged + unfit.len()));
        page
    }
}

fn tally<'a>(settings: impl Iterator<Item = &'a &'static str>) -> Vec<String> {
    let mut counts = BTreeMap::new();
    for setting in settings {
        *counts.entry(setting).or_default() += 1;
    }
    counts.into_iter().map(|(setting, nodes)| format!("{setting}, on {}", counted(nodes, "node"))).collect()
}

fn describe(cost: Cost) -> (&'static str, Tone) {
    match cost {
        Cost::Nothing => ("adoption", Tone::Good),
        Cost::LinkFlip => ("live update", Tone::Good),
        Cost::SysextRefresh => ("sysext refresh", Tone::Wary),
        Cost::RuntimeRestart => ("runtime restart", Tone::Wary),
        Cost::Reboot => ("reboot", Tone::Bad),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::sample;

    #[test]
    fn an_upgrade_in_the_middle_of_a_rollout() {
        let mut fleet = sample::fleet();
        (0..12).for_each(|number| sample::add_enabled(&mut fleet, &format!("a{number:02}")));
        fleet.extensions.get_mut("gvisor").unwrap().spec.handlers[0].config = Some("a = 1".to_owned());
        let (kind, fields) = ("SandboxExtension".to_owned(), vec!["spec.handlers[0].config".to_owned()]);
        let objects = vec![Edit { kind, name: "gvisor".to_owned(), action: Action::Change, fields }];
        let report = Report { objects, forecast: Forecast::of(&fleet, sample::now()), sandboxes_left_behind: Some(3) };
        insta::assert_snapshot!(report.page(false).render(false));
    }
}
