//! `pods`.

use anyhow::Result;
use jiff::Timestamp;

use crate::cluster::{Cluster, Fleet, Sandbox};
use crate::output::{Output, Page, Tone, age, plain, remark};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// In every namespace [default: that of -n, or of the context]
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only those that are not known to run what their pool asks for
    #[arg(long)]
    outdated: bool,
}

pub async fn run(mut cluster: Cluster, args: &Args, output: Output) -> Result<()> {
    let namespace = Some(cluster.take_pods_namespace()).filter(|_| !args.all_namespaces);
    let mut found = Fleet::read(&cluster).await?.sandboxes(&cluster, namespace.as_deref()).await?;
    found.retain(|sandbox| !args.outdated || sandbox.outdated != Some(false));
    if found.is_empty() {
        let place = namespace
            .map_or_else(|| "any namespace".to_owned(), |name| format!("the namespace {name}; -A looks in all"));
        remark(&format!("No {}sandboxed pods in {place}.", if args.outdated { "outdated " } else { "" }));
    }
    output.show(&found, |found| page(found, Timestamp::now()))
}

fn page(sandboxes: &[Sandbox], now: Timestamp) -> Page {
    let or_dash = |text: Option<&str>| plain(text.unwrap_or("-"));
    let row = |it: &Sandbox| {
        let note = match (it.outdated, it.by_start_time) {
            (Some(false), _) => "",
            (Some(true), false) => "outdated",
            (Some(true), true) => "outdated, going by its start time",
            (None, _) => "its agent does not tell its release",
        };
        vec![
            plain(&it.namespace),
            plain(&it.pod),
            plain(&it.node),
            or_dash(it.handler.as_deref()),
            or_dash(it.release.as_deref().or(it.config_version.as_deref())),
            or_dash(it.created.map(|created| age(created, now)).as_deref()),
            or_dash(it.owner.as_deref()),
            Tone::Wary.of(note),
        ]
    };
    let mut page = Page::default();
    let headings = ["NAMESPACE", "POD", "NODE", "HANDLER", "RELEASE", "AGE", "OWNER", "NOTE"];
    page.table(0, &headings, sandboxes.iter().map(row).collect());
    page
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::cluster::sample;

    #[test]
    fn a_pod_is_current_only_if_its_agent_names_all_that_are_not() {
        let mut fleet = sample::fleet();
        for (node, count) in [("good", 1), ("crowded", 300)] {
            sample::add_enabled(&mut fleet, node);
            let old =
                json!({"configVersion": "0a", "release": "gvisor 0.9", "pods": ["shop/old"], "byStartTime": count > 1});
            let status = fleet.reports.get_mut(node).unwrap().status.as_mut().unwrap();
            status.outdated_sandboxes = from_value(json!({"count": count, "evictable": 0, "versions": [old]})).unwrap();
        }
        let pods = [
            ("old", "good", "g"),
            ("new", "good", "g"),
            ("old", "crowded", "deleted"),
            ("new", "crowded", "g"),
            ("new", "leaving", "g"),
            ("other", "small", "nvidia"),
        ];
        let found = pods.iter().filter_map(|(name, node, class)| fleet.sandbox(&sample::pod(name, Some(node), class)));
        insta::assert_snapshot!(page(&found.collect::<Vec<_>>(), sample::now()).render(false));
    }
}
