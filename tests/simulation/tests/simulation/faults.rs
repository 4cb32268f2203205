//! A crash or a power cut after every single write, and a disk error at every host write.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use nix::errno::Errno;
use sandbar_simulation::objects::{self, extension, poisoned};
use sandbar_simulation::{Effect, Fault, Kind, SimulatedNode, World};
use serde_json::{Value, json};

use crate::is;

const NODE: &str = "node";
const HORIZON: Duration = Duration::from_mins(5);

#[test]
fn archives_survive_every_fault() {
    prove("archive", "1.7.27");
}

#[test]
fn system_extensions_survive_every_fault() {
    prove("sysext", "2.1.4");
}

#[test]
fn layered_packages_survive_every_fault() {
    prove("rpmOstree", "1.7.27");
}

#[test]
fn preinstalled_runtimes_survive_every_fault() {
    prove("preinstalled", "2.1.4");
}

#[test]
fn snapshotters_survive_every_fault() {
    let (mut fresh, machine) = crate::support::world("preinstalled", &json!({}));
    let with_nydus = |config| objects::with_nydus(extension("preinstalled", "one"), config);
    objects::offer_nydus(&machine);
    // It stays for good, so a failed change could not be compared with a host that never had it.
    machine.write("/var/lib/nydus/.sandbar", "");
    fresh.set_extension(with_nydus(""));
    fresh.settle(HORIZON, |_| ());
    let enabled = survives("preinstalled", "enable with Nydus", &fresh, &|world| world.select(NODE, true), "Enabled");
    let broken = |world: &World| world.set_extension(with_nydus("log.level = 'broken'"));
    survives("preinstalled", "rollback of Nydus", &enabled, &broken, "Failed");
    let disabled =
        survives("preinstalled", "disable with Nydus", &enabled, &|world| world.select(NODE, false), "Disabled");
    assert_eq!(disabled.nodes[NODE].machine.snapshot(), machine.snapshot());
}

#[test]
fn a_shutdown_in_mid_change_is_no_failure() {
    for passes in 0..16 {
        let (mut world, mut node) = just_granted();
        (0..passes).for_each(|_| node.pass());
        node.machine.begin_shutdown();
        (0..8).for_each(|_| node.pass());
        node.wake();
        world.nodes.insert(NODE.to_owned(), node);
        world.settle(HORIZON, |_| ());
        assert_eq!(End::of(&world).phase, "Enabled", "after {passes} passes");
    }
}

#[test]
fn the_guard_restarts_the_runtime_once_if_no_agent_returns_from_our_restart() {
    for was_restarted in [false, true] {
        let (_world, mut node) = just_granted();
        let at_boot = node.machine.starts();
        while !node.machine.guard_is_armed() || (was_restarted && node.machine.starts() == at_boot) {
            node.pass();
        }
        node.kill(Fault::Crash);
        node.run_guard(Duration::from_hours(1));
        assert_eq!(node.machine.starts() - at_boot, if was_restarted { 2 } else { 0 });
    }
}

/// A node that has its first grant and has not acted on it, taken out of its world.
fn just_granted() -> (World, SimulatedNode) {
    let mut world = World::default();
    world.add_node(NODE, "1.7.27");
    world.store().create(Kind::Pool, objects::pool(&json!({"paused": true}), &json!({})));
    world.set_extension(extension("archive", "one"));
    world.select(NODE, true);
    world.settle(HORIZON, |_| ());
    // The agent is set aside until the grant is there.
    let mut node = world.nodes.remove(NODE).unwrap();
    world.store().patch(Kind::Pool, objects::NAME, &json!({"spec": {"rollout": {"paused": false}}}));
    world.settle(HORIZON, |_| ());
    node.catch_up();
    (world, node)
}

fn prove(method: &str, containerd: &'static str) {
    let mut fresh = World::default();
    fresh.add_node(NODE, containerd);
    fresh.store().create(Kind::Pool, objects::pool(&json!({}), &json!({"runningSandboxes": "Evict"})));
    fresh.set_extension(extension(method, "one"));
    fresh.settle(HORIZON, |_| ());

    let enable = |world: &World| world.select(NODE, true);
    let enabled = survives(method, "enable", &fresh, &enable, "Enabled");
    enabled.nodes[NODE].machine.set_sandboxes(&["default/tenant"]);
    survives(method, "upgrade", &enabled, &|world| world.set_extension(extension(method, "two")), "Enabled");
    let disabled = survives(method, "disable", &enabled, &|world| world.select(NODE, false), "Disabled");
    assert_eq!(disabled.nodes[NODE].machine.snapshot(), fresh.nodes[NODE].machine.snapshot());
    let broken = |world: &World| world.set_extension(extension(method, "broken"));
    survives(method, "rollback of a failed probe", &enabled, &broken, "Failed");
    let poison = |world: &World| world.set_extension(poisoned(extension(method, "one")));
    survives(method, "rollback of a dead runtime", &enabled, &poison, "Failed");
}

/// Gives the world as the undisturbed change leaves it.
fn survives(method: &str, name: &str, start: &World, change: &dyn Fn(&World), phase: &str) -> World {
    let (old, mut undisturbed) = (End::of(start), start.duplicate());
    change(&undisturbed);
    // A run begins at the last of these before its fault. Each needs a container runtime to start its agent.
    let mut beginnings = BTreeMap::from([(0, undisturbed.duplicate())]);
    undisturbed.settle(HORIZON, |world| {
        let machine = &world.nodes[NODE].machine;
        if machine.served().is_some() {
            beginnings.entry(machine.effects().len()).or_insert_with(|| world.duplicate());
        }
    });
    let run = |at: usize, fault: Fault| {
        let (done, beginning) = beginnings.range(..=at).next_back().unwrap();
        let mut world = beginning.duplicate();
        let machine = world.nodes[NODE].machine.clone();
        machine.plan_fault(at - done, fault);
        world.settle(HORIZON, |_| ());
        assert!(machine.effects().len() > at - done, "the fault was not reached");
        if let Fault::LastingError(_) = fault {
            machine.heal();
            world.settle(HORIZON * 4, |_| ());
        }
        world
    };
    let (new, effects) = (End::of(&undisturbed), undisturbed.nodes[NODE].machine.effects());
    assert_eq!(new.phase, phase, "{method}, {name}: {}", undisturbed.get(Kind::SandboxNode, NODE));

    let faults = faults(method, &effects);
    for &(at, fault) in &faults {
        let _context = Context(format!("{method}, {name}: {fault:?} at point {at}, {:?}", effects[at]));
        let world = run(at, fault);
        let end = End::of(&world);
        let report = world.get(Kind::SandboxNode, NODE);
        if end.phase == "Failed" {
            assert!(is(&report, "Degraded") && !report["status"]["lastFailure"].is_null(), "{report}");
            // A node that failed to leave stays closed, as it is still to go.
            end.assert_like(
                &End { phase: end.phase.clone(), open: old.open && phase != "Disabled", ..old.clone() },
                false,
            );
        } else {
            end.assert_like(&new, true);
        }
    }
    // Past the test runner's capture.
    let line = format!("{method}, {name}: {} points, {} faulty runs\n", effects.len(), faults.len());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
    undisturbed
}

/// A crash at every point, and one more fault. The methods share most points, and take the others in turn.
/// `SANDBAR_FAULTS=all` asks for each at every point.
fn faults(method: &str, effects: &[Effect]) -> Vec<(usize, Fault)> {
    let [io, space, read_only] = [Errno::EIO, Errno::ENOSPC, Errno::EROFS].map(|errno| errno as i32);
    let of_writes = [Fault::PowerCut, Fault::Error(io), Fault::Error(space), Fault::LastingError(read_only)];
    let wants_all = std::env::var("SANDBAR_FAULTS").is_ok_and(|faults| faults == "all");
    let mut turn = objects::METHODS.iter().position(|known| *known == method).unwrap();
    let mut faults = Vec::new();
    for (at, effect) in effects.iter().enumerate() {
        let more = match effect {
            // After a crash between a temporary and its rename, a reboot finds nothing new.
            Effect::Rename => &[][..],
            Effect::Other(_) => &[Fault::PowerCut],
            Effect::HostWrite(_) if wants_all => &of_writes,
            Effect::HostWrite(_) => {
                turn = (turn + 1) % of_writes.len();
                &of_writes[turn..=turn]
            }
        };
        faults.extend([Fault::Crash].iter().chain(more).map(|fault| (at, *fault)));
    }
    faults
}

#[derive(Clone)]
struct End {
    phase: String,
    version: Value,
    open: bool,
    node: Value,
    served: String,
    files: BTreeMap<String, String>,
}

impl End {
    fn of(world: &World) -> Self {
        let (node, report, object) =
            (&world.nodes[NODE], world.get(Kind::SandboxNode, NODE), world.get(Kind::Node, NODE));
        let mut files = node.machine.snapshot();
        // It holds times and grants.
        files.entry("/var/lib/sandbar/state.json".into()).and_modify(String::clear);
        // How many probes have run is no matter, nor whether a rollback has used the reserve.
        let may_vary = |path: &str| path.starts_with("/run/sandbar") || path.ends_with("/reserve");
        files.retain(|path, _| !(may_vary(path) && node.machine.can_run("runsc")));
        let taints = object["spec"]["taints"].as_array().map_or(0, Vec::len);
        Self {
            phase: report["status"]["phase"].as_str().unwrap().to_owned(),
            version: report["status"]["configVersion"]["current"].clone(),
            open: node.is_open(),
            node: json!({"taints": taints, "cordoned": object["spec"]["unschedulable"] == true}),
            served: format!("{:?}", node.machine.served()),
            files,
        }
    }

    /// After a failure, the record of it and the download for a retry may stay.
    fn assert_like(&self, expected: &Self, exactly: bool) {
        let facts = |end: &Self| json!([end.phase, end.version, end.open, end.node, end.served]);
        assert_eq!(facts(self), facts(expected));
        let may_stay = |path: &str| {
            path == "/var/lib/sandbar"
                || ["state.json", "payloads"].iter().any(|it| path.starts_with(&format!("/var/lib/sandbar/{it}")))
        };
        let differs = |path: &&String| match (self.files.get(*path), expected.files.get(*path)) {
            (Some(_), None) => exactly || !may_stay(path),
            (found, wanted) => found != wanted,
        };
        let different: Vec<_> = self.files.keys().chain(expected.files.keys()).filter(differs).collect();
        assert!(different.is_empty(), "these differ: {different:?}");
    }
}

/// Says which run a panic was in.
struct Context(String);

impl Drop for Context {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("That was in {}", self.0);
        }
    }
}
