//! Tables over made-up observations. The simulation runs the same code on files.

mod events;
mod proofs;
mod steps;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sandbar_api::{Desired, Grant, SandboxExtensionSpec, SandboxNodeSpec, Target};
use serde_json::{Value, from_value, json};

use super::{Context, Memory, Moment, Plan, conclude, decide};
use crate::model::{
    Action, Change, ChangeEvent, CriStatus, Difference, Event, Facts, Garbage, HostDiff, Layout, NodeView, Observed,
    ObservedRuntime, Output, Progress, Proven, Result, SandboxNodeView, State, View, resolve,
};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// A node whose container runtime is up.
struct Case {
    state: State,
    observed: Observed,
    memory: Memory,
    view: View,
}

/// gVisor with one handler of this name.
fn target(handler: &str, digest: &str) -> Target {
    let install = json!({"archive": {"sources": [{"url": "file:///gvisor.tar", "digest": digest}]}});
    let spec = json!({"runtime": "GVisor", "install": install, "handlers": [{"name": handler}]});
    Target::new(vec![from_value::<SandboxExtensionSpec>(spec).unwrap().freeze("gvisor").unwrap()])
}

fn grant(id: i64) -> Grant {
    from_value(json!({"id": id, "at": NOW, "allows": "Reboot"})).unwrap()
}

fn proven() -> Proven {
    Proven {
        handlers: Vec::new(),
        host: Some("here".into()),
        boot_id: "first".into(),
        at: NOW,
        request: None,
        checks: None,
    }
}

fn diff(target: &Target, differences: &[Difference]) -> Arc<HostDiff> {
    let resolved = resolve(target, &Facts::default(), &Layout { dir: "/sandbar".into() });
    let differences = differences.to_vec();
    Arc::new(HostDiff {
        resolved,
        differences,
        blocker: None,
        unmet: [].into(),
        node_wide: Vec::new(),
        skipped_bytes: 0,
        registered: [].into(),
        config_files: Vec::new(),
    })
}

fn began(target: &Target, grant: Grant) -> Event {
    let runtime = json!({"flavor": "Containerd", "unit": "containerd.service", "socket": "/sock", "config": "/config"});
    let (target, runtime, progress) = (target.clone(), from_value(runtime).unwrap(), Progress::default());
    let change =
        Change { target, grant, runtime, runtime_version: "2.1".into(), progress, failure: None, is_restore: false };
    Event::Began { change: Box::new(change), install_dir: "/sandbar".into(), at: NOW, is_repair: false }
}

impl Case {
    /// Settled on the version `aa`, under grant 1.
    fn settled() -> Self {
        let (good, mut state) = (target("runsc", "aa"), State::default());
        assert!(state.apply(began(&good, grant(1))));
        let runtime = state.change.as_ref().map(|change| change.runtime.clone());
        let observed = Observed {
            facts: Facts { boot_id: "first".into(), ..Facts::default() },
            install_dir: "/sandbar".into(),
            kvm: false,
            runtime: ObservedRuntime { runtime, version: Some("2.1".into()), cri: Ok(CriStatus::default()) },
            restart_harms_pods: Ok(false),
            loaded_config: None,
            pending_edit: None,
            last_good: diff(&good, &[]),
            change: None,
            desired: Some(diff(&good, &[])),
            next: None,
            omitted: [].into(),
            recheck: None,
            orphan: None,
            origins: [].into(),
            unaudited: Vec::new(),
            pods: None,
            is_only_node: false,
            guard_present: false,
            reboot_requested: None,
            garbage: Garbage::default(),
        };
        let handlers = from_value(json!([{"name": "runsc", "verified": "Sandbox"}])).unwrap();
        assert!(state.apply(Event::Change(
            grant(1),
            ChangeEvent::Verified(Proven { handlers, host: observed.fingerprint(), ..proven() })
        )));
        let spec =
            json!({"desired": Desired::new(good, grant(1)), "nodeUID": "", "runtimeClasses": {"runsc": "gvisor"}});
        let object: Value = json!({"spec": spec, "status": {"finished": {"grant": 1, "at": NOW}}});
        let node =
            NodeView { labels: [(sandbar_api::keys::ready_label("runsc"), "true".into())].into(), ..<_>::default() };
        let view = View { node, sandbox_node: SandboxNodeView::from(object), connected: true };
        Self { state, observed, memory: Memory::default(), view }
    }

    fn drifted(differences: &[Difference]) -> Self {
        Self::settled().with(|it| it.observed.last_good = diff(&target("runsc", "aa"), differences))
    }

    /// With grant 2, which it has not acted on.
    fn granted(target: &Target, differences: &[Difference]) -> Self {
        Self::settled().with(|it| {
            it.spec().desired = Some(Desired::new(target.clone(), grant(2)));
            it.observed.desired = Some(diff(target, differences));
        })
    }

    fn changing_to(target: &Target, differences: &[Difference]) -> Self {
        let case = Self::granted(target, differences).after(began(target, grant(2)));
        case.with(|it| it.observed.change.clone_from(&it.observed.desired))
    }

    /// To the version `bb`.
    fn upgrading(differences: &[Difference]) -> Self {
        Self::changing_to(&target("runsc", "bb"), differences)
    }

    fn guarded(self) -> Self {
        self.advanced(ChangeEvent::Guarded).with(|it| it.observed.guard_present = true)
    }

    fn after(self, event: Event) -> Self {
        self.with(|it| assert!(it.state.apply(event)))
    }

    fn advanced(self, event: ChangeEvent) -> Self {
        self.after(Event::Change(grant(2), event))
    }

    fn with(mut self, edit: impl FnOnce(&mut Self)) -> Self {
        edit(&mut self);
        self
    }

    fn spec(&mut self) -> &mut SandboxNodeSpec {
        self.view.sandbox_node.spec.as_mut().unwrap()
    }

    fn plan(&self) -> Plan {
        let Self { state, observed, memory, view } = self;
        decide(&Context { now: NOW, state, observed, memory, view: Some(view), guard_timeout: Duration::from_mins(1) })
    }

    /// The step, or else the first job.
    fn action(&self) -> Option<Action> {
        let Plan { action, jobs, .. } = self.plan();
        action.or(jobs.into_iter().next())
    }

    /// The next action ended so, long enough ago for any retry to be due.
    fn ended(mut self, output: Result<Output>) -> Self {
        let moment =
            Moment { now: NOW - Duration::from_hours(2), took: Duration::ZERO, chance: 0.0, is_shutting_down: false };
        let action = self.action().unwrap();
        let (_, event) = conclude(&mut self.memory, &self.state, &action, output, moment);
        event.into_iter().fold(self, Self::after)
    }
}
