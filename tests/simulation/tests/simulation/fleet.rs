//! The real controller and real agents, through random label flips, edits, deletions, failures, lost objects, probes
//! with no answer, lag and restarts.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use sandbar_api::{SandboxExtensionSpec, SandboxNode, Target};
use sandbar_controller::engine::{Action, Write};
use sandbar_rules::{Fleet, Objects, is_installed};
use sandbar_simulation::objects::{self, NAME, extension};
use sandbar_simulation::{Effect, Fault, Kind, Obstacle, World};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::is;

const NODES: [&str; 5] = ["a", "b", "c", "d", "e"];
const STEPS: usize = 900;

/// `SANDBAR_SEEDS` asks for more seeds than the default.
#[test]
fn the_budget_holds_the_counts_add_up_ready_is_never_early_and_the_fleet_converges() {
    let seeds = std::env::var("SANDBAR_SEEDS").map_or(8, |seeds| seeds.parse().unwrap());
    let mut full_budgets = 0;
    for seed in 0..seeds {
        fastrand::seed(seed);
        let mut run = Run::new(seed);
        println!("seed {seed}: {}", run.method);
        for step in 1..=STEPS {
            run.step();
            if step % 150 == 0 {
                assert_the_plugin_agrees(run.world.duplicate());
            }
        }
        run.converge();
        full_budgets += u64::from(run.most_slots == run.budget);
    }
    assert!(full_budgets > seeds / 2, "the runs are too tame to test the budget");
}

struct Run {
    world: World,
    random: Rng,
    budget: usize,
    method: &'static str,
    most_slots: usize,
    /// Nodes whose SandboxNode was deleted while they held a slot, and whose agent has not reported since.
    lost: BTreeSet<String>,
    /// The `configVersion` whose sandboxes do not start.
    broken: String,
}

impl Run {
    fn new(seed: u64) -> Self {
        let (mut world, mut random) = (World::default(), Rng::with_seed(seed));
        let (budget, method) = (random.usize(1..=2), random.choice(objects::METHODS).unwrap());
        for name in NODES {
            world.add_node(name, random.choice(["1.7.27", "2.1.4"]).unwrap());
            world.select(name, random.bool());
        }
        let rollout =
            json!({"maxUnavailable": budget, "canary": random.u8(0..=2), "soak": random.choice(["0s", "20s"])});
        let disruption = json!({"runningSandboxes": random.choice(["Wait", "Evict"])});
        world.store().create(Kind::Pool, objects::pool(&rollout, &disruption));
        world.set_extension(extension(method, "one"));
        let broken: SandboxExtensionSpec = serde_json::from_value(extension(method, "broken")).unwrap();
        let broken = Target::new(vec![broken.freeze(NAME).unwrap()]).config_version;
        Self { world, random, budget, method, most_slots: 0, lost: BTreeSet::new(), broken }
    }

    fn step(&mut self) {
        let Self { world, random, .. } = self;
        let (name, now) = (random.choice(NODES).unwrap(), world.clock.now());
        match (random.u8(0..100), world.nodes.get_mut(name)) {
            (0..45, Some(node)) => {
                if random.u8(0..4) > 0 {
                    node.catch_up();
                }
                for _ in 0..random.u8(1..4) {
                    node.step();
                }
            }
            (45..70, _) => {
                for kind in Kind::ALL {
                    world.deliver(kind, random.choice([0, 1, 50, 50]).unwrap());
                }
                world.controller.decide(now).iter().for_each(|write| assert_honest(world, write));
            }
            (70..90, _) if !world.controller.in_flight.is_empty() => {
                let index = random.usize(..world.controller.in_flight.len());
                if random.u8(0..8) == 0 { world.controller.lose_reply(index, now) } else { world.land(index) }
            }
            (90..95, _) => world.clock.pass(Duration::from_secs(random.u64(1..20))),
            (95.., _) => self.disturb(name),
            _ => {}
        }
        let world = &self.world;
        let is_unheard = |name: &String| world.get(Kind::SandboxNode, name)["status"]["phase"].is_null();
        self.lost.retain(|name| world.nodes.contains_key(name) && is_unheard(name));
        assert_ne!(world.get(Kind::Pool, NAME)["status"]["lastVerified"]["configVersion"], self.broken);
        let slots: BTreeSet<_> = slots(world).into_iter().chain(&self.lost).collect();
        assert!(slots.len() <= self.budget, "{slots:?} hold slots, and the budget is {}", self.budget);
        self.most_slots = self.most_slots.max(slots.len());
    }

    fn disturb(&mut self, name: &str) {
        let Self { world, random, lost, .. } = self;
        match (random.u8(0..26), world.nodes.get_mut(name)) {
            (_, None) => world.add_node(name, "2.1.4"),
            (0..7, _) => world.select(name, random.u8(0..3) > 0),
            (7..9, _) => {
                world.set_extension(extension(self.method, random.choice(["one", "two", "two", "broken"]).unwrap()));
            }
            (9, _) => edit_pool(world, &json!({"spec": {"rollout": {"paused": random.u8(0..3) == 0}}})),
            (10 | 11, _) => retry(world, &random.u32(..).to_string()),
            (12, _) => world.delete_node(name),
            (13, _) => world.restart_controller(),
            (14 | 15, Some(node)) => {
                node.machine.plan_fault(random.usize(..30), random.choice([Fault::Crash, Fault::PowerCut]).unwrap());
            }
            (16, Some(node)) => node.machine.plan_fault(random.usize(..30), Fault::Error(5)),
            // Only on an untouched host: no rollback could save one that stopped taking its old config.
            (17, Some(node)) if !node.machine.snapshot().contains_key("/var/lib/sandbar") => {
                node.machine.become_allergic();
            }
            (18 | 19, Some(node)) => {
                let obstacles = [None, None, Some(Obstacle::Quota), Some(Obstacle::SlowNetwork)];
                node.machine.set_obstacle(random.choice(obstacles).unwrap());
            }
            // In mid-change it holds the backups, and no rollback could do without.
            (20, Some(node)) if node.is_open() && !node.machine.guard_is_armed() && self.method != "rpmOstree" => {
                node.machine.root.remove(Path::new("/var/lib/sandbar/state.json")).unwrap();
            }
            (21 | 22, _) => {
                lost.extend(slots(world).into_iter().filter(|it| *it == name).cloned());
                world.store().delete(Kind::SandboxNode, name);
            }
            (_, Some(node)) => {
                node.machine.set_sandboxes(if node.is_open() && random.bool() { &["default/tenant"] } else { &[] });
            }
        }
    }

    fn converge(&mut self) {
        let (world, budget) = (&mut self.world, self.budget);
        for node in world.nodes.values_mut() {
            node.machine.heal();
            node.machine.set_obstacle(None);
            node.machine.set_sandboxes(&[]);
            node.wake();
        }
        world.set_extension(extension(self.method, "two"));
        edit_pool(world, &json!({"spec": {"rollout": {"paused": false}}}));
        let check = |world: &World| assert!(slots(world).len() <= budget);
        world.settle(Duration::from_mins(10), check);
        // A node that lost its SandboxNode on its way out, unseen by any controller, keeps its files and must be shown.
        let (fleet, reports) = (as_the_plugin_sees(world), list::<SandboxNode>(world, Kind::SandboxNode));
        for name in reports.iter().filter(|it| is_installed(it)).filter_map(|it| it.metadata.name.as_ref()) {
            if fleet.pool_of(name).is_none() {
                world.select(name, true);
            }
        }
        retry(world, "at last");
        world.settle(Duration::from_mins(30), check);

        let pool = world.get(Kind::Pool, NAME);
        assert!(is(&pool, "Ready"), "{pool:#}");
        for (name, node) in &world.nodes {
            let selected = !world.get(Kind::Node, name)["metadata"]["labels"]["sandbox"].is_null();
            let installed = node.machine.snapshot().keys().any(|path| path.contains("sandbar"));
            let report = world.get(Kind::SandboxNode, name);
            assert_eq!([node.is_open(), node.machine.can_run("runsc"), installed], [selected; 3], "{report:#}");
        }

        let mut restarted = world.duplicate();
        restarted.clock.pass(Duration::from_hours(24));
        restarted.settle(Duration::from_hours(24), |_| ());
        assert_eq!(restarted.store().writes(), world.store().writes(), "a settled fleet wrote to the API server");
        let is_routine = |effect: &Effect| match effect {
            Effect::HostWrite(path) => path.ends_with("state.json"),
            effect => [Effect::Rename, Effect::Other("a probe")].contains(effect),
        };
        let mut effects = restarted.nodes.values().flat_map(|node| node.machine.effects());
        assert_eq!(effects.find(|effect| !is_routine(effect)), None, "a settled host was changed");
    }
}

fn edit_pool(world: &World, patch: &Value) {
    world.store().patch(Kind::Pool, NAME, patch);
}

fn retry(world: &World, value: &str) {
    edit_pool(world, &json!({"metadata": {"annotations": {"sandbar.dev/retry": value}}}));
}

/// The nodes with an unfinished or failed grant, by the store itself and not by anyone's cache.
fn slots(world: &World) -> Vec<&String> {
    let holds = |name: &&String| {
        let report = world.get(Kind::SandboxNode, name);
        let grants = [&report["spec"]["desired"]["grant"], &report["status"]["acceptedGrant"]];
        let grant = grants[usize::from(grants[0].is_null())];
        report["spec"]["nodeUID"] == world.get(Kind::Node, name)["metadata"]["uid"]
            && !grant.is_null()
            && ![&report["status"]["finished"]["grant"], &report["status"]["releasedGrant"]].contains(&&grant["id"])
            && grant["exempt"] != true
    };
    world.nodes.keys().filter(holds).collect()
}

fn list<T: DeserializeOwned>(world: &World, kind: Kind) -> Vec<T> {
    world.store().list(kind).map(|object| T::deserialize(&**object).unwrap()).collect()
}

fn as_the_plugin_sees(world: &World) -> Fleet {
    let (pools, extensions) = (list(world, Kind::Pool), list(world, Kind::Extension));
    let (nodes, reports) = (list(world, Kind::Node), list(world, Kind::SandboxNode));
    let classes = list(world, Kind::RuntimeClass);
    let objects = Objects {
        pools: pools.iter().collect(),
        extensions: extensions.iter().collect(),
        nodes: nodes.iter().collect(),
        sandbox_nodes: reports.iter().collect(),
        classes: Some(classes.iter().collect()),
        agents: None,
    };
    Fleet::new(&objects, world.clock.now())
}

/// Once the controller has caught up, with the agents standing still wherever they are.
fn assert_the_plugin_agrees(mut world: World) {
    for round in 0..40 {
        for kind in Kind::ALL {
            world.deliver(kind, usize::MAX);
        }
        world.controller.decide(world.clock.now());
        while !world.controller.in_flight.is_empty() {
            world.land(0);
        }
        // The last rounds take no time, so that no soak or deadline ends between the status and the rows.
        world.clock.pass(Duration::from_millis(if round < 30 { 100 } else { 0 }));
    }
    let (fleet, pool) = (as_the_plugin_sees(&world), world.get(Kind::Pool, NAME));
    let mut rows = json!({"serving": fleet.rows().iter().filter(|row| row.serving).count()});
    for state in fleet.rows().iter().map(|row| row.state.as_str()) {
        let count = &mut rows[state[..1].to_lowercase() + &state[1..]];
        *count = json!(count.as_u64().unwrap_or(0) + 1);
    }
    for (state, count) in pool["status"]["nodes"].as_object().unwrap() {
        let is_a_state = !["selected", "unproven"].contains(&state.as_str());
        assert!(!is_a_state || *count == rows[state].as_u64().unwrap_or(0), "{:#?} {pool:#}", fleet.rows());
    }
}

/// Judges a pool's new status by what the controller could know. Agents' reports are judged against their hosts.
fn assert_honest(world: &World, write: &Write) {
    let (Kind::Pool, Action::PatchStatus(patch)) = (write.kind, &write.action) else { return };
    let seen = &world.controller.seen;
    let mut store = sandbar_simulation::Store::default();
    store.create(Kind::Pool, Value::clone(&seen[&(Kind::Pool, NAME.to_owned())]));
    store.patch(Kind::Pool, NAME, &json!({"status": patch["status"]}));
    let pool = store.get(Kind::Pool, NAME).unwrap();

    let nodes =
        seen.iter().filter(|((kind, _), node)| *kind == Kind::Node && node["metadata"]["labels"]["sandbox"] == "true");
    let selected: Vec<_> =
        nodes.map(|((_, name), node)| (seen.get(&(Kind::SandboxNode, name.clone())), node)).collect();
    let count = |state: &str| pool["status"]["nodes"][state].as_u64().unwrap();
    let states =
        ["enabled", "enabling", "waitingToEnable", "failedToEnable", "ineligible", "held", "conflicted", "unknown"];
    assert_eq!([count("selected"), states.map(count).iter().sum()], [selected.len() as u64; 2], "{pool:#}");

    for (report, node) in selected.into_iter().filter(|_| is(pool, "Ready")) {
        let (report, version) = (report.unwrap(), &pool["status"]["configVersion"]);
        let verified = report["spec"]["nodeUID"] == node["metadata"]["uid"]
            && report["status"]["observedGeneration"] == report["metadata"]["generation"]
            && report["status"]["configVersion"]["current"] == *version
            && is(report, "Available");
        assert!(verified && count("disabling") + count("waitingToDisable") == 0, "Ready is early: {pool:#} {report:#}");
    }
}
