//! What the CRDs refuse, in which words, and what they fill in.

use sandbar_api::{SandboxExtension, SandboxPool};
use sandbar_tests::objects::{merge, pool};
use sandbar_tests::{Value, json};

use crate::support::{CLUSTER, accepted, assert_refused, digest, dry_run, extension};

fn with_spec(object: Value, spec: &Value) -> Value {
    merge(object, &json!({"spec": spec}))
}

/// In place of the method that [`extension`] has.
fn install(method: &Value) -> Value {
    let mut method = method.clone();
    method["preinstalled"] = Value::Null;
    json!({"install": method})
}

fn source(source: &Value) -> Value {
    install(&json!({"archive": {"sources": [source]}}))
}

fn url(url: &str) -> Value {
    source(&json!({"url": url, "digest": digest()}))
}

fn handler(field: &str, value: &Value) -> Value {
    json!({"handlers": [merge(json!({"name": "runsc"}), &json!({field: value}))]})
}

fn snapshotter(type_: &str, change: &Value) -> Value {
    json!({"snapshotters": [merge(json!({"name": "own", "type": type_}), change)]})
}

fn label(key: &str, value: &str) -> Value {
    json!({"nodeMetadata": {"labels": {key: value}}})
}

fn taint(key: &str, effect: &str) -> Value {
    json!({"nodeMetadata": {"taints": [{"key": key, "effect": effect}]}})
}

fn expression(expression: &Value) -> Value {
    json!({"nodeSelector": {"matchExpressions": [expression]}})
}

fn window(change: &Value) -> Value {
    json!({"rollout": {"windows": [merge(json!({"start": "22:00", "duration": "4h"}), change)]}})
}

fn check(change: &Value) -> Value {
    json!({"verification": {"checks": [merge(json!({"name": "dns", "image": "busybox"}), change)]}})
}

#[test]
fn a_malformed_extension_is_refused_with_its_remedy() {
    let (address, image) = ("https://example.com/a.tar", format!("example.com/a@{}", digest()));
    let key = "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n";
    for (spec, remedy) in [
        (json!({"runtime": "gvisor"}), r#"supported values: "Kata", "GVisor", "Custom""#),
        (json!({"version": 20_260_817}), "string"),
        (json!({"version": "1\n2"}), "on one line"),
        (json!({"handler": []}), "handler: field not declared"),
        (install(&json!({})), "set exactly one of"),
        (source(&json!({"url": address, "digest": digest(), "signature": {"publicKey": key}})), "give signature.url"),
        (source(&json!({"image": image, "signature": {"publicKey": key, "url": address}})), "none for an image"),
        (source(&json!({"image": image, "signature": {"publicKey": key.replace("PUBLIC", "PRIVATE")}})), "cosign.pub"),
        (json!({"install": {"rpmOstree": {"packages": ["kata"]}}}), "set exactly one of"),
        (install(&json!({"archive": {"sources": []}})), "add a source"),
        (
            install(
                &json!({"rpmOstree": {"packages": ["a"], "sources": [{"image": image}], "nodeExtensionsImage": true}}),
            ),
            "either sources or nodeExtensionsImage",
        ),
        (install(&json!({"sysext": {"sources": [{"url": address}]}})), "a url needs a digest"),
        (install(&json!({"rpmOstree": {"packages": []}})), "name a package"),
        (install(&json!({"rpmOstree": {"packages": ["--reboot"]}})), "with no option"),
        (source(&json!({})), "set either url or image"),
        (source(&json!({"url": address, "digest": digest(), "image": image})), "set either url or image"),
        (source(&json!({"url": address, "digest": "a".repeat(64)})), "write sha256: and 64 hex digits"),
        (source(&json!({"url": address, "digest": format!("{}\n", digest())})), "write sha256:"),
        (source(&json!({"url": address, "digest": digest(), "file": "bin/runsc"})), "a plain file name"),
        (source(&json!({"image": "example.com/a:latest"})), "pin the image by digest"),
        (source(&json!({"image": image, "digest": digest()})), "go with url only"),
        (source(&json!({"image": image, "arch": "x86_64"})), "amd64 (not x86_64)"),
        (url("ftp://example.com/a.tar"), "start the url with"),
        (url("file://relative/a.tar"), "start the url with"),
        (url("https://example.com/a b.tar"), "%20"),
        (url("https://me:pw@example.com/a.tar"), "remove the user name and password"),
        (url("file:///opt/%2e%2E/a.tar"), "without `..`"),
        (json!({"requires": {"devices": ["kvm"]}}), "a path under /dev"),
        (json!({"requires": {"devices": ["/dev/../etc/hosts"]}}), "a path under /dev"),
        (json!({"requires": {"kernelModules": ["-r"]}}), "one module's name"),
        (json!({"requires": {"cpuFlags": ["vmx svm"]}}), "vmx|svm"),
        (json!({"handlers": []}), "add a handler"),
        (json!({"handlers": [{"name": "a"}, {"name": "a"}]}), "the same name"),
        (json!({"runtime": "Custom"}), "set shim on each handler"),
        (handler("name", &json!("kata.qemu")), "lower-case letters"),
        (handler("name", &json!("runc")), "choose another name"),
        (handler("shim", &json!("../shim")), "without `..`"),
        (handler("baseConfig", &json!("etc/")), "give a file's path"),
        (handler("type", &json!("kata")), "io.containerd.kata.v2"),
        (handler("podAnnotations", &json!(["a\"b"])), "an annotation's key"),
        (handler("snapshotter", &json!("")), "a snapshotter's name"),
        (handler("verify", &json!("None")), r#""Handler", "Pod", "Sandbox""#),
    ] {
        assert_refused(dry_run(&with_spec(extension(), &spec)), remedy, &spec);
    }
}

#[test]
fn malformed_needs_snapshotters_and_oci_runtimes_are_refused_with_their_remedy() {
    let needs = [
        (json!({"arch": ["x86_64"]}), "amd64 (not x86_64)"),
        (json!({"devices": ["kvm"]}), "a path under /dev"),
        (json!({"kernelModules": ["-r"]}), "one module's name"),
        (json!({"cpuFlags": ["vmx svm"]}), "vmx|svm"),
        (json!({"files": [{"path": "sys/a"}]}), "an absolute path"),
        (json!({"files": [{"path": "/sys/../a"}]}), "an absolute path"),
        (json!({"files": [{"path": "/a", "contains": "Y|"}]}), "alternatives such as Y|1"),
        (json!({"files": [{"path": "/a", "contains": ""}]}), "give some text"),
    ];
    let needs =
        needs.iter().flat_map(|(it, remedy)| [(json!({"requires": it}), *remedy), (handler("requires", it), *remedy)]);
    let several =
        |all: [(&str, &str); 2]| json!({"snapshotters": all.map(|(name, it)| json!({"name": name, "type": it}))});
    let crun = json!({"name": "crun", "ociRuntime": "crun"});
    let oci = |change: Value| json!({"runtime": "Custom", "handlers": [merge(crun.clone(), &change)]});
    for (spec, remedy) in needs.chain([
        (several([("a", "Nydus"), ("a", "Erofs")]), "the same name"),
        (several([("a", "Erofs"), ("b", "Erofs")]), "has only once"),
        (snapshotter("Stargz", &json!({})), r#""Nydus", "Erofs""#),
        (snapshotter("Nydus", &json!({"name": "../a"})), "lower-case letters"),
        (snapshotter("Nydus", &json!({"name": "kubelet"})), "call it nydus"),
        (snapshotter("Nydus", &json!({"program": "../a"})), "without `..`"),
        (snapshotter("Nydus", &json!({"size": "1Gi"})), "only Blockfile and Devmapper"),
        (snapshotter("Erofs", &json!({"program": "a"})), "only Nydus has a program"),
        (snapshotter("Erofs", &json!({"device": "/dev/sdb"})), "for no other type"),
        (snapshotter("Blockfile", &json!({"size": "1GB"})), "in Mi or Gi"),
        (snapshotter("Devmapper", &json!({})), "set device for Devmapper"),
        (snapshotter("Devmapper", &json!({"device": "/var/pool.img"})), "a path under /dev"),
        (handler("ociRuntime", &json!("crun")), "`runtime: Custom` only"),
        (handler("guestPull", &json!(true)), "`runtime: Kata` only"),
        (handler("options", &json!("a = 1")), "map"),
        (oci(json!({"ociRuntime": "bin/"})), "give a file's path"),
        (oci(json!({"shim": "shim"})), "an OCI runtime has no shim"),
        (oci(json!({"type": "io.containerd.runc.v2"})), "an OCI runtime has no shim"),
        (oci(json!({"baseConfig": "a.toml"})), "use options"),
        (oci(json!({"config": "a = 1"})), "use options"),
    ]) {
        assert_refused(dry_run(&with_spec(extension(), &spec)), remedy, &spec);
    }
}

#[test]
fn a_malformed_pool_is_refused_with_its_remedy() {
    let rollout = |field: &str, value: Value| json!({"rollout": {field: value}});
    for (spec, remedy) in [
        (json!({"nodeSelector": null}), "spec.nodeSelector: Required"),
        (json!({"extensions": null}), "spec.extensions: Required"),
        (json!({"nodeSelector": {"sandbox": "true"}}), "sandbox: field not declared"),
        (json!({"nodeSelector": {"matchLabels": {"sandbox": true}}}), "string"),
        (json!({"nodeSelector": {"matchLabels": {"a b": "c"}}}), "a b: write a key as"),
        (json!({"nodeSelector": {"matchLabels": {"a": "b c"}}}), "use letters, digits"),
        (json!({"nodeSelector": {"matchLabels": {"handler.sandbar.dev/runsc": "true"}}}), "sets that label itself"),
        (expression(&json!({"key": "a", "operator": "Gt"})), "use In, NotIn"),
        (expression(&json!({"key": "a", "operator": "In"})), "give values with In"),
        (expression(&json!({"key": "a", "operator": "Exists", "values": ["b"]})), "none with Exists"),
        (json!({"extensions": ["GVisor"]}), "in lower case"),
        (json!({"extensions": ["a", "a"]}), "listed twice"),
        (label("sandbox", "yes"), "could never leave"),
        (merge(label("a", "b"), &expression(&json!({"key": "a", "operator": "DoesNotExist"}))), "could never leave"),
        (
            label("node-restriction.kubernetes.io/pci", "true"),
            "node-restriction.kubernetes.io/pci: Kubernetes protects",
        ),
        (label("topology.kubernetes.io/zone", "a"), "Kubernetes protects"),
        (label("node-role.kubernetes.io/control-plane", ""), "Kubernetes protects"),
        (label("handler.sandbar.dev/runsc", "true"), "belongs to sandbar"),
        (json!({"nodeMetadata": {"annotations": {"sandbar.dev/hold": ""}}}), "belongs to sandbar"),
        (taint("a", "NoExecute"), "would evict pods"),
        (taint("node.kubernetes.io/unschedulable", "NoSchedule"), "Kubernetes manages this taint"),
        (taint(sandbar_api::keys::CLOSED_TAINT, "NoSchedule"), "belongs to sandbar"),
        (json!({"startupTaints": ["a=b:NoSchedule"]}), "give only the taint's key"),
        (merge(taint("a", "NoSchedule"), &json!({"startupTaints": ["a"]})), "only one of them"),
        (rollout("maxUnavailable", json!(0)), "to stop a rollout set paused"),
        (rollout("maxUnavailable", json!("2")), "without quotes"),
        (rollout("maxUnavailable", json!("101%")), "from 1% to 100%"),
        (rollout("maxPreparing", json!(0)), "from 1 to 100000"),
        (rollout("canary", json!(-1)), "0 for no canary"),
        (rollout("soak", json!("1d")), "such as 90s or 1h30m"),
        (rollout("soak", json!("-1s")), "from 0s to 720h"),
        (rollout("soak", json!("99999h".repeat(5))), "from 0s to 720h"),
        (rollout("nodeDeadline", json!("0s")), "from 1s to 720h"),
        (window(&json!({"start": "24:00"})), "HH:MM"),
        (window(&json!({"days": ["Saturday"]})), r#""Sat""#),
        (window(&json!({"duration": "169h"})), "to 168h"),
        (window(&json!({"timeZone": "+02:00"})), "IANA time zone"),
        (json!({"disruption": {"runningSandboxes": "Force"}}), r#""Wait", "Evict""#),
        (json!({"disruption": {"drainTimeout": "soon"}}), "give a duration"),
        (json!({"disruption": {"barePods": "Keep"}}), r#""Wait", "Evict""#),
        (json!({"disruption": {"pendingRuntimeEdits": "Ignore"}}), r#""Wait", "Load""#),
        (json!({"disruption": {"outdatedGrace": "1w"}}), "from 0s to 720h"),
        (json!({"verification": {"interval": "30s"}}), "at least 1m, or 0s for never"),
        (json!({"verification": {"interval": "1d"}}), "give a duration"),
        (json!({"verification": {"checks": vec![json!({"name": "a", "image": "a"}); 2]}}), "the same name"),
        (check(&json!({"image": null})), "either image or podTemplate"),
        (check(&json!({"podTemplate": "dns"})), "either image or podTemplate"),
        (check(&json!({"image": null, "podTemplate": "dns", "command": ["true"]})), "goes with image only"),
        (check(&json!({"name": "DNS"})), "lower-case letters"),
        (check(&json!({"image": "busybox sh"})), "with no space"),
        (check(&json!({"handlers": ["gVisor"]})), "a handler's name"),
        (check(&json!({"timeout": "2h"})), "from 1s to 1h"),
    ] {
        assert_refused(dry_run(&with_spec(pool("least", &[]), &spec)), remedy, &spec);
    }
}

/// An object that the server takes and the types do not would be invisible to the controller.
#[test]
fn what_is_unusual_but_right_is_accepted_and_can_be_read() {
    for spec in [
        url("http://[fd00::1]:8080/a.tar?token=a@b"),
        url("file:///var/cache/a..b.tar"),
        source(&json!({"url": "https://example.com/runsc", "digest": format!("sha512:{}", "A".repeat(128))})),
        source(&json!({"image": format!("localhost:5000/a/b:1@{}", digest()), "osVersion": "9.6"})),
        install(&json!({"rpmOstree": {"packages": ["libstdc++", "kata-containers-3.21.0-1.el9"]}})),
        handler("config", &json!("\u{feff}# é\r\n[runsc_config]\r\n")),
        handler("podAnnotations", &json!([])),
        handler("guestPull", &json!(false)),
        handler("options", &json!({"SystemdCgroup": true, "IoUid": 0, "monitor_env": ["A=b"], "m": {"a": "b"}})),
        handler(
            "requires",
            &json!({"files": [{"path": "/sys/bus/pci/devices/*/vendor", "contains": "0x10de|0x1002"}]}),
        ),
        snapshotter("Devmapper", &json!({"device": "/dev/disk/by-path/pci-0000:00:1f.2-ata-2", "size": "512Mi"})),
        json!({"snapshotters": [{"name": "a", "type": "Nydus"}, {"name": "b", "type": "Nydus", "program": "/bin/n"}]}),
        json!({"runtime": "Custom", "requires": {"defaults": false}, "handlers": [{"name": "1", "shim": "/bin/shim"}]}),
    ] {
        let stored: SandboxExtension = serde_json::from_value(accepted(&with_spec(extension(), &spec))).unwrap();
        stored.spec.freeze("least").unwrap();
    }
    let durations = ["0", "1.5h", "1h30m", "720h", "250ms", "1µs"].map(|soak| json!({"rollout": {"soak": soak}}));
    for spec in durations.into_iter().chain([
        json!({"nodeSelector": {"matchLabels": null}}),
        json!({"rollout": {"maxUnavailable": "100%", "canary": 0}}),
        label("node-role.kubernetes.io/sandbox", ""),
        label("katacontainers.io/kata-runtime", "true"),
        json!({"verification": {"interval": "0s"}}),
        json!({"verification": {"interval": "1m", "checks": []}}),
        check(&json!({"command": ["sh", "-c", "true\n"], "timeout": "90s", "handlers": ["runsc"]})),
        check(&json!({"image": null, "podTemplate": "volume.check"})),
        taint("sandbox", "PreferNoSchedule"),
        window(&json!({"days": ["Sat", "Sun"], "timeZone": "America/Argentina/Buenos_Aires"})),
    ]) {
        let stored = serde_json::from_value::<SandboxPool>(accepted(&with_spec(pool("least", &[]), &spec)));
        assert!(stored.is_ok(), "{spec}: {stored:?}");
    }
}

/// Argo CD would show a default inside a list as a difference for ever.
#[test]
fn a_list_is_stored_as_it_was_written() {
    for (object, list) in [
        (extension(), "/spec/handlers"),
        (with_spec(extension(), &handler("requires", &json!({"arch": ["amd64"]}))), "/spec/handlers"),
        (with_spec(extension(), &snapshotter("Blockfile", &json!({}))), "/spec/snapshotters"),
        (with_spec(pool("least", &[]), &window(&json!({}))), "/spec/rollout/windows"),
        (with_spec(pool("least", &[]), &check(&json!({}))), "/spec/verification/checks"),
    ] {
        assert_eq!(accepted(&object).pointer(list).unwrap(), object.pointer(list).unwrap());
    }
}

#[test]
fn defaults_are_filled_in_and_a_new_object_does_not_look_finished() {
    let stored = accepted(&pool("least", &[]));
    assert_eq!(
        [&stored["spec"]["rollout"], &stored["spec"]["disruption"]],
        [
            &json!({"maxUnavailable": 1, "canary": 1, "maxPreparing": 100, "paused": false, "soak": "0s", "nodeDeadline": "15m"}),
            &json!({
                "runningSandboxes": "Wait", "reboot": "Automatic", "drainTimeout": "10m", "barePods": "Wait",
                "pendingRuntimeEdits": "Wait", "outdatedSandboxes": "Keep", "outdatedGrace": "0s",
            }),
        ]
    );
    let stored = accepted(&with_spec(pool("least", &[]), &window(&json!({}))));
    assert_eq!(stored["spec"]["rollout"]["nodeDeadline"], "15m");

    let node = json!({"apiVersion": "sandbar.dev/v1alpha1", "kind": "SandboxNode", "spec": {"nodeUID": "1"}});
    for object in [extension(), pool("new", &[]), node] {
        let object = merge(object, &json!({"metadata": {"name": "new"}}));
        assert_eq!(CLUSTER.apply(&object)["status"]["observedGeneration"], -1, "{}", object["kind"]);
    }
    // kubectl does not look a category up again by itself.
    CLUSTER.kubectl(&["api-resources"]);
    let tables = CLUSTER.kubectl(&["get", "sandbar", "--field-selector=metadata.name=new"]);
    for column in ["RUNTIME", "SELECTED", "PHASE"] {
        assert!(tables.contains(column), "{tables}");
    }
    assert_eq!(CLUSTER.kubectl(&["get", "sbe/new", "sbp/new", "sbn/new", "--output=name"]).lines().count(), 3);
}
