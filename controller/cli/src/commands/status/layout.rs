//! `status` as text.

use sandbar_api::conditions::{self, AGENTS_READY, DEGRADED, EXTENSIONS_READY, PROGRESSING, STALLED};
use sandbar_api::{NodeCounts, reasons};

use super::report::{Extension, Pool, Report, State};
use crate::cluster::{self, Row};
use crate::output::{Page, Span, Tone, age, plain};

const BAR_WIDTH: usize = 24;
/// A pool with more nodes shows only a few of each kind.
const LONG_POOL: usize = 20;
const SHOWN_OF_A_KIND: usize = 3;

impl Report {
    pub fn page(&self, all: bool) -> Page {
        let mut page = Page::default();
        if self.pools.is_empty() {
            page.text("There is no SandboxPool yet. `kubectl sandbar init --help` shows how to make one.");
        }
        for pool in &self.pools {
            page.gap();
            page.line(headline(pool));
            page.table(2, &[], facts(pool));
            page.gap();
            self.nodes(&mut page, pool, all || pool.nodes.len() <= LONG_POOL);
        }
        let worst = self.pools.iter().flat_map(|pool| &pool.nodes).find(|node| tone(node) == Tone::Bad);
        if let Some(Row { node, .. }) = worst {
            page.gap();
            page.text(format!("For the cause and its remedy: kubectl sandbar why {node}"));
        }
        page
    }

    fn nodes(&self, page: &mut Page, pool: &Pool, all: bool) {
        let mut rows = Vec::new();
        let mut hidden = 0;
        for kind in pool.nodes.chunk_by(|a, b| (a.state, &a.reason) == (b.state, &b.reason)) {
            let most = if all || kind.len() == SHOWN_OF_A_KIND + 1 { kind.len() } else { SHOWN_OF_A_KIND };
            let (shown, rest) = kind.split_at(most.min(kind.len()));
            rows.extend(shown.iter().map(|node| self.row(node)));
            if let Some(first) = rest.first() {
                let count = Tone::Faint.of(format!("+{} more", rest.len()));
                rows.push(vec![
                    count,
                    tone(first).of(first.state.name()),
                    plain(""),
                    plain(""),
                    Tone::Faint.of(&first.reason),
                ]);
                hidden += rest.len();
            }
        }
        page.table(2, &["NODE", "STATE", "VERSION", "FOR", "DETAIL"], rows);
        if hidden > 0 {
            page.line([Tone::Faint.of(format!("  --all lists the other {hidden}."))]);
        }
    }

    fn row(&self, node: &Row) -> Vec<Span> {
        let since = node.since.map_or_else(|| "-".to_owned(), |since| age(since, self.now));
        vec![
            plain(&node.node),
            tone(node).of(node.state.name()),
            plain(node.versions()),
            plain(since),
            plain(node.detail()),
        ]
    }
}

pub fn tone(row: &Row) -> Tone {
    use cluster::State;
    match row.state {
        State::FailedToEnable | State::FailedToDisable | State::Unknown => Tone::Bad,
        State::Conflicted | State::Ineligible | State::Held => Tone::Wary,
        State::Enabling | State::Disabling => Tone::Busy,
        State::WaitingToDisable | State::WaitingToEnable => Tone::Plain,
        State::Enabled => Tone::Good,
    }
}

fn headline(pool: &Pool) -> Vec<Span> {
    let tone = match pool.state {
        State::Stalled | State::Degraded => Tone::Bad,
        State::Pending | State::NotReady | State::Paused => Tone::Wary,
        State::Deleting | State::Progressing => Tone::Busy,
        State::Ready => Tone::Good,
    };
    let mut line = vec![Tone::Strong.of(format!("Pool {}", pool.name)), plain("  [")];
    line.extend(bar(&pool.counts));
    line.push(plain(format!("]  {}/{} enabled  ", pool.counts.enabled, pool.counts.selected)));
    line.push(tone.of(format!("{:?}", pool.state)));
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

fn facts(pool: &Pool) -> Vec<Vec<Span>> {
    let named = |it: &Extension| format!("{} {}", it.name, it.version.as_deref().unwrap_or_default());
    let titles: Vec<_> = pool.extensions.iter().map(|extension| named(extension).trim_end().to_owned()).collect();
    let installs = match &pool.config_version {
        _ if titles.is_empty() => "nothing".to_owned(),
        Some(version) if pool.state != State::Pending => format!("{} (version {version})", titles.join(", ")),
        _ => titles.join(", "),
    };
    let mut rows = vec![[plain("Installs"), plain(installs)], [plain("Nodes"), plain(counts(&pool.counts))]];
    if pool.state == State::Pending {
        let text = "The controller has not seen the pool's latest spec. If this lasts, check that it runs.";
        rows.push([Tone::Wary.of("Pending"), plain(text)]);
    }
    let mut said = Vec::new();
    for (type_, worrying, label, tone) in [
        (EXTENSIONS_READY, "False", "Extensions", Tone::Bad),
        (STALLED, "True", "Stalled", Tone::Bad),
        (DEGRADED, "True", "Degraded", Tone::Bad),
        (AGENTS_READY, "False", "Agents", Tone::Wary),
        (PROGRESSING, "True", "Rollout", Tone::Plain),
    ] {
        let found = conditions::find(&pool.conditions, type_).filter(|it| it.status == worrying);
        let Some(condition) = found.filter(|it| !said.contains(&&it.message)) else { continue };
        said.push(&condition.message);
        rows.push([tone.of(label), plain(format!("{}: {}", condition.reason, condition.message))]);
        // No node's `why` would lead to this one.
        let known = reasons::FROM_CONTROLLER.iter().find(|it| condition.reason == **it);
        if let Some(reason) = known.filter(|it| type_ == EXTENSIONS_READY && !it.remedy().is_empty()) {
            rows.push([plain(""), plain(reason.remedy())]);
        }
    }
    rows.into_iter().map(Vec::from).collect()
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
