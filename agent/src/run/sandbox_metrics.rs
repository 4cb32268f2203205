//! Metrics of the running sandboxes. They are gathered for each scrape, and at no other time.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use prometheus_client::encoding::text::encode_registry;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use sandbar_api::{FrozenExtension, Runtime as Kind};
use sandbar_runtime_config::Runtime;
use sandbar_service::Page;

use super::runtime_metrics;
use crate::host::{Linux, PodUsage, Root, Usage};
use crate::model::{Layout, Observed, Origin, Sandbox};

/// Within the ten seconds that Prometheus gives a scrape.
const PATIENCE: Duration = Duration::from_secs(8);

type Labels = Vec<(&'static str, String)>;

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct MetricsArgs {
    /// Add each sandboxed pod's and container's memory and CPU to /metrics.
    #[arg(long, env = "SANDBAR_POD_METRICS")]
    pod_metrics: bool,
    /// Serve Kata's and runsc's own metrics at /metrics/runtime.
    #[arg(long, env = "SANDBAR_RUNTIME_METRICS")]
    runtime_metrics: bool,
}

/// What the last pass saw, which is what the status counts too.
#[derive(Clone, Default)]
pub(super) struct Inventory(Arc<Mutex<Option<Arc<Observed>>>>);

pub(super) struct Running {
    pub runtime: Runtime,
    pub ours: Vec<Ours>,
}

/// A running sandbox on one of our handlers.
pub(super) struct Ours {
    pub sandbox: Sandbox,
    pub release: String,
    pub kind: Option<Kind>,
    /// Its handler's directory, in its version.
    pub dir: PathBuf,
}

impl Inventory {
    pub fn take_in(&self, observed: &Arc<Observed>) {
        let observed = (!observed.origins.is_empty()).then(|| Arc::clone(observed));
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = observed;
    }

    fn get(&self) -> Option<Running> {
        let observed = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()?;
        let layout = Layout { dir: observed.install_dir.clone() };
        let ours = observed.sandboxes().iter().filter_map(|sandbox| {
            let (origin, handler) = (observed.origins.get(&sandbox.id)?, &sandbox.handler);
            let extension = origin.target().and_then(|target| target.extension_of(handler));
            Some(Ours {
                sandbox: sandbox.clone(),
                release: extension.map_or_else(|| Origin::UNKNOWN.to_owned(), FrozenExtension::release),
                kind: origin.resolved.as_ref().and_then(|it| it.target.extension_of(handler)).map(|it| it.runtime),
                dir: layout.version(&origin.version).join(handler),
            })
        });
        Some(Running { runtime: observed.runtime.runtime.clone()?, ours: ours.collect() })
    }
}

pub(super) fn pages(args: MetricsArgs, root: &Root, system: &Arc<Linux>, inventory: &Inventory) -> Vec<Page> {
    let (linux, known, mut cpu) = (Arc::clone(system), inventory.clone(), CpuTotals::default());
    let usage = Page::new("/metrics", move || {
        let Some(running) = known.get() else { return String::new() };
        let ids: Vec<_> = running.ours.iter().map(|it| it.sandbox.id.as_str()).collect();
        let usage = linux.usage(&running.runtime.socket, &ids, PATIENCE).into_iter().collect();
        render(&running.ours, &usage, &mut cpu, args.pod_metrics)
    });
    let (root, linux, known) = (root.clone(), Arc::clone(system), inventory.clone());
    let gather =
        move || known.get().map(|it| runtime_metrics::gather(&root, &linux, &it, PATIENCE)).unwrap_or_default();
    [usage].into_iter().chain(args.runtime_metrics.then(|| Page::new("/metrics/runtime", gather))).collect()
}

/// A sum over the running sandboxes would fall whenever one ends, so each scrape adds what is new.
#[derive(Default)]
struct CpuTotals {
    by_sandbox: BTreeMap<String, Duration>,
    by_release: BTreeMap<Labels, Duration>,
}

/// A gauge of memory and a counter of CPU time.
#[derive(Default)]
struct UsageFamilies(Family<Labels, Gauge<u64, AtomicU64>>, Family<Labels, Counter<f64, AtomicU64>>);

impl UsageFamilies {
    fn register(registry: &mut Registry, name: &str) -> Self {
        let this = Self::default();
        registry.register(format!("{name}_memory_bytes"), "The working set", this.0.clone());
        registry.register(format!("{name}_cpu_seconds"), "CPU time", this.1.clone());
        this
    }

    fn add(&self, labels: &Labels, usage: Usage) {
        usage.memory_bytes.map(|bytes| self.0.get_or_create(labels).inc_by(bytes));
        usage.cpu.map(|time| self.1.get_or_create(labels).inc_by(time.as_secs_f64()));
    }
}

fn render(ours: &[Ours], usage: &BTreeMap<usize, PodUsage>, cpu: &mut CpuTotals, per_pod: bool) -> String {
    let (mut registry, running) = (Registry::with_prefix("sandbar"), Family::<Labels, Gauge>::default());
    registry.register("sandboxes_running", "Running sandboxes", running.clone());
    let [all, pods, containers] =
        ["sandboxes", "pod", "container"].map(|it| UsageFamilies::register(&mut registry, it));
    let before = std::mem::take(cpu);
    for (index, Ours { sandbox, release, .. }) in ours.iter().enumerate() {
        let group = vec![("handler", sandbox.handler.clone()), ("release", release.clone())];
        let whole = usage.get(&index).map(PodUsage::whole).unwrap_or_default();
        running.get_or_create(&group).inc();
        all.add(&group, Usage { cpu: None, ..whole });
        let last = before.by_sandbox.get(&sandbox.id).copied().unwrap_or_default();
        let total =
            cpu.by_release.entry(group.clone()).or_insert(before.by_release.get(&group).copied().unwrap_or_default());
        *total += whole.cpu.unwrap_or(last).saturating_sub(last);
        cpu.by_sandbox.insert(sandbox.id.clone(), whole.cpu.unwrap_or(last));

        let Some(usage) = usage.get(&index).filter(|_| per_pod) else { continue };
        // A scrape's own labels are named namespace, pod and container.
        let pod = [("pod_namespace", sandbox.pod.namespace.clone()), ("pod_name", sandbox.pod.name.clone())];
        let pod = [&pod[..], &group].concat();
        pods.add(&pod, whole);
        for (name, usage) in usage.containers() {
            containers.add(&[&pod[..], &[("container_name", name.to_owned())]].concat(), usage);
        }
    }
    for (group, total) in &cpu.by_release {
        all.add(group, Usage { cpu: Some(*total), memory_bytes: None });
    }
    let mut text = String::new();
    encode_registry(&mut text, &registry).map(|()| text).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;

    fn ours(id: &str) -> Ours {
        let sandbox = Sandbox { id: id.into(), pod: "shop/web".into(), handler: "runsc".into(), ..Sandbox::default() };
        Ours { sandbox, release: "gvisor 1".into(), kind: None, dir: PathBuf::new() }
    }

    /// As the container runtime encodes it: this many nanoseconds, and as many bytes.
    fn used(amount: u8) -> PodUsage {
        PodUsage::decode([0x0a, 4, 0x12, 2, 8, amount, 0x12, 4, 0x12, 2, 8, amount].as_slice()).unwrap()
    }

    #[test]
    fn cpu_time_does_not_fall_when_a_sandbox_ends_or_gives_no_answer() {
        let mut cpu = CpuTotals::default();
        let page = render(&[ours("a"), ours("b")], &[(0, used(10)), (1, used(20))].into(), &mut cpu, false);
        for line in ["running{handler=\"runsc\",release=\"gvisor 1\"} 2\n", "gvisor 1\"} 30\n"] {
            assert!(page.contains(line) && !page.contains("pod_name"), "{page}");
        }
        render(&[ours("b")], &BTreeMap::new(), &mut cpu, false);
        assert!(render(&[ours("b")], &[(0, used(25))].into(), &mut cpu, true).contains("pod_name=\"web\""));
        assert_eq!(cpu.by_release.into_values().collect::<Vec<_>>(), [Duration::from_nanos(35)]);
    }
}
