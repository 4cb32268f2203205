//! An upgrade is over when the old sandboxes are gone.

use sandbar_simulation::objects::{NAME, extension};
use sandbar_simulation::{Kind, World};
use serde_json::json;

use crate::is;
use crate::support::{edit_pool, enabled, pass, status};

fn outdated(world: &World) -> (i64, bool) {
    let pool = world.get(Kind::Pool, NAME);
    (pool["status"]["outdatedSandboxes"].as_i64().unwrap(), is(&pool, "SandboxesCurrent"))
}

#[test]
fn old_sandboxes_are_counted_and_evicted_when_the_pool_allows_and_new_ones_cause_no_write() {
    for method in ["archive", "sysext", "preinstalled"] {
        let (mut world, machine) = enabled(method);
        let first = status(&world)["configVersion"]["current"].take();
        machine.set_sandboxes(&["default/old"]);
        world.set_extension(extension(method, "two"));
        pass(&mut world, 1);
        let versions = json!([{"configVersion": first, "release": NAME, "pods": ["default/old"]}]);
        assert_eq!((outdated(&world), &status(&world)["outdatedSandboxes"]["versions"]), ((1, false), &versions));
        assert!(is(&world.get(Kind::Pool, NAME), "Ready"));

        let writes = world.store().writes();
        for pods in [&["default/old", "default/new"][..], &["default/old", "default/newer"]] {
            machine.set_sandboxes(pods);
            pass(&mut world, 1);
        }
        assert_eq!(world.store().writes(), writes);

        edit_pool(&world, &json!({"rollout": {"paused": true}, "disruption": {"outdatedSandboxes": "Evict"}}));
        pass(&mut world, 2);
        assert_eq!(machine.sandbox_count(), 2);
        edit_pool(&world, &json!({"rollout": {"paused": false}}));
        pass(&mut world, 2);
        assert_eq!((machine.sandbox_count(), outdated(&world)), (1, (0, true)), "{:#}", status(&world));
    }
}

#[test]
fn a_second_handler_outdates_no_sandbox_of_the_first() {
    let (mut world, machine) = enabled("archive");
    let mut spec = extension("archive", "one");
    spec["handlers"] = json!([{"name": "runsc"}, {"name": "second", "verify": "Handler"}]);
    let scheduling = json!({"nodeSelector": {"handler.sandbar.dev/second": "true"}});
    let class = json!({"metadata": {"name": "second"}, "handler": "second", "scheduling": scheduling});
    world.store().create(Kind::RuntimeClass, class);
    machine.set_sandboxes(&["default/tenant"]);
    world.set_extension(spec);
    pass(&mut world, 2);
    assert_eq!((status(&world)["handlers"].as_array().unwrap().len(), outdated(&world)), (2, (0, true)));
}

#[test]
fn a_shim_that_a_package_replaced_outdates_the_sandboxes_that_started_before() {
    let (mut world, machine) = enabled("preinstalled");
    machine.set_sandboxes(&["default/old"]);
    let shim = "/opt/preinstalled/containerd-shim-runsc-v1";
    // A file's time moves in ticks, and so may lag behind the sandbox's.
    let started = std::time::SystemTime::now();
    while machine.root.metadata(shim.as_ref()).unwrap().created().unwrap() <= started {
        machine.write(shim, "patched");
    }
    machine.set_sandboxes(&["default/old", "default/new"]);
    pass(&mut world, 1);
    let versions = json!([{"configVersion": "unknown", "pods": ["default/old"], "byStartTime": true}]);
    assert_eq!(status(&world)["outdatedSandboxes"]["versions"], versions);
}
