//! What a pod may set through annotations on a Kata handler.

use std::path::Path;
use std::time::Duration;

use sandbar_simulation::{Kind, World, objects};
use serde_json::{Value, json};

use crate::is;

const SHIPPED: &str = "\u{feff}[hypervisor.qemu]\r\nenable_annotations = ['kernel_params', 'enable_iommu']\r\n";

fn world(rollout: &Value) -> World {
    let mut world = World::default();
    for name in ["a", "b"] {
        world.add_node(name, "1.7.27");
        world.nodes[name].machine.write("/srv/configuration.toml", SHIPPED);
        world.select(name, true);
    }
    world.store().create(Kind::Pool, objects::pool(rollout, &json!({})));
    world
}

/// Gives what each node's container runtime passes on afterwards.
fn apply(world: &mut World, mut handler: Value) -> Vec<String> {
    handler["name"] = "runsc".into();
    handler["shim"] = "/opt/preinstalled/containerd-shim-runsc-v1".into();
    handler["baseConfig"] = "/srv/configuration.toml".into();
    let (install, requires) = (json!({"preinstalled": {}}), json!({"defaults": false}));
    world.set_extension(json!({"runtime": "Kata", "install": install, "requires": requires, "handlers": [handler]}));
    world.settle(Duration::from_mins(5), |_| ());
    let passed_on = world.nodes.values().map(|node| {
        let config = node.machine.root.read_text(Path::new("/etc/containerd/config.toml")).unwrap().unwrap();
        let list = config.lines().find_map(|line| line.trim().strip_prefix("pod_annotations = "));
        list.unwrap_or_default().replace("io.katacontainers.config.", "").replace('"', "")
    });
    passed_on.collect()
}

#[test]
fn by_default_only_what_the_config_enables_is_passed_on() {
    let enabling = |list: &str| json!({"config": format!("hypervisor.qemu.enable_annotations = {list}")});
    let mut world = world(&json!({}));
    for (handler, expected) in [
        (json!({}), "[hypervisor.enable_iommu, hypervisor.kernel_params]"),
        (enabling("['default_vcpus']"), "[hypervisor.default_vcpus]"),
        (enabling("['default_.*']"), "[hypervisor.*]"),
        (enabling("[]"), ""),
        (json!({"podAnnotations": ["io.katacontainers.*"]}), "[io.katacontainers.*]"),
        (json!({"podAnnotations": []}), ""),
    ] {
        assert_eq!(apply(&mut world, handler), [expected; 2]);
        assert!(is(&world.get(Kind::Pool, objects::NAME), "Ready"));
    }
}

#[test]
fn nodes_that_pass_on_everything_are_narrowed_inside_the_pools_window() {
    let mut world = world(&json!({}));
    apply(&mut world, json!({"podAnnotations": ["io.katacontainers.*"]}));
    let windows = json!([{"start": "18:00", "duration": "1h"}]);
    world.store().patch(Kind::Pool, objects::NAME, &json!({"spec": {"rollout": {"windows": windows}}}));
    assert_eq!(apply(&mut world, json!({})), ["[io.katacontainers.*]"; 2]);
    world.clock.pass(Duration::from_hours(6));
    assert_eq!(apply(&mut world, json!({})), ["[hypervisor.enable_iommu, hypervisor.kernel_params]"; 2]);
}
