//! `why pod/NAME`: why a sandboxed pod is not scheduled, or does not start.

use anyhow::{Context, Result};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Container, Event, Pod};
use kube::ResourceExt;
use sandbar_api::keys::{CLOSED_TAINT, ready_label};
use sandbar_api::text::{masked, some_of};
use serde::Serialize;

use crate::cluster::{Among, Cluster, Fleet, Omission, Row, agent, if_allowed};
use crate::output::{Output, Page, Tone, plain};

/// Below this, a sandbox's own processes may not fit beside the pod's.
const LITTLE_MEMORY: f64 = 64.0 * 1024.0 * 1024.0;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    namespace: String,
    pod: String,
    phase: String,
    runtime_class: Option<String>,
    handler: Option<String>,
    node: Option<String>,
    release: Option<String>,
    findings: Vec<String>,
    commands: Vec<String>,
    /// Its Warning Events, oldest first.
    events: Vec<String>,
    /// What the container runtime and the shim said about its sandboxes.
    log: Vec<String>,
    log_error: Option<String>,
}

pub async fn run(
    cluster: &Cluster,
    fleet: &Fleet,
    (namespace, name): (&str, &str),
    tail: u32,
    output: Output,
) -> Result<()> {
    let inside = Among { namespace: Some(namespace), ..Among::default() };
    let pod = cluster.list::<Pod>(Among { fields: &format!("metadata.name={name}"), ..inside }).await?.pop();
    let pod =
        pod.with_context(|| format!("the namespace {namespace} has no pod \"{name}\"; give its namespace with -n"))?;
    let (mut report, uid) = (Report::of(fleet, &pod, Timestamp::now()), pod.uid().unwrap_or_default());

    let fields = &format!("involvedObject.uid={uid},type=Warning");
    let mut events = if_allowed(cluster.list::<Event>(Among { fields, ..inside }).await)?.unwrap_or_default();
    events.sort_by_key(|event| event.last_timestamp.clone().or(event.creation_timestamp()));
    events.reverse();
    // A sandbox that fails again and again does so under a new id each time.
    let mut seen = std::collections::BTreeSet::new();
    events.retain(|event| seen.insert(event.reason.clone()));
    let line = |it: Event| masked(&format!("{}: {}", it.reason.unwrap_or_default(), it.message.unwrap_or_default()));
    report.events = events.into_iter().rev().map(line).collect();

    if let Some(node) = report.node.as_ref().filter(|_| tail > 0 && report.handler.is_some()) {
        let flags = [format!("--pod={namespace}/{name}"), format!("--uid={uid}"), format!("--lines={tail}")];
        match async { agent::journal(cluster, &agent::require_pod_on(cluster, node).await?, &flags).await }.await {
            Ok(journal) => report.log = journal.lines,
            Err(error) => report.log_error = Some(format!("{error:#}")),
        }
    }
    output.show(&report, Report::page)
}

impl Report {
    fn of(fleet: &Fleet, pod: &Pod, now: Timestamp) -> Self {
        let (spec, status) = (pod.spec.clone().unwrap_or_default(), pod.status.clone().unwrap_or_default());
        let class = spec.runtime_class_name.as_ref().and_then(|name| fleet.classes.as_ref()?.get(name));
        let sandbox = fleet.sandbox(pod);
        let mut report = Self {
            namespace: pod.namespace().unwrap_or_default(),
            pod: pod.name_any(),
            phase: status.phase.unwrap_or_else(|| "Pending".to_owned()),
            runtime_class: spec.runtime_class_name,
            handler: class.map(|class| class.handler.clone()).or_else(|| sandbox.as_ref()?.handler.clone()),
            node: spec.node_name,
            release: sandbox.as_ref().and_then(|sandbox| sandbox.release.clone()),
            ..Self::default()
        };
        match (report.runtime_class.clone(), report.handler.clone(), report.node.clone()) {
            (None, ..) => {
                report.findings.push("It names no runtimeClassName, so it does not run in a sandbox.".to_owned());
            }
            (Some(class), None, _) => {
                report.findings.push(format!("There is no RuntimeClass {class}, or you may not list it."));
            }
            (_, Some(handler), None) => report.explain_scheduling(fleet, &handler, now),
            (_, Some(handler), Some(node)) => report.explain_node(fleet, &handler, &node, now),
        }
        report.findings.extend(status.message);
        let containers =
            status.init_container_statuses.iter().flatten().chain(status.container_statuses.iter().flatten());
        for container in containers {
            let (state, last) =
                (container.state.clone().unwrap_or_default(), container.last_state.clone().unwrap_or_default());
            let ended =
                state.terminated.or(last.terminated).filter(|it| it.exit_code != 0).map(|it| (it.reason, it.message));
            let usual = |reason: &String| ["ContainerCreating", "PodInitializing"].contains(&reason.as_str());
            let waiting =
                state.waiting.filter(|it| !it.reason.as_ref().is_some_and(usual)).map(|it| (it.reason, it.message));
            if let Some((reason, message)) = ended.or(waiting) {
                let cause = [reason, message].into_iter().flatten().collect::<Vec<_>>().join(": ");
                report.findings.push(masked(&format!("Container {}: {cause}", container.name)));
            }
        }
        let limit: Option<f64> = spec.containers.iter().map(memory_limit).sum();
        let has_overhead = spec.overhead.is_some_and(|overhead| overhead.contains_key("memory"));
        let is_ready = status.conditions.iter().flatten().any(|it| it.type_ == "Ready" && it.status == "True");
        if let Some(limit) =
            limit.filter(|it| (1.0..LITTLE_MEMORY).contains(it) && sandbox.is_some() && !has_overhead && !is_ready)
        {
            report.findings.push(format!(
                "Its memory limit is {:.0}Mi, and the sandbox itself counts against that. Raise the limit, or give the \
                 RuntimeClass an overhead.",
                limit / 1024.0 / 1024.0
            ));
        }
        if sandbox.is_some_and(|sandbox| sandbox.outdated == Some(true)) {
            report.findings.push("It runs an older version than its pool asks for, until it is replaced.".to_owned());
        }
        report
    }

    fn explain_scheduling(&mut self, fleet: &Fleet, handler: &str, now: Timestamp) {
        self.findings.extend(fleet.unoffered(|it| it == handler));
        let label = ready_label(handler);
        let labelled: Vec<_> = fleet.nodes.values().filter(|node| node.labels().contains_key(&label)).collect();
        let is_tainted = |node: &k8s_openapi::api::core::v1::Node| {
            node.spec.iter().flat_map(|it| it.taints.iter().flatten()).any(|it| it.key == CLOSED_TAINT)
        };
        let open: Vec<_> = labelled.iter().filter(|node| !is_tainted(node)).map(|node| node.name_any()).collect();
        if !open.is_empty() {
            let nodes = some_of(&open, 5);
            return self
                .findings
                .push(format!("These nodes serve {handler}, so the scheduler has another reason: {nodes}."));
        }
        self.findings.push(format!("No node serves the handler {handler} now."));
        let pools: Vec<_> =
            fleet.pools.iter().filter(|(_, it)| fleet.has_handler(&it.spec.extensions, handler)).collect();
        if pools.is_empty() {
            self.findings.push("No pool installs it.".to_owned());
        }
        let rows = fleet.rows(now);
        for (name, _) in pools {
            let own: Vec<_> = rows.iter().filter(|row| row.pool == *name).cloned().collect();
            let omission = Omission::of(&own).into_iter().find(|it| it.handler == handler && it.everywhere);
            let has_it = |row: &&Row| row.omitted_handlers.iter().all(|it| it.name != handler);
            self.findings.push(match (omission, own.iter().find(has_it).or(own.first())) {
                (Some(omission), _) => format!("In the pool {name}, {}.", omission.describe()),
                (_, Some(row)) => {
                    format!("In the pool {name}, {} is {}. {}", row.node, row.state.as_str(), row.detail())
                }
                (_, None) => format!("The pool {name} installs it, but selects no node."),
            });
            self.commands.push(format!("kubectl sandbar why pool/{name}"));
        }
    }

    fn explain_node(&mut self, fleet: &Fleet, handler: &str, node: &str, now: Timestamp) {
        if fleet.status(node).is_some_and(|status| status.handlers.iter().any(|it| it.name == handler)) {
            return self.findings.push(format!("The node reports that {handler} works there."));
        }
        let explain = |row: &Row| match row.omitted_handlers.iter().find(|it| it.name == handler) {
            Some(omitted) => format!("{}: {}", omitted.reason, omitted.message),
            None => row.detail(),
        };
        let detail =
            fleet.rows(now).iter().find(|row| row.node == node).map_or("No pool selects it.".to_owned(), explain);
        self.findings.push(format!("sandbar does not serve {handler} on that node. {detail}"));
        self.commands.push(format!("kubectl sandbar why {node}"));
    }

    fn page(&self) -> Page {
        let mut page = Page::default();
        page.line([Tone::Strong.of(format!("Pod {}/{}  ", self.namespace, self.pod)), plain(&self.phase)]);
        let facts = [
            ("RuntimeClass", &self.runtime_class),
            ("Handler", &self.handler),
            ("Node", &self.node),
            ("Release", &self.release),
        ];
        page.table(
            2,
            &[],
            facts.iter().filter_map(|(label, text)| Some(vec![Tone::Faint.of(label), plain(text.as_ref()?)])).collect(),
        );
        page.section("What stands out:", &self.findings);
        page.section("Warnings from Kubernetes:", &self.events);
        page.section("The runtime's last lines about it:", &self.log);
        page.section("The runtime's lines cannot be shown:", &self.log_error);
        page.section("To go on:", &self.commands);
        page
    }
}

/// In bytes. The API server has put the quantity into its canonical form.
fn memory_limit(container: &Container) -> Option<f64> {
    let text = &container.resources.as_ref()?.limits.as_ref()?.get("memory")?.0;
    let (number, unit) = text.split_at(text.find(|it: char| it.is_ascii_alphabetic()).unwrap_or(text.len()));
    let units = [("m", 1e-3), ("", 1.0), ("k", 1e3), ("M", 1e6), ("Ki", 1024.0), ("Mi", 1024.0 * 1024.0)];
    Some(number.parse::<f64>().ok()? * units.iter().find(|(name, _)| *name == unit)?.1)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::cluster::sample;

    #[test]
    fn each_way_not_to_start() {
        let mut small = sample::pod("small", Some("good"), "g");
        small.spec.as_mut().unwrap().containers =
            from_value(json!([{"name": "a", "resources": {"limits": {"memory": "6Mi"}}}])).unwrap();
        let pods = [
            sample::pod("unscheduled", None, "g"),
            sample::pod("misplaced", Some("probe"), "g"),
            sample::pod("classless", None, "x"),
            small,
        ];
        let pages = pods.map(|pod| Report::of(&sample::fleet(), &pod, sample::now()).page().render(false));
        insta::assert_snapshot!(pages.join("---\n"));
    }

    #[test]
    fn a_handler_that_nodes_go_without_or_a_resource_that_none_offers() {
        let mut fleet = sample::mixed();
        let findings =
            |fleet: &Fleet, node, class| Report::of(fleet, &sample::pod("a", node, class), sample::now()).findings;
        assert_eq!(
            findings(&fleet, None, "tdx")[1],
            "In the pool workers, no node can run tdx (gpu-node: FileMissing: there is no /tdx)."
        );
        assert!(findings(&fleet, Some("plain-a"), "gpu")[0].ends_with("FileMissing: there is no /gpu"));
        assert!(findings(&fleet, None, "gpu")[0].contains("asks for example.com/slots, which no node offers"));
        let status = fleet.nodes.get_mut("gpu-node").unwrap().status.as_mut().unwrap();
        status.allocatable = from_value(json!({"example.com/slots": "4"})).unwrap();
        assert!(!findings(&fleet, None, "gpu").concat().contains("slots"));
    }
}
