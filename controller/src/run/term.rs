//! One stretch of leading: fresh lists, then watches in and writes out.

use std::time::Duration;

use futures::stream::{self, BoxStream, FuturesUnordered};
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use k8s_openapi::api::node::v1::RuntimeClass;
use kube::Client;
use sandbar_api::keys::AGENT_SELECTOR;
use sandbar_api::{SandboxExtension, SandboxNode, SandboxPool};
use sandbar_service::watch::{Scope, watch};
use sandbar_service::{Event, Events, Health, Shutdown};

use super::election::Tenure;
use super::metrics::Metrics;
use super::send::send;
use crate::engine::{Core, Input, Outcome, Write};

/// News that is waiting already is taken in before a decision, but no more than this, so that writes go on.
const MOST_AT_ONCE: usize = 256;
/// Deadlines are by the wall clock, which may jump.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
const STUCK_AFTER: Duration = Duration::from_mins(2);

pub struct Term<'a> {
    pub client: &'a Client,
    pub namespace: &'a str,
    pub tenure: &'a Tenure,
    pub health: &'a Health,
    pub metrics: &'a Metrics,
    pub events: &'a Events,
}

impl Term<'_> {
    /// Returns after a shutdown, once every write has its answer.
    pub async fn run(&self, shutdown: &Shutdown) {
        let (mut core, mut inputs, mut writes) = (Core::default(), self.watches(), FuturesUnordered::new());
        while !shutdown.is_requested() {
            let _busy = self.health.busy("the controller's loop", STUCK_AFTER);
            let step = core.step(Timestamp::now());
            writes.extend(step.writes.into_iter().map(|write| self.write(write)));
            self.publish(step.events);
            self.report_health(&core);
            let until_due = step.wake_at.map(|at| Timestamp::now().duration_until(at).try_into().unwrap_or_default());
            tokio::select! {
                Some(first) = inputs.next() => {
                    let waiting = std::iter::from_fn(|| inputs.next().now_or_never().flatten());
                    let mut shows_in_metrics = false;
                    for input in std::iter::once(first).chain(waiting).take(MOST_AT_ONCE) {
                        shows_in_metrics |= matches!(input, Input::Pool(_) | Input::Extension(_));
                        core.observe(input, Timestamp::now());
                    }
                    if shows_in_metrics {
                        self.metrics.show(&core);
                    }
                }
                Some((write, outcome)) = writes.next() => core.written(&write, outcome, Timestamp::now()),
                () = tokio::time::sleep(until_due.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP)) => {}
                () = shutdown.requested() => {}
            }
            // The Lease is renewed on this thread too.
            tokio::task::yield_now().await;
        }
        while writes.next().await.is_some() {}
    }

    fn watches(&self) -> BoxStream<'static, Input> {
        let (client, all) = (|| self.client.clone(), &Scope::default());
        let agents = Scope {
            namespace: Some(self.namespace.to_owned()),
            labels: Some(AGENT_SELECTOR.to_owned()),
            ..all.clone()
        };
        let watches = [
            watch::<Node, _>(client(), all).map(Input::Node).boxed(),
            watch::<Pod, _>(client(), &agents).map(Input::AgentPod).boxed(),
            watch::<RuntimeClass, _>(client(), all).map(Input::RuntimeClass).boxed(),
            watch::<SandboxExtension, _>(client(), all).map(Input::Extension).boxed(),
            watch::<SandboxPool, _>(client(), all).map(Input::Pool).boxed(),
            watch::<SandboxNode, _>(client(), all).map(Input::SandboxNode).boxed(),
        ];
        stream::select_all(watches).boxed()
    }

    async fn write(&self, mut write: Write) -> (Write, Outcome) {
        if !self.tenure.is_valid() {
            return (write, Outcome::Unknown("the Lease has run out".to_owned()));
        }
        let outcome = send(self.client, self.namespace, &write).await;
        self.metrics.count(&write, &outcome);
        if outcome == Outcome::Stored {
            self.publish(std::mem::take(&mut write.events));
        }
        (write, outcome)
    }

    fn publish(&self, all: Vec<Event>) {
        for event in all {
            tracing::info!(
                kind = event.regarding.kind,
                name = event.regarding.name,
                reason = event.reason,
                "{}",
                event.note
            );
            let events = self.events.clone();
            tokio::spawn(async move { events.publish(event).await });
        }
    }

    fn report_health(&self, core: &Core) {
        match core.unsynced().next() {
            None => self.health.set_ready(),
            Some(kind) => self.health.set_unready(format!("no complete list of {} objects", kind.name())),
        }
    }
}
