//! The launcher's work: it picks the version for a container, and links it into the container's bundle.
//!
//! It needs no agent. A sandbox keeps the version that it began with, for every container that it ever starts.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use sandbar_api::{PodName, Runtime};
use sandbar_runtime_config::SHIM_CONFIG_FILE;
use serde::Deserialize;
use serde_json::Value;

use super::handlers::annotations;
use super::{debug, launcher, pins};
use crate::host::Root;
use crate::model::Layout;
use crate::model::layout::CONTAINERS_DIR;

const SPEC: &str = "config.json";
/// The sandbox's id, the pod's namespace and its name, as containerd gives them and as CRI-O does.
const CONTAINERD: [&str; 3] =
    ["io.kubernetes.cri.sandbox-id", "io.kubernetes.cri.sandbox-namespace", "io.kubernetes.cri.sandbox-name"];
const CRIO: [&str; 3] = ["io.kubernetes.cri-o.SandboxID", "io.kubernetes.pod.namespace", "io.kubernetes.pod.name"];

#[derive(Default, Deserialize)]
struct Spec {
    #[serde(default)]
    annotations: BTreeMap<String, String>,
}

/// Whose a container is, by its bundle's spec.
struct Container {
    /// Of its sandbox.
    pin: PathBuf,
    pod: PodName,
    is_crio: bool,
}

impl Container {
    fn read(bundle: &Path, id: &str, spec: &Path) -> io::Result<Self> {
        let Spec { annotations } = serde_json::from_slice(&fs::read(spec)?)?;
        // CRI-O passes on all that a pod says, so a container's word for its sandbox counts only if that is CRI-O's own.
        let is_crio = annotations.contains_key(CRIO[0])
            && (bundle.ends_with("userdata") || !annotations.contains_key(CONTAINERD[0]));
        let [sandbox, namespace, name] =
            if is_crio { CRIO } else { CONTAINERD }.map(|key| annotations.get(key).map_or("", |it| it));
        let pin = pins::of_sandbox(sandbox).or_else(|| pins::of_sandbox(id)).ok_or(ErrorKind::InvalidInput)?;
        Ok(Self { pin, pod: PodName::new(namespace, name), is_crio })
    }
}

/// A call of a registered shim, `INSTALL_DIR/current/HANDLER/SHIM`.
pub struct Launch {
    layout: Layout,
    handler: String,
}

impl Launch {
    pub fn of(called: &Path) -> Option<Self> {
        let (handler_dir, layout) = (called.parent()?, Layout { dir: called.ancestors().nth(3)?.to_owned() });
        let handler = handler_dir.file_name()?.to_str()?.to_owned();
        (called.is_absolute() && handler_dir.parent()? == layout.current()).then_some(Self { layout, handler })
    }

    /// The real shim, for a call whose working directory is `bundle`. `id` is the value of its flag `-id`.
    pub fn prepare(&self, root: &Root, bundle: &Path, id: Option<&str>) -> io::Result<PathBuf> {
        let (link, spec) = (self.layout.pinned_in(bundle, &self.handler), root.locate(&bundle.join(SPEC))?);
        let dir = match (id, root.link_target(&link)) {
            (Some(_), Some(dir)) if bundle != Path::new("/") => dir,
            (Some(id), _) if spec.is_file() => self.enter(root, bundle, id, &spec)?,
            // A runtime asks a shim for its version, or cleans up after a container that never started.
            _ => root.resolve(&self.layout.pinned(&self.handler))?,
        };
        pins::shim_in(root, &dir).ok_or_else(|| io::Error::other(format!("{} holds no shim", dir.display())))
    }

    /// The real program, for a call in the manner of runc. Only the first for a container names its bundle.
    pub fn prepare_oci(&self, root: &Root, arguments: &[&str]) -> io::Result<PathBuf> {
        let bundle = arguments.iter().skip_while(|it| !matches!(**it, "--bundle" | "-b")).nth(1).map(Path::new);
        if let Some((bundle, id)) = bundle.zip(arguments.last()) {
            let Container { pin, pod, .. } = Container::read(bundle, id, &root.locate(&bundle.join(SPEC))?)?;
            let own = pins::of_container(id).ok_or(ErrorKind::InvalidInput)?;
            link(root, &own, &self.pin(root, &pin, &pod)?.join(&self.handler))?;
        }
        let mut links = arguments.iter().rev().filter_map(|word| pins::of_container(word));
        let Some((dir, link)) = links.find_map(|link| Some((root.link_target(&link)?, link))) else {
            return self.prepare(root, Path::new("/"), None);
        };
        if arguments.contains(&"delete") {
            let _ = fs::remove_file(root.locate(Path::new(CONTAINERS_DIR))?.join(link.file_name().unwrap_or_default()));
        }
        pins::shim_in(root, &dir).map_or_else(|| self.prepare(root, Path::new("/"), None), Ok)
    }

    fn enter(&self, root: &Root, bundle: &Path, id: &str, spec: &Path) -> io::Result<PathBuf> {
        let Container { pin, pod, is_crio } = Container::read(bundle, id, spec)?;
        let version = self.pin(root, &pin, &pod)?;
        let dir = version.join(&self.handler);
        let copy = debug::is_on(root, Timestamp::now()).then(|| debug::copy(root, &dir, bundle, &pod));
        let dir = copy.flatten().unwrap_or(dir);
        if is_crio {
            self.drop_annotations(root, &version, spec)?;
        }
        // gVisor's shim reads `grouping` and `enable_hibernate_server` from its working directory only. The link costs
        // less than a look at whether the config sets either.
        if pins::shim_in(root, &dir).is_some_and(|shim| shim.ends_with("containerd-shim-runsc-v1")) {
            link(root, &bundle.join(SHIM_CONFIG_FILE), &dir.join(SHIM_CONFIG_FILE))?;
        }
        link(root, &self.layout.pinned_in(bundle, &self.handler), &dir).map(|()| dir)
    }

    /// The sandbox's version. A new one gets the active version, unless it is the agent's probe.
    fn pin(&self, root: &Root, pin: &Path, pod: &PodName) -> io::Result<PathBuf> {
        let has_handler = |version: &PathBuf| root.is_dir(&version.join(&self.handler));
        if root.link_target(pin).is_none() {
            let candidate = pins::of_probe(pod).and_then(|link| root.link_target(&link));
            if let Some((version, mark)) = candidate.as_ref().zip(pins::mark_of_probe(pod)) {
                link(root, &mark, version)?;
            }
            let active = || Some(self.layout.dir.join(root.link_target(&self.layout.active())?));
            let unproven = || io::Error::other(format!("the handler {} is not proven on this node yet", self.handler));
            link(root, pin, &candidate.or_else(active).filter(has_handler).ok_or_else(unproven)?)?;
        }
        root.link_target(pin).ok_or_else(|| ErrorKind::NotFound.into())
    }

    /// CRI-O has no list of annotations to pass on, so a Kata shim would get any that a pod sets.
    fn drop_annotations(&self, root: &Root, version: &Path, spec: &Path) -> io::Result<()> {
        let extensions = launcher::target_of(root, version).map(|target| target.extensions).unwrap_or_default();
        let mut handlers = extensions.iter().filter(|it| it.runtime == Runtime::Kata).flat_map(|it| &it.handlers);
        let Some(handler) = handlers.find(|handler| handler.name == self.handler) else { return Ok(()) };
        let config = version.join(&self.handler).join(SHIM_CONFIG_FILE);
        let allowed = annotations::allowed(handler, || root.read_text(&config).ok()?);
        let mut whole: Value = serde_json::from_slice(&fs::read(spec)?)?;
        let Some(given) = whole["annotations"].as_object_mut() else { return Ok(()) };
        let before = given.len();
        given.retain(|key, _| annotations::may_reach_kata(key, &allowed));
        if given.len() == before { Ok(()) } else { fs::write(spec, whole.to_string()) }
    }
}

/// Of two that race, the first wins. Nothing is synced, since no sandbox outlives a power cut.
fn link(root: &Root, path: &Path, to: &Path) -> io::Result<()> {
    let dir = root.locate(path.parent().unwrap_or(path))?;
    fs::create_dir_all(&dir)?;
    match symlink(to, dir.join(path.file_name().unwrap_or_default())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        result => result,
    }
}

#[cfg(test)]
mod tests {
    use sandbar_api::{SandboxExtensionSpec, Target};
    use serde_json::json;

    use super::*;

    const SHIM: &str = "/srv/sandbar/current/kata/containerd-shim-kata-v2";

    /// With two versions, neither of which is active.
    fn host() -> (tempfile::TempDir, Root) {
        let dir = tempfile::tempdir().unwrap();
        let root = Root::new(dir.path());
        let spec = json!({"runtime": "Kata", "install": {"preinstalled": {}}, "handlers": [{"name": "kata"}]});
        let target =
            Target::new(vec![serde_json::from_value::<SandboxExtensionSpec>(spec).unwrap().freeze("x").unwrap()]);
        for version in ["old", "new"].map(|it| Path::new("/srv/sandbar/versions").join(it)) {
            let config = "hypervisor.qemu.enable_annotations = ['default_vcpus']";
            root.write(&version.join("kata/config.toml"), config.as_bytes(), 0o644).unwrap();
            root.write(&Layout::record(&version), json!(target).to_string().as_bytes(), 0o600).unwrap();
            root.link(&version.join("kata/shim"), Path::new("/bin/shim")).unwrap();
        }
        root.link(Path::new("/srv/sandbar/launch/kata/pinned"), Path::new("../../versions/new/kata")).unwrap();
        (dir, root)
    }

    /// The version that a container gets, or why it gets none.
    fn start(root: &Root, bundle: &str, annotations: &Value) -> String {
        let (bundle, spec) = (Path::new(bundle), json!({"annotations": annotations}).to_string());
        root.write(&bundle.join(SPEC), spec.as_bytes(), 0o644).unwrap();
        match Launch::of(Path::new(SHIM)).unwrap().prepare(root, bundle, Some("container")) {
            Ok(shim) => {
                let seen = root.resolve(&bundle.join("srv/sandbar/launch/kata/pinned")).unwrap();
                assert_eq!(shim, seen.join("shim"));
                shim.iter().nth(4).unwrap().to_str().unwrap().to_owned()
            }
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_sandbox_keeps_its_version_and_only_the_probe_gets_a_candidate() {
        for ([id, namespace, name], end) in [(CONTAINERD, "task"), (CRIO, "userdata")] {
            let ((_dir, root), mut containers) = (host(), 0..);
            let mut start = |sandbox: &str, of: &str| {
                let bundle = format!("/run/{}/{end}", containers.next().unwrap());
                start(&root, &bundle, &json!({id: sandbox, namespace: of, name: "secret"}))
            };
            let activate =
                |version: &str| root.link(Path::new("/srv/sandbar/active"), &Path::new("versions").join(version));
            root.link(&pins::of_probe(&"probes/secret".into()).unwrap(), Path::new("/srv/sandbar/versions/new"))
                .unwrap();
            assert_eq!(start("early", "default"), "the handler kata is not proven on this node yet");
            activate("old").unwrap();
            assert_eq!([start("first", "default"), start("probe", "probes")], ["old", "new"]);
            activate("new").unwrap();
            assert_eq!(
                [start("first", "default"), start("second", "default"), start("../first", "")],
                ["old", "new", "new"]
            );
        }
    }

    #[test]
    fn under_cri_o_a_pod_picks_neither_its_version_nor_katas_config() {
        let (_dir, root) = host();
        root.link(Path::new("/srv/sandbar/active"), Path::new("versions/new")).unwrap();
        root.link(&pins::of_sandbox("other").unwrap(), Path::new("/srv/sandbar/versions/old")).unwrap();
        let kept =
            json!({CRIO[0]: "own", CONTAINERD[0]: "other", "io.katacontainers.config.hypervisor.default_vcpus": "2"});
        let mut given = kept.clone();
        given["io.katacontainers.config_path"] = "/tmp/mine.toml".into();
        assert_eq!(start(&root, "/run/own/userdata", &given), "new");
        let spec = root.read(Path::new("/run/own/userdata/config.json")).unwrap().unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&spec).unwrap()["annotations"], kept);
    }

    #[test]
    fn every_call_of_an_oci_runtime_for_a_container_reaches_its_sandboxs_version() {
        let ((_dir, root), launch) = (host(), Launch::of(Path::new(SHIM)).unwrap());
        let call = |line: &str| {
            let program = launch.prepare_oci(&root, &line.split(' ').collect::<Vec<_>>()).unwrap();
            program.iter().nth(4).unwrap().to_str().unwrap().to_owned()
        };
        let spec = json!({"annotations": {CONTAINERD[0]: "pod"}}).to_string();
        root.write(Path::new("/run/bundle/config.json"), spec.as_bytes(), 0o644).unwrap();
        root.link(Path::new("/srv/sandbar/active"), Path::new("versions/old")).unwrap();
        assert_eq!(call("--root /run/x create --bundle /run/bundle --pid-file /run/pid pod"), "old");
        root.link(Path::new("/srv/sandbar/active"), Path::new("versions/new")).unwrap();
        for line in ["create --bundle /run/bundle late", "start late", "kill --all late 9", "delete --force late"] {
            assert_eq!(call(line), "old", "{line}");
        }
        assert_eq!([call("features"), call("state late")], ["new", "new"]);
        assert_eq!(root.names(Path::new(CONTAINERS_DIR)).unwrap(), ["pod"]);
    }

    #[test]
    fn only_gvisors_shim_finds_its_config_in_the_bundle() {
        for (shim, is_linked) in [("containerd-shim-runsc-v1", true), ("containerd-shim-kata-v2", false)] {
            let ((_dir, root), dir) = (host(), Path::new("/srv/sandbar/versions/new/kata"));
            root.link(Path::new("/srv/sandbar/active"), Path::new("versions/new")).unwrap();
            root.remove(&dir.join("shim")).unwrap();
            root.link(&dir.join(shim), Path::new("/bin/shim")).unwrap();
            root.write(Path::new("/run/task/config.json"), b"{}".as_slice(), 0o644).unwrap();
            Launch::of(Path::new(SHIM)).unwrap().prepare(&root, Path::new("/run/task"), Some("id")).unwrap();
            let linked = root.link_target(Path::new("/run/task/config.toml"));
            assert_eq!(linked, is_linked.then(|| dir.join("config.toml")));
        }
    }

    #[test]
    fn a_call_outside_a_bundle_reaches_a_shim_and_leaves_nothing() {
        let ((_dir, root), launch) = (host(), Launch::of(Path::new(SHIM)).unwrap());
        for id in [None, Some("gone")] {
            assert_eq!(
                launch.prepare(&root, Path::new("/"), id).unwrap(),
                Path::new("/srv/sandbar/versions/new/kata/shim")
            );
        }
        assert!(!root.exists(Path::new("/run")));
        assert!(
            ["/sandbar-agent", "/srv/sandbar/sandbar-guard", "current/a/b"]
                .iter()
                .all(|it| Launch::of(Path::new(it)).is_none())
        );
    }
}
