//! `plan`.

mod dry_run;
mod forecast;

use std::path::PathBuf;

use anyhow::Result;
use sandbar_api::text::some_of;
use sandbar_rules::Cost;
use serde::Serialize;

use crate::cluster::{Cluster, Fleet, named};
use crate::output::{Output, Page, Tone, counted, plain};
use crate::parse::manifest;
use dry_run::{Action, Edit};
use forecast::{Forecast, Move};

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
struct Report {
    objects: Vec<Edit>,
    #[serde(flatten)]
    forecast: Forecast,
}

pub async fn run(cluster: &Cluster, args: &Args, output: Output) -> Result<()> {
    let documents = manifest::read(&args.filename)?;
    let mut fleet = Fleet::read(cluster).await?;
    let mut classes = named(cluster.all().await?);
    let objects = dry_run::apply(cluster, &documents, &mut fleet, &mut classes).await?;
    output.show(&Report { objects, forecast: Forecast::of(&fleet, &classes) }, |report| report.page(args.all))
}

impl Report {
    fn page(&self, all: bool) -> Page {
        let mut page = Page::default();
        let object = |edit: &Edit| {
            let action = format!("{:?}", edit.action).to_lowercase();
            vec![plain(format!("{} {}", edit.kind, edit.name)), plain(action), plain(some_of(&edit.fields, 4))]
        };
        page.table(0, &[], self.objects.iter().filter(|edit| edit.action != Action::Ignored).map(object).collect());
        page.gap();
        let Forecast { nodes, unchanged, warnings } = &self.forecast;
        let mut rows = Vec::new();
        for kind in nodes.chunk_by(|a, b| a.kind() == b.kind()) {
            let shown = if all { kind.len() } else { kind.len().min(SHOWN_OF_A_KIND) };
            for Move { node, pool, from, to, change, notes } in &kind[..shown] {
                let (words, tone) = describe(*change);
                let versions = plain(format!("{from} -> {to}"));
                rows.push(vec![plain(node), plain(pool), versions, tone.of(words), plain(notes.join("; "))]);
            }
            if shown < kind.len() {
                rows.push(vec![Tone::Faint.of(format!("+{} alike", kind.len() - shown))]);
            }
        }
        page.table(0, &["NODE", "POOL", "VERSION", "BY", "NOTE"], rows);
        page.section("Warnings:", warnings);
        page.gap();
        let by_cost = nodes.chunk_by(|a, b| a.change == b.change);
        let costs: Vec<_> = by_cost.map(|same| format!("{} by {}", same.len(), describe(same[0].change).0)).collect();
        let changing = match nodes.len() {
            0 => "No node would change.".to_owned(),
            count => format!("{} would change: {}.", counted(count, "node"), costs.join(", ")),
        };
        page.text(format!("{changing} Unchanged: {unchanged}. Nothing was applied."));
        page
    }
}

fn describe(cost: Cost) -> (&'static str, Tone) {
    match cost {
        Cost::Nothing => ("adoption", Tone::Good),
        Cost::LinkFlip => ("link flip", Tone::Good),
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
        let report = Report { objects, forecast: Forecast::of(&fleet, &forecast::tests::classes()) };
        insta::assert_snapshot!(report.page(false).render(false));
    }
}
