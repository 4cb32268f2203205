//! A world of one node.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sandbar_simulation::objects::{self, extension};
use sandbar_simulation::{Kind, Machine, World};
use serde_json::{Value, json};

pub const NODE: &str = "node";
pub const CONFIG: &str = "/etc/containerd/config.toml";

/// With a node that is not selected yet.
pub fn world(method: &str, disruption: &Value) -> (World, Arc<Machine>) {
    let mut world = World::default();
    world.add_node(NODE, "1.7.27");
    world.store().create(Kind::Pool, objects::pool(&json!({}), disruption));
    world.set_extension(extension(method, "one"));
    pass(&mut world, 1);
    let machine = Arc::clone(&world.nodes[NODE].machine);
    (world, machine)
}

pub fn pass(world: &mut World, minutes: u32) {
    for _ in 0..minutes {
        world.nodes.get_mut(NODE).unwrap().wake();
        world.settle(Duration::from_mins(1), |_| ());
    }
}

/// The node's phase, and why it is degraded.
pub fn standing(world: &World) -> String {
    let report = world.get(Kind::SandboxNode, NODE);
    let degraded = report["status"]["conditions"].as_array().unwrap().iter().find(|it| it["type"] == "Degraded");
    format!("{} {}", report["status"]["phase"].as_str().unwrap(), degraded.unwrap()["reason"].as_str().unwrap())
}

pub fn read(machine: &Machine, path: &str) -> Option<Vec<u8>> {
    machine.root.read(Path::new(path)).unwrap()
}

/// With release `one` enabled.
pub fn enabled(method: &str) -> (World, Arc<Machine>) {
    let (mut world, machine) = world(method, &json!({}));
    world.select(NODE, true);
    pass(&mut world, 1);
    assert_eq!(standing(&world), "Enabled AsExpected");
    (world, machine)
}

pub fn status(world: &World) -> Value {
    world.get(Kind::SandboxNode, NODE)["status"].clone()
}

pub fn edit_pool(world: &World, spec: &Value) {
    world.store().patch(Kind::Pool, objects::NAME, &json!({"spec": spec}));
}
