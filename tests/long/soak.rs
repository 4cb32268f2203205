//! `make soak`: enables and disables three nodes again and again, while two of them are killed and rebooted at random.
//!
//! `SOAK_CYCLES` is the number of cycles in all, and `SOAK_SEED` picks the disturbances.
#![expect(clippy::expect_used, reason = "a test fails by panicking")]

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, thread};

use fastrand::Rng;
use sandbar_api::keys::RETRY_ANNOTATION;
use sandbar_tests::objects::{self, READY_LABEL, merge};
use sandbar_tests::{Cluster, GVISOR_KERNEL, Node, Object, json, wait_until};

/// Never disturbed, so that its agent and the controller live long enough to show a leak.
const CALM: &str = "node3";
const WARM_UP: u64 = 10;

type Tally = Mutex<BTreeMap<String, u32>>;

fn main() {
    let setting = |name, default| env::var(name).map_or(default, |value| value.parse().expect("a number"));
    let (cycles, seed, began) = (setting("SOAK_CYCLES", 300_u64).div_ceil(3), setting("SOAK_SEED", 1), Instant::now());
    let cluster = Cluster::with_nodes(&["1.6", "1.7", "2.1"]);
    cluster.install_chart(&format!("controller: {{nodeSelector: {{kubernetes.io/hostname: {CALM}}}}}"));
    cluster.apply_gvisor(&cluster.gvisor());
    cluster.apply(&merge(
        objects::pool("workers", &["gvisor"]),
        &json!({"spec": {"rollout": {"maxUnavailable": 3, "canary": 0}}}),
    ));
    let tally = Tally::default();
    thread::scope(|scope| {
        for (index, node) in (0..).zip(cluster.nodes()) {
            let tally = &tally;
            scope.spawn(move || soak(&node, cycles, Rng::with_seed(seed * 3 + index), tally));
        }
    });
    cluster.wait_for_pool("workers", 0);
    assert_eq!(cluster.list("pod", "app.kubernetes.io/component=probe").len(), 0, "a probe pod is left");
    println!("{} cycles with seed {seed} in {:.0?}: {:?}", cycles * 3, began.elapsed(), tally.lock().expect("a tally"));
}

fn soak(node: &Node, cycles: u64, mut random: Rng, tally: &Tally) {
    let (files, residue, mut warm) = (node.snapshot(), residue_of(node), None);
    for cycle in 1..=cycles {
        for phase in ["Enabled", "Disabled"] {
            node.label(objects::MEMBER_LABEL, (phase == "Enabled").then_some("true"));
            if node.name() != CALM && random.u8(0..4) == 0 {
                thread::sleep(Duration::from_millis(random.u64(0..3000)));
                count(tally, disturb(node, &mut random));
            }
            reach(node, phase, tally);
            assert_eq!(node.object().label(READY_LABEL).is_some(), phase == "Enabled");
            if phase == "Enabled" && cycle % 20 == 0 {
                let sandbox = node.run_sandbox(node.name());
                assert_eq!(sandbox.kernel(), GVISOR_KERNEL);
                sandbox.delete();
            }
        }
        node.assert_unchanged_since(&files);
        if cycle % WARM_UP == 0 {
            println!("{}: cycle {cycle} of {cycles}", node.name());
            warm = warm.or_else(|| (node.name() == CALM).then(|| footprints(node)));
        }
    }
    node.agent();
    wait_until("no process, file or mount to be left", || {
        Some(residue_of(node))
            .filter(|now| *now == residue)
            .ok_or_else(|| format!("{}, not {residue}", residue_of(node)))
    });
    node.run_pod(node.name()).delete();
    let Some(warm) = warm else { return };
    for ((name, before), (_, after)) in warm.into_iter().zip(footprints(node)) {
        println!("{name}: [heap KiB, threads, descriptors] went from {before:?} at cycle {WARM_UP} to {after:?}");
        assert!(after[0] <= before[0] + 1024 && after[1] <= before[1] + 1 && after[2] <= before[2] + 3, "{name} grows");
    }
}

fn disturb(node: &Node, random: &mut Rng) -> &'static str {
    match random.u8(0..10) {
        0 => {
            node.reboot();
            "reboots"
        }
        1 => {
            node.cut_power();
            node.power_on();
            node.wait_until_ready();
            "power cuts"
        }
        _ => {
            wait_until("an agent to kill", || node.try_sh("pids=$(pidof /sandbar-agent); kill -KILL $pids"));
            "agent kills"
        }
    }
}

/// A failure that is reported and rolled back is allowed, and counted.
fn reach(node: &Node, phase: &str, tally: &Tally) {
    loop {
        let report = node.wait_for(phase, |it| {
            let settled = it.is_current() && it["spec"]["next"].is_null() && !it.is("Progressing");
            let retried = it["spec"]["retry"] == it["spec"]["desired"]["grant"]["retry"];
            settled && (it["status"]["phase"] == phase || (it["status"]["phase"] == "Failed" && retried))
        });
        if report["status"]["phase"] == phase {
            return;
        }
        println!("{} failed, and is retried: {}", node.name(), report.condition("Degraded"));
        count(tally, &format!("failures ({})", report.condition("Degraded").text("/reason")));
        node.annotate(RETRY_ANNOTATION, Some(&fastrand::u64(..).to_string()));
        node.wait_for("the retry", |it| it["spec"]["retry"] != report["spec"]["retry"] || !it.is("Degraded"));
    }
}

fn count(tally: &Tally, what: &str) {
    *tally.lock().expect("a tally").entry(what.to_owned()).or_default() += 1;
}

/// Shims and guards that run, mounts that are not a pod's volumes, and our files.
fn residue_of(node: &Node) -> String {
    node.sh(
        "echo processes $(ps -eo args | grep -cE '^[^ ]*(runsc|sandbar-guard|containerd-shim)')
         echo mounts $(grep -vc /var/lib/kubelet /proc/1/mounts)
         echo files $(find /var/lib /etc/systemd /run/systemd/system -maxdepth 3 -name 'sandbar' -o -name 'sandbar-guard*')",
    )
}

fn footprints(node: &Node) -> [(&'static str, Vec<u64>); 2] {
    ["agent", "controller"].map(|name| {
        let script = format!(
            "cd /proc/$(pidof -s /sandbar-{name}); grep -E '^(RssAnon|Threads)' status | tr -dc '0-9\\n'; ls fd | wc -l"
        );
        (name, node.sh(&script).lines().map(|number| number.parse().expect("a number")).collect())
    })
}
