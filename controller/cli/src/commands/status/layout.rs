//! `status` as text.

use std::collections::BTreeSet;

use sandbar_api::conditions::{
    self, AGENTS_READY, DEGRADED, EXTENSIONS_READY, PROGRESSING, SANDBOXES_CURRENT, STALLED,
};
use sandbar_api::text::some_of;
use sandbar_api::{NodeCounts, Reason};
use sandbar_rules::NodeState;

use super::report::{Extension, Pool, Report, State};
use crate::cluster::Row;
use crate::output::{Page, Span, Tone, age, counted, plain, size};

const BAR_WIDTH: usize = 24;
/// A pool with more nodes shows only a few of each kind.
const LONG_POOL: usize = 20;
const SHOWN_OF_A_KIND: usize = 3;
/// A message this long is printed once.
const LONG_MESSAGE: usize = 60;

impl Report {
    pub fn page(&self, all: bool) -> Page {
        let mut page = Page::default();
        if self.pools.is_empty() {
            page.text("There is no SandboxPool yet. `kubectl sandbar init --help` shows how to make one.");
        }
        for pool in &self.pools {
            page.gap();
            let mut said = summary(&mut page, pool);
            page.gap();
            self.nodes(&mut page, pool, all || pool.nodes.len() <= LONG_POOL, &mut said);
        }
        if let Some(node) = self.orphans.first() {
            let advice =
                format!("Select them with a pool again, or take sandbar off each: kubectl sandbar clean {node}");
            page.section(
                "These nodes have sandbar's files and no pool:",
                [some_of(&self.orphans, if all { usize::MAX } else { LONG_POOL }), advice],
            );
        }
        let worst = self.pools.iter().flat_map(|pool| &pool.nodes).find(|node| tone(node) == Tone::Bad);
        if let Some(Row { node, .. }) = worst {
            page.gap();
            page.text(format!("For the cause and its remedy: kubectl sandbar why {node}"));
        }
        page
    }

    fn nodes<'a>(&self, page: &mut Page, pool: &'a Pool, all: bool, said: &mut Vec<&'a str>) {
        let mut rows = Vec::new();
        let mut hidden = 0;
        for kind in pool.nodes.chunk_by(|a, b| (a.state, &a.reason) == (b.state, &b.reason)) {
            let most = if all || kind.len() == SHOWN_OF_A_KIND + 1 { kind.len() } else { SHOWN_OF_A_KIND };
            let (shown, rest) = kind.split_at(most.min(kind.len()));
            rows.extend(shown.iter().map(|node| self.row(node, said)));
            if let Some(first) = rest.first() {
                let count = Tone::Faint.of(format!("+{} more", rest.len()));
                rows.push(vec![
                    count,
                    tone(first).of(first.state.as_str()),
                    plain(""),
                    plain(""),
                    Tone::Faint.of(first.reason.as_ref().map_or("", Reason::as_str)),
                ]);
                hidden += rest.len();
            }
        }
        page.table(2, &["NODE", "STATE", "RELEASE", "FOR", "DETAIL"], rows);
        if hidden > 0 {
            page.line([Tone::Faint.of(format!("  --all lists the other {hidden}."))]);
        }
    }

    fn row<'a>(&self, node: &'a Row, said: &mut Vec<&'a str>) -> Vec<Span> {
        let since = node.since.map_or_else(|| "-".to_owned(), |since| age(since, self.now));
        let detail = if is_new(&node.message, said) {
            node.detail()
        } else {
            Row { message: "as above".to_owned(), ..node.clone() }.detail()
        };
        let omitted: Vec<_> = node.omitted_handlers.iter().map(|it| &it.name).collect();
        let without = (!omitted.is_empty() && node.state != NodeState::Ineligible)
            .then(|| format!("without {}", some_of(&omitted, SHOWN_OF_A_KIND)));
        vec![
            plain(&node.node),
            tone(node).of(node.state.as_str()),
            plain(node.releases()),
            plain(since),
            plain(Some(detail).filter(|it| !it.is_empty()).into_iter().chain(without).collect::<Vec<_>>().join("; ")),
        ]
    }
}

/// Notes `message` as said.
fn is_new<'a>(message: &'a str, said: &mut Vec<&'a str>) -> bool {
    let is_repeat = message.len() >= LONG_MESSAGE && said.iter().any(|earlier| earlier.contains(message));
    // A large pool has many messages, and those that repeat stand together.
    said.truncate(LONG_POOL);
    said.extend((!is_repeat && message.len() >= LONG_MESSAGE).then_some(message));
    !is_repeat
}

/// The lines above a pool's nodes. Returns the messages in them.
pub fn summary<'a>(page: &mut Page, pool: &'a Pool) -> Vec<&'a str> {
    let mut said = Vec::new();
    page.line(headline(pool));
    page.table(2, &[], facts(pool, &mut said));
    said
}

pub fn tone(row: &Row) -> Tone {
    match row.state {
        NodeState::FailedToEnable | NodeState::FailedToDisable | NodeState::Unknown => Tone::Bad,
        NodeState::Conflicted | NodeState::Ineligible | NodeState::Held => Tone::Wary,
        NodeState::Enabling | NodeState::Disabling => Tone::Busy,
        NodeState::WaitingToDisable | NodeState::WaitingToEnable => Tone::Plain,
        NodeState::Enabled => Tone::Good,
    }
}

fn headline(pool: &Pool) -> Vec<Span> {
    let (word, tone) = match pool.state {
        State::Stalled => ("Stalled", Tone::Bad),
        State::Degraded => ("Degraded", Tone::Bad),
        State::Pending => ("Pending", Tone::Wary),
        State::NotReady => ("NotReady", Tone::Wary),
        State::Paused => ("Paused", Tone::Wary),
        State::Deleting => ("Deleting", Tone::Busy),
        State::Progressing => ("Progressing", Tone::Busy),
        State::Ready => ("Ready", Tone::Good),
    };
    let mut line = vec![Tone::Strong.of(format!("Pool {}", pool.name)), plain("  [")];
    line.extend(bar(&pool.counts));
    let serving = pool.nodes.iter().filter(|node| node.serving).count();
    line.push(plain(format!("]  {}/{} updated, {serving} serving  ", pool.counts.enabled, pool.counts.selected)));
    line.push(tone.of(word));
    if pool.paused && pool.state != State::Paused {
        line.push(Tone::Wary.of(", paused"));
    }
    line
}

/// Each kind of node gets at least one cell, so one failure in thousands still shows.
fn bar(nodes: &NodeCounts) -> Vec<Span> {
    let parts = [
        ("#", Tone::Good, nodes.enabled),
        (">", Tone::Busy, nodes.enabling + nodes.disabling),
        ("!", Tone::Bad, nodes.failed_to_enable + nodes.failed_to_disable),
        ("?", Tone::Bad, nodes.unknown),
        (".", Tone::Faint, nodes.waiting_to_enable + nodes.waiting_to_disable),
        ("-", Tone::Wary, nodes.ineligible + nodes.held + nodes.conflicted),
    ];
    let sizes = parts.map(|(_, _, count)| usize::try_from(count).unwrap_or(0));
    let total: usize = sizes.iter().sum();
    if total == 0 {
        return vec![plain(" ".repeat(BAR_WIDTH))];
    }
    let mut cells = sizes.map(|size| (size * BAR_WIDTH / total).max(size.min(1)));
    let drawn: usize = cells.iter().sum();
    if let Some(widest) = cells.iter_mut().max() {
        *widest = *widest + BAR_WIDTH - drawn;
    }
    parts.iter().zip(cells).map(|((mark, tone, _), cells)| tone.of(mark.repeat(cells))).collect()
}

fn facts<'a>(pool: &'a Pool, said: &mut Vec<&'a str>) -> Vec<Vec<Span>> {
    let named = |it: &Extension| format!("{} {}", it.name, it.version.as_deref().unwrap_or_default());
    let titles: Vec<_> = pool.extensions.iter().map(|extension| named(extension).trim_end().to_owned()).collect();
    let installs = match &pool.config_version {
        _ if titles.is_empty() => "nothing".to_owned(),
        Some(version) if pool.state != State::Pending => format!("{} (hash {version})", titles.join(", ")),
        _ => titles.join(", "),
    };
    let mut rows = vec![[plain("Installs"), plain(installs)], [plain("Nodes"), plain(counts(&pool.counts))]];
    if pool.state == State::Pending {
        let text = "The controller has not seen the pool's latest spec. If this lasts, check that it runs.";
        rows.push([Tone::Wary.of("Pending"), plain(text)]);
    }
    for (type_, worrying, label, tone) in [
        (EXTENSIONS_READY, "False", "Extensions", Tone::Bad),
        (STALLED, "True", "Stalled", Tone::Bad),
        (DEGRADED, "True", "Degraded", Tone::Bad),
        (AGENTS_READY, "False", "Agents", Tone::Wary),
        (PROGRESSING, "True", "Rollout", Tone::Plain),
        (SANDBOXES_CURRENT, "False", "Sandboxes", Tone::Wary),
    ] {
        let found = conditions::find(&pool.conditions, type_).filter(|it| it.status == worrying);
        let found = found.filter(|_| type_ != SANDBOXES_CURRENT || pool.outdated_sandboxes > 0);
        let Some(condition) = found.filter(|it| !said.iter().any(|earlier| earlier.contains(&it.message))) else {
            continue;
        };
        said.push(&condition.message);
        rows.push([tone.of(label), plain(format!("{}: {}", condition.reason, condition.message))]);
        // No node's `why` would lead to this one.
        let remedy =
            Some(Reason::from(&condition.reason).remedy()).filter(|it| type_ == EXTENSIONS_READY && !it.is_empty());
        rows.extend(remedy.map(|remedy| [plain(""), plain(remedy)]));
    }
    rows.into_iter().chain(differences(pool)).map(Vec::from).collect()
}

/// What nodes go without, and what else a pool that is well does not show.
fn differences(pool: &Pool) -> Vec<[Span; 2]> {
    let mut rows = Vec::new();
    for omission in &pool.omitted_handlers {
        let label = if omission.everywhere { Tone::Wary.of("Nowhere") } else { plain("Without") };
        rows.push([label, plain(omission.describe())]);
    }
    rows.extend(pool.warnings.iter().map(|warning| [Tone::Wary.of("Warning"), plain(warning)]));
    let settings: BTreeSet<_> = pool.nodes.iter().flat_map(|node| &node.node_wide_settings).collect();
    for setting in settings {
        let nodes = pool.nodes.iter().filter(|node| node.node_wide_settings.contains(setting)).count();
        rows.push([plain("Node-wide"), plain(format!("{setting}, on {}", counted(nodes, "node")))]);
    }
    let saved: Vec<_> = pool.nodes.iter().filter_map(|node| node.disk_saved_bytes).collect();
    if let Some(sum) = saved.iter().copied().reduce(i64::saturating_add) {
        rows.push([plain("Disk saved"), plain(format!("{} in all, on {}", size(sum), counted(saved.len(), "node")))]);
    }
    rows
}

/// `2 enabled, 1 failed to enable`.
pub fn counts(nodes: &NodeCounts) -> String {
    let enabled = (nodes.enabled > 0).then(|| format!("{} enabled", nodes.enabled));
    let some: Vec<_> = enabled.into_iter().chain(nodes.others_in_words()).collect();
    if some.is_empty() { "none selected".to_owned() } else { some.join(", ") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::sample;

    fn drawn(nodes: NodeCounts) -> String {
        let mut page = Page::default();
        page.line(bar(&nodes));
        page.render(false)
    }

    #[test]
    fn a_rollout_in_trouble() {
        insta::assert_snapshot!(Report::of(&sample::fleet(), &[], sample::now()).page(false).render(false));
    }

    #[test]
    fn an_upgrade_is_no_outage_and_a_long_error_is_said_once() {
        let mut fleet = sample::fleet();
        fleet.nodes.retain(|name, _| name == "digest");
        let long = "gvisor.tar has the digest sha256:bb, and the extension says that it should have sha256:aa";
        fleet.reports.get_mut("digest").unwrap().status.as_mut().unwrap().next.as_mut().unwrap().message = long.into();
        for name in ["full", "soaking", "stray"] {
            sample::add_enabled(&mut fleet, name);
        }
        let full = fleet.reports.get_mut("full").unwrap().status.as_mut().unwrap();
        full.unproven = true;
        fleet.reports.get_mut("stray").unwrap().spec.pool = None;
        fleet.nodes.get_mut("stray").unwrap().metadata.labels = None;
        let pool = fleet.pools.get_mut("workers").unwrap();
        pool.spec.rollout.soak = std::time::Duration::from_mins(10).into();
        let status = pool.status.as_mut().unwrap();
        status.conditions[0].message = format!("digest: {long}");
        status.nodes =
            NodeCounts { selected: 3, enabled: 2, unproven: 1, failed_to_enable: 1, ..NodeCounts::default() };
        insta::assert_snapshot!(Report::of(&fleet, &[], sample::now()).page(false).render(false));
    }

    #[test]
    fn a_pool_whose_nodes_differ() {
        insta::assert_snapshot!(Report::of(&sample::mixed(), &[], sample::now()).page(false).render(false));
    }

    #[test]
    fn a_long_fleet_is_summarised_worst_first() {
        let mut fleet = sample::fleet();
        (0..400).for_each(|number| sample::add_enabled(&mut fleet, &format!("a{number:03}")));
        let report = Report::of(&fleet, &[], sample::now());
        let short = report.page(false).render(false);
        assert!(short.lines().count() < 25 && short.contains("+398 more"), "{short}");
        assert!(short.find("digest") < short.find("a000"), "{short}");
        assert!(report.page(true).render(false).contains("a399"));
    }

    #[test]
    fn the_bar_keeps_its_width_and_hides_no_failure() {
        let none = NodeCounts::default();
        assert_eq!(drawn(NodeCounts { enabled: 4999, failed_to_enable: 1, ..none }), "#######################!\n");
        assert_eq!(drawn(NodeCounts { enabled: 1, enabling: 1, held: 1, ..none }), "########>>>>>>>>--------\n");
        let some_of_each = NodeCounts { enabled: 1, disabling: 1, unknown: 1, waiting_to_enable: 900, held: 1, ..none };
        assert_eq!(drawn(some_of_each), "#>?....................-\n");
    }
}
