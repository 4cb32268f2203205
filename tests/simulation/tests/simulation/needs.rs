//! A handler goes where it can run. Hardware is files, laid into a node.

use std::path::Path;
use std::time::Duration;

use sandbar_api::keys;
use sandbar_simulation::objects::{self, extension};
use sandbar_simulation::{Kind, Machine, World};
use serde_json::{Value, json};

use crate::is;
use crate::support::{NODE, edit_pool, pass, standing, status, world};

const SWITCH: &str = "/sys/module/kvm_amd/parameters/sev_snp";
const ADAPTOR: &str = "/run/peerpod/hypervisor.sock";

/// Beside `runsc`, or in its place if that is the new one's name.
fn offer(world: &World, mut spec: Value, handler: &Value) {
    let (mut more, name) = (spec["handlers"][0].clone(), handler["name"].as_str().unwrap());
    more.as_object_mut().unwrap().extend(handler.as_object().unwrap().clone());
    spec["handlers"] = if name == "runsc" { json!([more]) } else { json!([spec["handlers"][0], more]) };
    world.store().create(Kind::RuntimeClass, objects::runtime_class(name));
    world.set_extension(spec);
}

fn special() -> Value {
    let file = json!({"path": "/sys/module/kvm_*/parameters/sev_snp", "contains": "Y|1"});
    json!({"name": "special", "requires": {"files": [file]}})
}

/// Of the ready labels, and then of the handlers that the node goes without.
fn handlers(world: &World, node: &str) -> String {
    let (object, report) = (world.get(Kind::Node, node), world.get(Kind::SandboxNode, node));
    assert!(object["spec"]["taints"].as_array().is_none_or(Vec::is_empty), "{object}");
    let labels = object["metadata"]["labels"].as_object().unwrap().keys();
    let open = labels.filter_map(|key| key.strip_prefix(&keys::ready_label(""))).map(str::to_owned);
    let omitted = report["status"]["omittedHandlers"].as_array().into_iter().flatten();
    let omitted = omitted.map(|it| format!("-{}:{}", it["name"].as_str().unwrap(), it["reason"].as_str().unwrap()));
    open.chain(omitted).collect::<Vec<_>>().join(" ")
}

fn why(world: &World) -> String {
    status(world)["omittedHandlers"][0]["message"].as_str().unwrap().to_owned()
}

fn remove(machine: &Machine, path: &str) {
    machine.root.remove(Path::new(path)).unwrap();
}

#[test]
fn a_node_gets_the_handlers_that_it_can_run_and_follows_its_hardware() {
    let (mut world, machine) = world("archive", &json!({}));
    let before = machine.snapshot();
    machine.write(SWITCH, "N\n");
    offer(&world, extension("archive", "one"), &special());
    world.select(NODE, true);
    pass(&mut world, 1);
    assert_eq!(handlers(&world, NODE), "runsc -special:FileMissing");
    assert!(why(&world).ends_with("sev_snp does not hold Y or 1") && !machine.served().unwrap().contains("special"));
    let pool = world.get(Kind::Pool, objects::NAME);
    assert!(is(&pool, "Ready"), "{pool}");
    assert_eq!(status(&world)["configVersion"]["current"], pool["status"]["configVersion"]);

    // New hardware costs a restart, and so waits for the node's turn.
    machine.set_sandboxes(&["default/tenant"]);
    edit_pool(&world, &json!({"rollout": {"paused": true}}));
    pass(&mut world, 1);
    let starts = machine.starts();
    machine.write(SWITCH, "Y\n");
    world.settle(Duration::from_mins(3), |_| ());
    assert_eq!((handlers(&world, NODE), machine.starts()), ("runsc".to_owned(), starts));
    edit_pool(&world, &json!({"rollout": {"paused": false}}));
    pass(&mut world, 1);
    assert_eq!((handlers(&world, NODE), machine.starts()), ("runsc special".to_owned(), starts + 1));
    assert_eq!(status(&world)["outdatedSandboxes"]["count"].as_u64().unwrap_or(0), 0);

    // A driver that is away for a while closes its handler, and no more.
    remove(&machine, "/sys");
    pass(&mut world, 1);
    assert_eq!(
        (handlers(&world, NODE), standing(&world)),
        ("runsc -special:FileMissing".into(), "Enabled AsExpected".into())
    );
    edit_pool(&world, &json!({"verification": {"interval": "1m"}}));
    pass(&mut world, 3);
    edit_pool(&world, &json!({"verification": {"interval": "0s"}}));
    pass(&mut world, 1);
    let probes = machine.probes();
    machine.write(SWITCH, "1\n");
    world.settle(Duration::from_mins(3), |_| ());
    assert_eq!(
        (handlers(&world, NODE), machine.starts(), machine.probes()),
        ("runsc special".to_owned(), starts + 1, probes + 1)
    );

    remove(&machine, "/sys");
    machine.set_sandboxes(&[]);
    world.select(NODE, false);
    pass(&mut world, 1);
    assert_eq!(machine.snapshot(), before);
}

#[test]
fn canaries_cover_a_handler_that_only_the_last_node_can_run() {
    let mut world = World::default();
    for name in ["a", "b", "c"] {
        world.add_node(name, "1.7.27");
        world.select(name, true);
    }
    world.nodes["c"].machine.write(SWITCH, "Y");
    world.store().create(Kind::Pool, objects::pool(&json!({"maxUnavailable": 3, "paused": true}), &json!({})));
    let mut broken = special();
    broken["config"] = "log_path = '/broken'".into();
    offer(&world, extension("archive", "one"), &broken);
    world.settle(Duration::from_mins(1), |_| ());
    edit_pool(&world, &json!({"rollout": {"paused": false}}));
    world.settle(Duration::from_mins(10), |_| ());
    let phases = ["a", "b", "c"].map(|name| world.get(Kind::SandboxNode, name)["status"]["phase"].clone());
    assert_eq!(phases, ["Enabled", "Disabled", "Failed"]);
}

#[test]
fn nvproxy_needs_a_driver_that_its_runsc_knows() {
    let driver =
        |version| format!("NVRM version: NVIDIA UNIX x86_64 Kernel Module  {version}\nGCC version:  gcc 12.2.0\n");
    for name in ["gpu", "runsc"] {
        let (mut world, machine) = world("archive", &json!({}));
        machine.write("/srv/supported-drivers", "535.183.06\n550.90.12\n");
        machine.write("/proc/driver/nvidia/version", driver("550.90.07"));
        offer(&world, extension("archive", "one"), &json!({"name": name, "config": "runsc_config.nvproxy = 'true'"}));
        world.select(NODE, true);
        pass(&mut world, 2);
        assert_eq!(why(&world), "the NVIDIA driver is 550.90.07, and this runsc knows 550.90.12, 535.183.06");
        assert!(!machine.served().unwrap().contains(name));
        assert_eq!(standing(&world), if name == "gpu" { "Enabled AsExpected" } else { "Ineligible AsExpected" });
        let effects = machine.effects().len();
        pass(&mut world, 3);
        assert_eq!(machine.effects().len(), effects);

        machine.write("/proc/driver/nvidia/version", driver("550.90.12"));
        pass(&mut world, 2);
        assert_eq!(handlers(&world, NODE), if name == "gpu" { "gpu runsc" } else { "runsc" });
    }
}

/// Kata, with gVisor's shim in the place of its own.
fn kata(machine: &Machine) -> Value {
    machine.write("/srv/kata.toml", "[hypervisor.qemu]\n");
    for path in
        ["/dev/kvm", "/dev/vhost-net", "/dev/vhost-vsock", "/sys/module/vhost_net/x", "/sys/module/vhost_vsock/x"]
    {
        machine.write(path, "");
    }
    let handler =
        json!({"name": "runsc", "shim": "/opt/preinstalled/containerd-shim-runsc-v1", "baseConfig": "/srv/kata.toml"});
    json!({"runtime": "Kata", "install": {"preinstalled": {}}, "handlers": [handler]})
}

#[test]
fn a_kata_handlers_name_asks_for_its_hardware() {
    let (mut world, machine) = world("archive", &json!({}));
    offer(&world, kata(&machine), &json!({"name": "kata-qemu-nvidia-gpu-snp"}));
    world.select(NODE, true);
    let gpu = "/sys/bus/pci/devices/0000:41:00.0";
    let bind = |driver: &str| {
        machine.root.link(&Path::new(gpu).join("driver"), &Path::new("../../drivers").join(driver)).unwrap();
    };
    let steps: [(&str, &dyn Fn()); 5] = [
        ("sev_snp does not exist", &|| machine.write(SWITCH, "Y")),
        ("no NVIDIA GPU", &|| machine.write(&format!("{gpu}/vendor"), "0x10de\n")),
        ("IOMMU is off", &|| machine.write("/sys/kernel/iommu_groups/0/type", "DMA")),
        ("bound to vfio-pci", &|| bind("nvidia")),
        ("bound to vfio-pci", &|| bind("vfio-pci")),
    ];
    for (lack, mend) in steps {
        pass(&mut world, 1);
        assert!(why(&world).contains(lack), "{}", why(&world));
        mend();
    }
    pass(&mut world, 1);
    assert_eq!(handlers(&world, NODE), "kata-qemu-nvidia-gpu-snp runsc");

    offer(&world, kata(&machine), &json!({"name": "kata-clh"}));
    remove(&machine, "/dev/kvm");
    machine.write("/dev/mshv", "");
    pass(&mut world, 1);
    assert_eq!(handlers(&world, NODE), "kata-clh -runsc:DeviceMissing");
}

#[test]
fn peer_pods_wait_for_their_adaptor_and_start_no_machine_unasked() {
    let (mut world, machine) = world("archive", &json!({}));
    let checks = json!([{"name": "any", "image": "busybox", "command": ["true"]}]);
    edit_pool(&world, &json!({"verification": {"interval": "1m", "checks": checks}}));
    let mut spec = kata(&machine);
    remove(&machine, "/dev");
    spec["handlers"][0]["name"] = "kata-remote".into();
    world.store().create(Kind::RuntimeClass, objects::runtime_class("kata-remote"));
    world.set_extension(spec.clone());
    world.select(NODE, true);
    pass(&mut world, 1);
    let pool = world.get(Kind::Pool, objects::NAME);
    assert!(!is(&pool, "Ready") && pool["status"]["conditions"].to_string().contains("cloud-api-adaptor"), "{pool}");

    machine.set_listening(Path::new(ADAPTOR), true);
    world.settle(Duration::from_mins(10), |_| ());
    assert_eq!((handlers(&world, NODE), machine.probes()), ("kata-remote".to_owned(), 0));
    machine.set_listening(Path::new(ADAPTOR), false);
    world.settle(Duration::from_mins(1), |_| ());
    assert_eq!(handlers(&world, NODE), "-kata-remote:WaitingForDependency");

    machine.set_listening(Path::new(ADAPTOR), true);
    spec["handlers"][0]["verify"] = "Sandbox".into();
    world.set_extension(spec);
    world.settle(Duration::from_mins(10), |_| ());
    assert_eq!((handlers(&world, NODE), machine.probes()), ("kata-remote".to_owned(), 1));

    // Beside another handler, the node serves that one meanwhile.
    machine.set_listening(Path::new(ADAPTOR), false);
    offer(&world, kata(&machine), &json!({"name": "kata-remote"}));
    pass(&mut world, 1);
    assert_eq!(handlers(&world, NODE), "runsc -kata-remote:WaitingForDependency");
    let pool = world.get(Kind::Pool, objects::NAME);
    assert!(!is(&pool, "Ready") && pool["status"]["conditions"].to_string().contains("cloud-api-adaptor"), "{pool}");
    machine.set_listening(Path::new(ADAPTOR), true);
    world.settle(Duration::from_mins(1), |_| ());
    assert_eq!(handlers(&world, NODE), "kata-remote runsc");
}
