//! A list is costly for the API server, so an agent asks for one only if its decision depends on it.

use sandbar_simulation::objects::{extension, runtime_class};
use sandbar_simulation::{Kind, Machine, World};
use serde_json::json;

use crate::support::{NODE, pass, standing, world};

fn lists_until(world: &mut World, machine: &Machine, end: &str) -> Vec<&'static str> {
    pass(world, 2);
    assert_eq!(standing(world), end);
    machine.take_lists()
}

#[test]
fn only_a_handler_that_goes_calls_for_pods_and_nothing_but_a_drain_for_nodes() {
    let (mut world, machine) = world("archive", &json!({}));
    machine.bind_pod(&json!({"metadata": {"namespace": "default", "name": "bare"}}));
    world.select(NODE, true);
    assert_eq!(lists_until(&mut world, &machine, "Enabled AsExpected"), [""; 0]);

    let mut spec = extension("archive", "two");
    world.set_extension(spec.clone());
    assert_eq!(lists_until(&mut world, &machine, "Enabled AsExpected"), [""; 0]);

    world.store().create(Kind::RuntimeClass, runtime_class("another"));
    spec["handlers"].as_array_mut().unwrap().push(json!({"name": "another"}));
    world.set_extension(spec);
    assert_eq!(lists_until(&mut world, &machine, "Enabled AsExpected"), [""; 0]);

    world.select(NODE, false);
    assert_eq!(lists_until(&mut world, &machine, "Disabled AsExpected"), ["pods"]);
}
