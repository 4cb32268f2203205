//! `why pool/NAME`: each cause once, with its nodes and its remedy.

use anyhow::{Context, Result};
use jiff::Timestamp;
use sandbar_api::Reason;
use sandbar_api::conditions::{self, READY};
use sandbar_api::text::some_of;
use serde::Serialize;

use super::remedy::commands;
use crate::cluster::{Cluster, Fleet, Row};
use crate::commands::status::{self, Pool};
use crate::output::{Output, Page};

#[derive(Serialize)]
struct Report {
    pool: Pool,
    /// Worst first.
    causes: Vec<Cause>,
}

#[derive(Serialize)]
struct Cause {
    reason: Reason,
    nodes: Vec<String>,
    /// Of the first node, as the commands are.
    message: String,
    remedy: &'static str,
    commands: Vec<String>,
}

pub async fn run(cluster: &Cluster, fleet: &Fleet, name: &str, output: Output) -> Result<()> {
    output.show(&Report::of(fleet, name, &cluster.namespace().await, Timestamp::now())?, Report::page)
}

impl Report {
    fn of(fleet: &Fleet, name: &str, namespace: &str, now: Timestamp) -> Result<Self> {
        let pool = status::Report::of(fleet, &[name.to_owned()], now).pools.pop().context("the pool is gone")?;
        let mut causes: Vec<Cause> = Vec::new();
        for row @ Row { node, reason, message, .. } in &pool.nodes {
            let Some(reason) = reason else { continue };
            match causes.iter_mut().find(|cause| cause.reason == *reason) {
                Some(cause) => cause.nodes.push(node.clone()),
                None => causes.push(Cause {
                    reason: reason.clone(),
                    nodes: vec![node.clone()],
                    message: message.clone(),
                    remedy: reason.remedy(),
                    commands: commands(fleet, row, namespace),
                }),
            }
        }
        Ok(Self { pool, causes })
    }

    fn page(&self) -> Page {
        let mut page = Page::default();
        let said = status::summary(&mut page, &self.pool);
        for Cause { reason, nodes, message, remedy, commands } in &self.causes {
            let is_said = said.iter().any(|earlier| earlier.contains(message));
            let lines = [if is_said { "" } else { message }, remedy].into_iter().filter(|line| !line.is_empty());
            let why = format!("kubectl sandbar why {}", nodes[0]);
            let commands = commands.iter().chain([&why]).map(|command| format!("  {command}"));
            page.section(&format!("{reason} on {}:", some_of(nodes, 5)), lines.map(str::to_owned).chain(commands));
        }
        if let Some(ready) = conditions::find(&self.pool.conditions, READY).filter(|_| self.causes.is_empty()) {
            let reason = Reason::from(&ready.reason);
            page.section(
                &format!("{reason}:"),
                [reason.meaning(), reason.remedy()].into_iter().filter(|it| !it.is_empty()),
            );
        }
        let outdated = (self.pool.outdated_sandboxes > 0).then_some("kubectl sandbar pods -A --outdated");
        page.section("To see the sandboxes that run an older version:", outdated);
        page
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::sample;

    #[test]
    fn each_cause_with_its_remedy() {
        insta::assert_snapshot!(
            Report::of(&sample::fleet(), "workers", "ns", sample::now()).unwrap().page().render(false)
        );
    }
}
