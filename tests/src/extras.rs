//! What only some nodes need: crun with WasmEdge, the snapshotters' programs, and a way to pull the lab's images.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::command::{must, repository, run};
use crate::{Cluster, Node};

/// A module whose `_start` does nothing. No kernel can run it.
const WASM_MODULE: &[u8] =
    b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x02\x01\0\x07\x0a\x01\x06_start\0\0\x0a\x04\x01\x02\0\x0b";

impl Cluster {
    /// The directory with Debian's files of those programs, as they would lie below a node's root.
    pub fn extras(&self) -> PathBuf {
        run(&mut self.lab(&["setup", "tools"]));
        PathBuf::from(run(&mut self.lab(&["path", "cache"]))).join("node-extras")
    }

    /// Loads an image of one Wasm module into every node, and gives its name.
    pub fn load_wasm_image(&self) -> &'static str {
        let (work, name) = (tempfile::tempdir().expect("a temporary directory"), "lab.test/wasm:1");
        let (root, archive) = (work.path().join("root"), work.path().join("wasm.tar"));
        std::fs::create_dir(&root)
            .and_then(|()| std::fs::write(root.join("module.wasm"), WASM_MODULE))
            .expect("room for a file");
        run(Command::new("chmod").arg("-R").arg("755").arg(&root));
        run(Command::new(repository(".ci/pack-image"))
            .arg(&root)
            .arg(name)
            .arg(&archive)
            .arg(r#"{"Entrypoint": ["/module.wasm"]}"#));
        self.load_image(&archive);
        name
    }
}

impl Node<'_> {
    /// All but crun and Nydus, which tests bring as payloads.
    pub fn install_extras(&self) {
        let mut tar = Command::new("tar");
        tar.args(["-c", "--exclude=crun", "--exclude=*nydus*", "-C"]).arg(self.cluster.extras()).arg(".");
        let mut tar = must(tar.stdout(Stdio::piped()).spawn().map_err(|error| error.to_string()), "run tar");
        let archive = tar.stdout.take().expect("a pipe");
        run(self.command(&["tar", "-x", "--no-overwrite-dir", "--keep-directory-symlink", "-C", "/"]).stdin(archive));
        assert!(tar.wait().is_ok_and(|status| status.success()));
    }

    /// Writes `/etc/containerd/certs.d`, through which containerd can pull the images that are loaded by now.
    pub fn mirror_images(&self) {
        run(&mut self.cluster.lab(&["serve-images"]));
        let registry = run(&mut self.cluster.lab(&["registry"]));
        for host in ["localhost", "lab.test"] {
            let mirror = format!("[host.\"http://{registry}/v2/{host}\"]\noverride_path = true\n");
            self.write(&format!("/etc/containerd/certs.d/{host}/hosts.toml"), mirror);
        }
    }
}
