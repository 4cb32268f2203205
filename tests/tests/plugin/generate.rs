//! `init`, `import` and `upgrade`, against a mirror on loopback. The API server must accept what they print.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::thread;

use sandbar_api::SandboxExtensionSpec;
use sandbar_tests::{Object, Value, assert_has, json, lab_tool, repository, run, try_run};

use crate::program;
use crate::support::{CLUSTER, plugin};

/// The SHA-256 of `abc`.
const DIGEST: &str = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

/// Serves `abc` as every archive, and a checksum for gVisor's on amd64.
fn mirror() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let (status, body) = match head[0].split(' ').nth(1).unwrap() {
                "/20260928.0/x86_64/gvisor.tar.bz2.sha512" => ("200 OK", format!("{:0128}  gvisor.tar.bz2\n", 7)),
                "/20261005.1/x86_64/gvisor.tar.zstd.sha512" => ("200 OK", format!("{:0128}  gvisor.tar.zstd\n", 8)),
                "/" => ("200 OK", "<a>20260928.0/</a> <a>20261005.1/</a> <a>4.1.0/</a> nginx/9.9.9".to_owned()),
                "/20260928.0/aarch64/gvisor.tar.bz2" => ("200 OK", "abc".to_owned()),
                path if ["/4.1.0/", "/3.19.1/", "/nydus-snapshotter/"].iter().any(|it| path.starts_with(it)) => {
                    ("200 OK", "abc".to_owned())
                }
                _ => ("404 Not Found", String::new()),
            };
            write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
                .unwrap();
        }
    });
    url
}

/// With no kubeconfig and no proxy.
fn offline(words: &str) -> Result<String, String> {
    try_run(Command::new(program::path()).env_clear().current_dir(repository("")).args(words.split_whitespace()))
}

fn as_stored(printed: &str) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, printed).unwrap();
    let apply = ["apply", "--server-side", "--dry-run=server", "-o", "json", "-f"];
    serde_json::from_str(&run(CLUSTER.command("kubectl").args(apply).arg(file.path()))).unwrap()
}

#[test]
fn init_works_out_the_digests() {
    let mirror = mirror();
    let gvisor =
        as_stored(&offline(&format!("init gvisor --version 20260928.0 --name new --mirror {mirror}")).unwrap());
    let digests: Vec<_> =
        gvisor.items("/items/0/spec/install/archive/sources").iter().map(|it| it.text("/digest")).collect();
    assert_eq!(digests, [&format!("sha512:{:0128}", 7), DIGEST]);
    assert_eq!(gvisor["items"][2]["scheduling"]["nodeSelector"]["handler.sandbar.dev/runsc"], "true");

    let latest = offline(&format!("init gvisor --version latest --arch amd64 --mirror {mirror}")).unwrap();
    assert_has(&latest, &["/20261005.1/x86_64/gvisor.tar.zstd"]);

    let kata = as_stored(&offline(&format!("init kata --version latest --mirror {mirror} -o json")).unwrap());
    assert_eq!(kata.text("/items/0/spec/install/archive/sources/0/digest"), DIGEST);
    for words in ["kata --version 4.9.9", "gvisor --version 20200101"] {
        assert_has(&offline(&format!("init {words} --mirror {mirror}")).unwrap_err(), &["check --version"]);
    }
}

#[test]
fn what_is_imported_can_be_applied() {
    let mirror = mirror();
    for (words, left_out) in [
        ("kata-config.yaml".to_owned(), "log level"),
        ("kata-config-confidential.yaml".to_owned(), "no such handler"),
        (format!("values.yaml --version 4.1.0 --mirror {mirror}"), "someNewSetting"),
        (format!("values-hardware.yaml --version 4.1.0 --mirror {mirror}"), "goes away with kata-deploy"),
        (format!("values-env.yaml --mirror {mirror}"), "agent.installDir"),
    ] {
        let printed = offline(&format!("import -f controller/cli/samples/{words}")).unwrap();
        assert_has(&printed, &["# Not carried over:", left_out]);
        let mut stored = as_stored(&printed);
        assert_eq!(stored["items"][1]["kind"], "SandboxPool");
        let spec: SandboxExtensionSpec = serde_json::from_value(stored["items"][0]["spec"].take()).unwrap();
        spec.freeze("kata").unwrap();
    }
}

#[test]
fn helm_makes_the_same_objects_from_the_values_that_init_prints() {
    let init = format!("init kata --version 4.1.0 --name valued --runtime-class other --mirror {}", mirror());
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, offline(&format!("{init} --print values")).unwrap()).unwrap();
    let only = ["-s", "templates/sandboxes.yaml", "-s", "templates/runtime-classes.yaml", "-f"];
    let made =
        run(CLUSTER.command("helm").arg("template").arg(repository("manifests/chart")).args(only).arg(file.path()));
    let content = |printed: &str| {
        let brief = |it: &Value| json!([it["metadata"]["name"], it["spec"], it["overhead"], it["scheduling"]]);
        as_stored(printed).items("/items").iter().map(brief).collect::<Vec<_>>()
    };
    assert_eq!(content(&made), content(&offline(&init).unwrap()));
    assert_eq!(content(&made)[2][0], "other");
}

#[test]
fn the_chart_and_init_give_a_handler_the_same_overhead_and_key_by_its_name() {
    let shims = "qemu clh-azure fc stratovirt openvmm-azure-runtime-rs qemu-coco-dev qemu-nvidia-cpu qemu-snp \
                 qemu-tdx-runtime-rs qemu-se qemu-nvidia-gpu qemu-nvidia-gpu-tdx remote";
    let handlers = shims.split(' ').map(|shim| format!("kata-{shim}")).collect::<Vec<_>>().join(",");
    let init =
        format!("init kata --version 4.1.0 --runtime-class kata-qemu --handler {handlers} --mirror {}", mirror());
    let json =
        |flags: &str| serde_json::from_str::<Value>(&offline(&format!("{init} -o json {flags}")).unwrap()).unwrap();
    let mut values = json("--print values");
    values["sandboxes"]["kata"]["runtimeClasses"] = json!({});
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, values.to_string()).unwrap();
    let brief = |objects: &[Value]| -> BTreeMap<_, _> {
        let meant = objects.iter().filter(|it| !it.text("/kind").starts_with("Sandbox") && !it.is_null());
        meant.map(|it| (it.name().to_owned(), json!([it["overhead"], it["spec"]]))).collect()
    };
    let nfd = ["--api-versions", "nfd.k8s-sigs.io/v1alpha1/NodeFeatureRule"];
    for (flag, cluster) in [("", &[][..]), ("--key-slots", &nfd), ("", &[nfd[0], nfd[1], "--set", "keySlots=false"])] {
        let mut helm = lab_tool("helm");
        helm.args(["template", "manifests/chart", "-s", "templates/runtime-classes.yaml"]).args(cluster);
        let made = brief(&serde_saphyr::from_multiple(&run(helm.arg("-f").arg(file.path()))).unwrap());
        assert_eq!(made, brief(json(flag).items("/items")));
        let gpu = &made["kata-qemu-nvidia-gpu-tdx"][0]["podFixed"];
        assert_eq!((gpu.text("/memory"), gpu["tdx.intel.com/keys"] == "1"), ("10240Mi", !flag.is_empty()));
        assert_eq!(made.contains_key("sandbar-key-slots"), !flag.is_empty());
    }
}

#[test]
fn an_upgrade_changes_only_the_release_and_warns_of_the_objects_owner() {
    // The lab has a loopback of its own.
    let files = tempfile::tempdir().unwrap();
    for (version, file, digest) in [("20260928.0", "gvisor.tar.bz2", 7), ("20261005.1", "gvisor.tar.zstd", 8)] {
        let directory = files.path().join(version).join("x86_64");
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join(format!("{file}.sha512")), format!("{digest:0128}  {file}\n")).unwrap();
    }
    let mirror = format!("file://{}", files.path().display());
    let mut old = as_stored(
        &offline(&format!("init gvisor --version 20260928 --arch amd64 --name upgraded --mirror {mirror}")).unwrap(),
    )["items"][0]
        .take();
    old["metadata"] = json!({"name": "upgraded", "annotations": {"meta.helm.sh/release-name": "platform"}});
    old["spec"]["handlers"][0]["config"] = "# Ours.\n[runsc_config]\nplatform = 'kvm'\n".into();
    CLUSTER.apply(&old);
    let stored = || CLUSTER.get("sandboxextension", "upgraded");
    let mut new = old["spec"].clone();
    let url = format!("{mirror}/20261005.1/x86_64/gvisor.tar.zstd");
    new["install"]["archive"]["sources"] =
        json!([{"url": url, "digest": format!("sha512:{:0128}", 8), "arch": "amd64"}]);
    new["version"] = "20261005.1".into();

    assert_eq!(plugin().json("upgrade upgraded --version 20261005.1 --print objects")["spec"], new);
    let values = plugin().json("upgrade upgraded --version 20261005.1 --print values");
    assert_eq!(
        values["sandboxes"]["upgraded"]["extension"],
        json!({"version": new["version"], "install": new["install"]})
    );
    assert_has(&plugin().fails("upgrade upgraded --version 20200101.0"), &["check --version"]);
    assert_eq!(stored()["spec"], old["spec"]);

    let said = plugin().command("upgrade upgraded --version 20261005").output().unwrap();
    assert_has(&String::from_utf8_lossy(&said.stdout), &["20260928.0 -> 20261005.1"]);
    assert_has(&String::from_utf8_lossy(&said.stderr), &["the Helm release platform"]);
    assert_eq!(stored()["spec"], new);
    assert_has(stored().text("/metadata/annotations/kubernetes.io~1change-cause"), &["--version 20261005.1, by "]);
    assert_eq!(plugin().json("upgrade upgraded --version 20261005.1")["changed"], false);
}
