//! This build takes over the hosts and objects of release 0.1.0, settled and cut short in each kind of change: after
//! every effect on the state file, the runtime's config, the link or a process, and after every fifth of the others.
//!
//! `released/` was recorded from that release's own simulation, and is never edited. `zstd -dc` shows a file as JSON
//! lines. In `METHOD.jsonl.zst` each is a [`Moment`]; `states.jsonl.zst` has each shape of state file that it wrote.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sandbar_agent::model::State;
use sandbar_simulation::{Kind, RecordedFile, RecordedMachine, World};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

const NODE: &str = "node";
const HORIZON: Duration = Duration::from_mins(5);

#[derive(Deserialize)]
struct Moment {
    name: String,
    settled: bool,
    now: Timestamp,
    machine: RecordedMachine,
    /// Those that differ from the moment before. `None` is one that has gone.
    files: BTreeMap<String, Option<RecordedFile>>,
    /// The same, by `KIND/NAME`.
    objects: BTreeMap<String, Option<Value>>,
    /// Where a new agent of that release went from here.
    end: End,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct End {
    phase: String,
    config_version: String,
    open: bool,
    starts: u32,
    boots: u32,
    sandboxes: usize,
}

#[test]
fn archives_are_taken_over() {
    take_over("archive", "1.7.27");
}

#[test]
fn system_extensions_are_taken_over() {
    take_over("sysext", "2.1.4");
}

#[test]
fn layered_packages_are_taken_over() {
    take_over("rpmOstree", "1.7.27");
}

#[test]
fn preinstalled_runtimes_are_taken_over() {
    take_over("preinstalled", "2.1.4");
}

/// That release's guard may share the file with this build's agent.
#[test]
fn every_state_file_is_read_and_written_back_the_same() {
    for state in recorded::<Value>("states") {
        let written = State::parse(state.to_string().as_bytes()).unwrap().to_bytes().unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&written).unwrap(), state);
    }
}

fn recorded<T: DeserializeOwned>(name: &str) -> Vec<T> {
    let path = format!("{}/tests/simulation/released/{name}.jsonl.zst", env!("CARGO_MANIFEST_DIR"));
    let lines = zstd::decode_all(std::fs::File::open(path).unwrap()).unwrap();
    let all: Vec<T> = serde_json::Deserializer::from_slice(&lines).into_iter().map(Result::unwrap).collect();
    assert!(all.len() > 50, "{name} has only {} lines", all.len());
    all
}

fn update<T>(all: &mut BTreeMap<String, T>, changes: BTreeMap<String, Option<T>>) {
    for (key, change) in changes {
        match change {
            Some(value) => all.insert(key, value),
            None => all.remove(&key),
        };
    }
}

fn take_over(method: &str, containerd: &'static str) {
    let (mut files, mut objects, mut untouched) = (BTreeMap::new(), BTreeMap::new(), None);
    for moment in recorded::<Moment>(method) {
        println!("{}", moment.name);
        update(&mut files, moment.files);
        update(&mut objects, moment.objects);
        let mut world = World::default();
        world.clock.pass(moment.now.duration_since(world.clock.now()).unsigned_abs());
        world.add_node(NODE, containerd);
        let machine = Arc::clone(&world.nodes[NODE].machine);
        machine.restore(moment.machine, &files).unwrap();
        restore_objects(&mut world, &objects);
        // The first moment is before any pool has selected the node.
        let untouched = untouched.get_or_insert_with(|| machine.snapshot());

        let (end, orders) = (moment.end, world.get(Kind::SandboxNode, NODE));
        if moment.settled {
            machine.start_containers();
        }
        world.settle(HORIZON, |world| {
            assert!(!moment.settled || world.nodes[NODE].is_open() == end.open, "a settled node was closed or opened");
        });
        let report = world.get(Kind::SandboxNode, NODE);
        assert_eq!(report["status"]["phase"], end.phase, "{report}");
        assert_eq!(report["status"]["configVersion"]["current"], end.config_version, "{report}");
        assert_eq!(world.nodes[NODE].is_open(), end.open, "{report}");
        assert!(machine.starts() <= end.starts && machine.boots() <= end.boots, "it cost more than {end:?}");
        assert!(machine.sandbox_count() >= end.sandboxes, "a sandbox was ended");
        if moment.settled {
            assert_eq!(report["spec"]["desired"]["grant"]["id"], orders["spec"]["desired"]["grant"]["id"]);
        }

        world.select(NODE, false);
        world.settle(HORIZON, |_| ());
        let (report, left) = (world.get(Kind::SandboxNode, NODE), machine.snapshot());
        assert_eq!(report["status"]["phase"], "Disabled", "{report}");
        let paths = left.keys().chain(untouched.keys());
        let different: Vec<_> = paths.filter(|path| left.get(*path) != untouched.get(*path)).collect();
        assert!(different.is_empty(), "after the disable, these differ: {different:?}");
    }
}

fn restore_objects(world: &mut World, objects: &BTreeMap<String, Value>) {
    for (key, object) in objects {
        let (kind, name) = key.split_once('/').unwrap();
        let kind = Kind::ALL.into_iter().find(|known| format!("{known:?}") == kind).unwrap();
        // The edit gives it back the UID and the generation that creating it replaces.
        world.store().delete(kind, name);
        world.store().create(kind, object.clone());
        world.store().edit(kind, name, None, |stored| stored.clone_from(object));
    }
    world.restart_controller();
}
