//! `why NODE`.

use anyhow::Result;
use jiff::Timestamp;
use sandbar_api::conditions::{AVAILABLE, DEGRADED, PROGRESSING, STEPS};
use sandbar_api::{Failure, HandlerStatus, HostFacts, NextState, SandboxNodeStatus, Verification};
use sandbar_rules::NodeState;
use serde::Serialize;

use super::remedy::{commands, joining};
use crate::cluster::{Cluster, Fleet, Row, agent};
use crate::commands::status::tone;
use crate::output::{Output, Page, Span, Tone, age, plain, size};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    node: String,
    /// Nothing for a node in no pool.
    #[serde(rename = "standing")]
    row: Option<Row>,
    /// Pools that select the node but do not have it.
    other_pools: Vec<String>,
    /// It has sandbar's files and no pool.
    orphan: bool,
    step: Option<String>,
    remedy: Option<&'static str>,
    commands: Vec<String>,
    last_failure: Option<Failure>,
    host: Option<HostFacts>,
    handlers: Vec<HandlerStatus>,
    log: Vec<String>,
    log_error: Option<String>,
}

pub async fn run(cluster: &Cluster, fleet: &Fleet, node: &str, tail: u32, output: Output) -> Result<()> {
    let (namespace, now) = (cluster.namespace().await, Timestamp::now());
    let mut report = Report::of(fleet, node, &namespace, now);
    let log = async { agent::tail(cluster, &agent::require_pod_on(cluster, node).await?, tail, false).await };
    if tail > 0 {
        // The rest is worth showing most when the node cannot be reached.
        match log.await {
            Ok(log) => report.log = log.lines().map(str::to_owned).collect(),
            Err(error) => report.log_error = Some(format!("{error:#}")),
        }
    }
    output.show(&report, |report| report.page(now))
}

impl Report {
    fn of(fleet: &Fleet, node: &str, namespace: &str, now: Timestamp) -> Self {
        let own = fleet.rows(now).into_iter().filter(|row| row.node == node);
        let (rivals, mut own): (Vec<_>, Vec<_>) = own.partition(|row| row.state == NodeState::Conflicted);
        let row = own.pop();
        let status = fleet.status(node).cloned().unwrap_or_default();
        let known = row.as_ref().and_then(|row| row.reason.clone());
        Self {
            node: node.to_owned(),
            other_pools: rivals.into_iter().map(|row| row.pool).collect(),
            step: row.as_ref().and_then(|row| step(row, &status)),
            remedy: known.map(|reason| reason.remedy()).filter(|remedy| !remedy.is_empty()),
            orphan: fleet.orphans(now).iter().any(|it| *it == node),
            commands: row.as_ref().map_or_else(|| joining(fleet, node), |it| commands(fleet, it, namespace)),
            row,
            last_failure: status.last_failure,
            host: status.host,
            handlers: status.handlers,
            ..Self::default()
        }
    }

    fn page(&self, now: Timestamp) -> Page {
        let mut page = Page::default();
        let mut headline = vec![Tone::Strong.of(format!("Node {}  ", self.node))];
        match &self.row {
            Some(row) => {
                let since = row.since.map(|since| format!(" for {}", age(since, now))).unwrap_or_default();
                headline.extend([tone(row).of(row.state.as_str()), plain(since)]);
            }
            None => headline.push(plain("No pool selects it")),
        }
        page.line(headline);
        page.table(2, &[], self.facts());
        page.section(
            "Blocked by these pods:",
            self.row.iter().flat_map(|row| &row.blocked_by).map(ToString::to_string),
        );
        page.section("It goes without these handlers:", self.omitted());
        let is_unsettled = self.row.as_ref().is_some_and(|row| row.state != NodeState::Enabled);
        if let Some(failure) = self.last_failure.as_ref().filter(|_| is_unsettled) {
            let heading = format!("Last failure, {} ago, at the step {}:", age(failure.at.0, now), failure.step);
            let cause = format!("{}: {}", failure.reason, failure.message);
            let is_said = self.row.as_ref().is_some_and(|row| row.message.contains(&failure.message));
            page.section(
                &heading,
                cause.lines().filter(|_| !is_said).chain(failure.log_tail.iter().flat_map(|tail| tail.lines())),
            );
        }
        page.section("The agent's log ends with:", &self.log);
        page.section("The agent's log cannot be shown:", &self.log_error);
        let indent = if self.remedy.is_some() { "  " } else { "" };
        let commands = self.commands.iter().map(|command| format!("{indent}{command}"));
        let heading = if self.row.is_some() { "What to do:" } else { "To add it to a pool:" };
        page.section(heading, self.remedy.map(str::to_owned).into_iter().chain(commands));
        page.section(
            "It still has sandbar's files. To remove them:",
            self.orphan.then(|| format!("kubectl sandbar clean {}", self.node)),
        );
        page
    }

    /// Each remedy comes once, after the handlers that share it.
    fn omitted(&self) -> Vec<String> {
        let mut omitted: Vec<_> = self.row.iter().flat_map(|row| &row.omitted_handlers).collect();
        omitted.sort_by_key(|it| &it.reason);
        let mut lines = Vec::new();
        for alike in omitted.chunk_by(|a, b| a.reason == b.reason) {
            lines.extend(alike.iter().map(|it| format!("{}: {}: {}", it.name, it.reason, it.message)));
            let remedy = Some(alike[0].reason.remedy()).filter(|it| !it.is_empty() && Some(*it) != self.remedy);
            lines.extend(remedy.map(|remedy| format!("  {remedy}")));
        }
        lines
    }

    fn facts(&self) -> Vec<Vec<Span>> {
        let row = self.row.as_ref();
        let host = self.host.as_ref().map(|host| {
            let runtime = host.container_runtime.as_deref().unwrap_or("no known container runtime");
            let kvm = if host.kvm { "KVM" } else { "no KVM" };
            format!("{} {}, {}, kernel {}, {runtime}, {kvm}", host.os, host.os_version, host.architecture, host.kernel)
        });
        let handler = |it: &HandlerStatus| match &it.guest_kernel {
            _ if it.verified == Verification::Pod => format!("{} (a pod ran, on the node's kernel)", it.name),
            Some(_) if it.limits_ignored => format!("{} (a sandbox ran, but outside its pod's limits)", it.name),
            Some(kernel) => format!("{} (a sandbox ran, on kernel {kernel})", it.name),
            None => format!("{} (no sandbox has been seen to run)", it.name),
        };
        // A condition's type is in the past tense, and alone would read as done.
        let step = |it: &str| if STEPS.contains(&it) { format!("{it} (under way)") } else { it.to_owned() };
        let facts = [
            ("Pool", row.map(|row| row.pool.clone())),
            ("Also selected by", Some(self.other_pools.join(", "))),
            ("Release", row.map(Row::releases)),
            ("Step", self.step.as_deref().map(step)),
            ("Cause", row.map(Row::detail)),
            ("Handlers", Some(self.handlers.iter().map(handler).collect::<Vec<_>>().join(", "))),
            ("Node-wide", row.map(|row| row.node_wide_settings.join("; "))),
            ("Disk saved", row.and_then(|row| row.disk_saved_bytes).map(size)),
            ("Host", host),
        ];
        let line = |(label, text): (&str, Option<String>)| {
            text.filter(|text| !text.is_empty()).map(|text| vec![Tone::Faint.of(label), plain(text)])
        };
        facts.into_iter().filter_map(line).collect()
    }
}

/// The step that runs or that failed.
fn step(row: &Row, status: &SandboxNodeStatus) -> Option<String> {
    let is_step = |type_: &str| ![AVAILABLE, PROGRESSING, DEGRADED].contains(&type_);
    let running = status.conditions.iter().rfind(|it| it.status == "Unknown" && is_step(&it.type_));
    let preparing = status.next.as_ref().filter(|next| next.state != NextState::Prepared).map(|_| "Prepare");
    let failed = status.last_failure.as_ref().filter(|failure| row.reason.as_ref() == Some(&failure.reason));
    let step = running.map(|it| it.type_.as_str()).or(preparing).or(failed.map(|failure| failure.step.as_str()));
    step.filter(|_| row.state != NodeState::Enabled).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::sample;

    #[test]
    fn each_kind_of_trouble() {
        let mut fleet = sample::fleet();
        sample::add_enabled(&mut fleet, "outside");
        fleet.reports.remove("outside");
        fleet.nodes.get_mut("outside").unwrap().metadata.labels = None;
        let page = |node: &String| Report::of(&fleet, node, "ns", sample::now()).page(sample::now()).render(false);
        insta::assert_snapshot!(fleet.nodes.keys().map(page).collect::<Vec<_>>().join("---\n"));
    }

    #[test]
    fn a_node_that_goes_without_handlers() {
        let mut fleet = sample::mixed();
        fleet.reports.get_mut("plain-a").unwrap().status.as_mut().unwrap().handlers[0].verified = Verification::Pod;
        insta::assert_snapshot!(Report::of(&fleet, "plain-a", "ns", sample::now()).page(sample::now()).render(false));
    }

    #[test]
    fn a_program_gets_the_bare_name_of_a_running_step() {
        assert_eq!(Report::of(&sample::fleet(), "busy", "ns", sample::now()).step.unwrap(), "UpdateExecuted");
    }

    #[test]
    fn an_agent_cannot_put_its_own_words_into_a_command() {
        let mut fleet = sample::fleet();
        let status = fleet.reports.get_mut("leaving").unwrap().status.as_mut().unwrap();
        status.next.as_mut().unwrap().blocked_by = ["a/b; date", "a/--all", "a/b"].map(Into::into).into();
        assert_eq!(Report::of(&fleet, "leaving", "ns", sample::now()).commands, ["kubectl -n a delete pod b"]);

        let status = fleet.reports.get_mut("leaving").unwrap().status.as_mut().unwrap();
        status.blocking_budgets = ["x/$(date)", "db/quorum"].map(Into::into).into();
        let commands = Report::of(&fleet, "leaving", "ns", sample::now()).commands;
        assert_eq!(commands, ["kubectl -n db edit poddisruptionbudget quorum"]);
    }
}
