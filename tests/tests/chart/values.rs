//! What the chart makes of its values.

use sandbar_tests::objects::merge;
use sandbar_tests::{NAMESPACE, Object, Value, json};

use crate::support::{CLUSTER, accepted, assert_refused, digest, documents, extension, find, read, render};

fn entry(change: &Value) -> Value {
    merge(json!({"extension": extension()["spec"], "pool": {"nodeSelector": {}}}), change)
}

fn sandbox(change: &Value) -> Value {
    json!({"sandboxes": {"a": entry(change)}})
}

#[test]
fn the_schema_names_every_mistake_before_anything_is_installed() {
    let values = json!({
        "sandboxs": {},
        "image": {"repository": "example.com/sandbar:1", "tag": 1.1, "pullPolicy": "Sometimes"},
        "agent": {"installDir": "/var/lib/../..", "guardTimeout": 60, "proxy": {"htps": ""}, "maxUnavailable": 0},
        "controller": {"replicas": "two", "nodeSelector": {"infra": true}},
        "hooks": {"uninstallTimeout": "4 minutes"},
        "sandboxes": {
            "Upper": entry(&json!({})),
            "bare": {"pool": {}},
            "typo": entry(&json!({"extension": {"runtime": "gvisor"}, "pool": {"rollout": {"maxUnavailible": 1}}})),
        },
    });
    let refusal = render(&values, &[]).unwrap_err();
    for named in [
        "'sandboxs'",
        "/image/repository",
        "/image/tag",
        "/image/pullPolicy",
        "/agent/installDir",
        "/agent/guardTimeout",
        "'htps'",
        "/agent/maxUnavailable",
        "/controller/replicas",
        "/controller/nodeSelector/infra",
        "/hooks/uninstallTimeout",
        "'Upper'",
        "missing property 'extension'",
        "missing property 'nodeSelector'",
        "/sandboxes/typo/extension/runtime",
        "'maxUnavailible'",
    ] {
        assert!(refusal.contains(named), "{named} is not in:\n{refusal}");
    }
}

#[test]
fn values_that_contradict_each_other_are_refused() {
    let clash = json!({"extension": {"handlers": [{"name": "runsc"}, {"name": "gvisor"}]}});
    for (values, remedy) in [
        (json!({"probes": {"namespace": "default"}}), "a namespace of its own"),
        (sandbox(&json!({"runtimeClasses": {"gvisor": {}}})), "use one of: runsc"),
        (sandbox(&clash), "give this one another name"),
    ] {
        assert_refused(render(&values, &[]), remedy, &values);
    }
}

#[test]
fn entries_give_extensions_pools_and_runtime_classes() {
    let tainted = |key: &str| json!({"nodeMetadata": {"taints": [{"key": key, "effect": "NoSchedule"}]}});
    let handlers = json!([{"name": "kata-qemu"}, {"name": "kata-clh"}, {"name": "kata-fc"}, {"name": "kata-own"}]);
    let values = json!({"sandboxes": {
        "stable": entry(&json!({"pool": tainted("stable")})),
        "canary": entry(&json!({"pool": merge(tainted("canary"), &json!({"extensions": ["canary", "kata"]}))})),
        "kata": entry(&json!({
            "extension": {"runtime": "Kata", "handlers": handlers},
            "pool": null,
            "runtimeClasses": {"kata-fc": {"name": "fc", "overhead": {}}, "kata-own": {"create": false}},
        })),
        "removed": null,
    }});
    let mut made = render(&values, &[]).unwrap();
    made.retain(|object| object.label("app.kubernetes.io/component") == Some("sandbox"));
    let made: Vec<_> = made.iter().map(accepted).collect();
    let names = |kind: &str| made.iter().filter(|it| it["kind"] == kind).map(Object::name).collect::<Vec<_>>();
    assert_eq!(names("SandboxExtension"), ["canary", "kata", "stable"]);
    assert_eq!(names("SandboxPool"), ["canary", "stable"]);
    assert_eq!(names("RuntimeClass"), ["fc", "gvisor", "kata-clh", "kata-qemu"]);
    assert_eq!(find(&made, "SandboxPool", "stable")["spec"]["extensions"], json!(["stable"]));
    for object in &made {
        let wave = object["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"].as_str();
        assert_eq!(wave, (object["kind"] == "SandboxPool").then_some("1"), "pools must be deleted before the rest");
    }

    let class = |name: &str| find(&made, "RuntimeClass", name);
    let tolerated = |name: &str| class(name).items("/scheduling/tolerations").iter().map(|it| it.text("/key"));
    assert!(tolerated("gvisor").eq(["canary", "stable"]) && tolerated("fc").eq(["canary"]));
    assert_eq!(class("fc")["scheduling"]["nodeSelector"], json!({"handler.sandbar.dev/kata-fc": "true"}));
    let memory = ["kata-qemu", "kata-clh", "fc", "gvisor"].map(|name| class(name).text("/overhead/podFixed/memory"));
    assert_eq!(memory, ["320Mi", "130Mi", "", "32Mi"]);
}

#[test]
fn a_renamed_kata_handler_gets_the_overhead_of_its_shipped_config() {
    let handlers = json!([
        {"name": "cc", "baseConfig": "/opt/kata/share/defaults/kata-containers/configuration-qemu-snp.toml"},
        {"name": "kata-tdx", "baseConfig": "/etc/kata-containers/kata-tdx/configuration.toml"},
        {"name": "kata-se-team"},
    ]);
    let kata = entry(&json!({"extension": {"runtime": "Kata", "handlers": handlers}}));
    let made = render(&json!({"keySlots": true, "sandboxes": {"kata": kata}}), &[]).unwrap();
    for (name, overhead) in [
        ("cc", json!({"cpu": "1", "memory": "2Gi", "sev-snp.amd.com/esids": "1"})),
        ("kata-tdx", json!({"cpu": "1", "memory": "2Gi", "tdx.intel.com/keys": "1"})),
        ("kata-se-team", json!({"cpu": "250m", "memory": "320Mi"})),
    ] {
        assert_eq!(accepted(find(&made, "RuntimeClass", name))["overhead"]["podFixed"], overhead);
    }
}

#[test]
fn with_every_option_on_the_api_server_accepts_every_object() {
    let on = json!({"enabled": true, "labels": {"release": "prometheus"}});
    let pods =
        json!({"podLabels": {"a": "b"}, "podAnnotations": {"a": "b"}, "extraEnv": [{"name": "A", "value": "b"}]});
    let values = json!({
        "image": {"digest": digest(), "pullSecrets": ["registry"]},
        "agent": merge(pods.clone(), &json!({
            "runtime": {"socket": "/run/k3s/containerd/containerd.sock", "unit": "k3s.service", "config": "/etc/c.toml"},
            "proxy": {"https": "http://proxy:3128", "noProxy": "a,b"},
            "caBundle": {"configMap": "authority", "key": "root.pem"}, "pullSecrets": ["one", "two"],
        })),
        "controller": merge(pods, &json!({"replicas": 2})),
        "probes": {"pullSecrets": ["registry"], "resources": {"limits": {"cpu": 1, "memory": "64Mi"}, "requests": {}}},
        "openshift": true,
        "monitoring": {"podMonitor": on, "rules": on, "dashboard": on},
    });
    let rendered = render(&values, &["--is-upgrade"]).unwrap();
    let made: Vec<_> = rendered.iter().map(accepted).collect();
    for (kind, name) in [
        ("Job", "sandbar-upgrade-crds"),
        ("Job", "sandbar-disable-nodes"),
        ("PodDisruptionBudget", "sandbar-controller"),
        ("ResourceQuota", "sandbar-critical-pods"),
        ("SecurityContextConstraints", "sandbar-agent"),
        ("PodMonitor", "sandbar"),
    ] {
        find(&made, kind, name);
    }
    let rules = documents(&read("manifests/chart/monitoring/rules.yaml")).remove(0);
    assert_eq!(find(&made, "PrometheusRule", "sandbar")["spec"], rules);
    let dashboard = find(&made, "ConfigMap", "sandbar-dashboard").text("/data/sandbar.json");
    assert_eq!(dashboard, read("manifests/chart/monitoring/dashboard.json"));
    let agent = &find(&made, "DaemonSet", "sandbar-agent")["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(agent["image"], format!("localhost/sandbar@{}", digest()));
    assert!(agent.items("/env").contains(&json!({"name": "SANDBAR_NO_PROXY", "value": "a,b"})));
    let resources = r#"{"limits":{"cpu":"1","memory":"64Mi"}}"#;
    assert!(agent.items("/env").contains(&json!({"name": "SANDBAR_PROBE_RESOURCES", "value": resources})));
}

#[test]
fn probes_get_the_images_pull_secret_or_the_install_says_how() {
    let values = |name: &str| json!({"image": {"pullSecrets": [name]}});
    // The objects of `manifests/` are there already, and are no release's.
    let install = |name: &str| {
        let install = ["install", "sandbar", "manifests/chart", "--dry-run=server", "--take-ownership", "-o=json"];
        let set = format!("--set=image.pullSecrets={{{name}}}");
        CLUSTER.try_helm(&[&install[..], &["--namespace", NAMESPACE, &set]].concat())
    };
    let secret = CLUSTER.apply(&json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login", "namespace": NAMESPACE},
        "type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": "{}"},
    }));
    let release: Value = serde_json::from_str(&install("login").unwrap()).unwrap();
    let made = documents(release.text("/manifest"));
    let copy = accepted(find(&made, "Secret", "login"));
    assert_eq!([&copy["type"], &copy["data"]], [&secret["type"], &secret["data"]]);
    assert_eq!(copy.full_name(), "sandbar-probes/login");
    let settings = find(&made, "DaemonSet", "sandbar-agent").items("/spec/template/spec/containers/0/env");
    assert!(settings.contains(&json!({"name": "SANDBAR_PROBE_PULL_SECRETS", "value": "login"})));

    assert_refused(install("absent"), "no Secret sandbar-system/absent to copy", &"a missing Secret");
    let offline = |version| render(&values("login"), &["--kube-version", version]);
    assert_refused(offline("1.35.0-gke.1"), "set probes.pullSecrets={login}", &"a rendering with no cluster");
    offline("1.34.3").unwrap();
}

/// The probes' namespace enforces the restricted profile, so the API server judges the pods there.
#[test]
fn only_the_agent_is_privileged() {
    let rendered = render(&json!({}), &["--is-upgrade"]).unwrap();
    let metadata = json!({"name": "judged", "namespace": sandbar_api::keys::PROBE_NAMESPACE});
    CLUSTER.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
    for (kind, name) in
        [("Deployment", "sandbar-controller"), ("Job", "sandbar-upgrade-crds"), ("Job", "sandbar-disable-nodes")]
    {
        let spec = &find(&rendered, kind, name)["spec"]["template"]["spec"];
        assert_eq!(spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"], true);
        let spec = merge(spec.clone(), &json!({"serviceAccountName": "judged"}));
        accepted(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
    }
    let agent = &find(&rendered, "DaemonSet", "sandbar-agent")["spec"]["template"]["spec"];
    assert!(["hostPID", "hostNetwork", "hostIPC"].iter().all(|field| agent[field].is_null()));
}

#[test]
fn hooks_and_policies_can_be_turned_off() {
    let off =
        json!({"hooks": {"upgradeCRDs": false, "disableNodes": false}, "admissionPolicies": {"evictions": false}});
    let rendered = render(&off, &["--is-upgrade"]).unwrap();
    find(&rendered, "ValidatingAdmissionPolicy", "sandbar-agent-node");
    assert!(!rendered.iter().any(|it| it["kind"] == "Job" || it.name() == "sandbar-agent-evictions"));
    let rendered = render(&json!({"admissionPolicies": {"enabled": false}}), &[]).unwrap();
    assert!(!rendered.iter().any(|it| it.text("/kind").starts_with("ValidatingAdmission")));
}
