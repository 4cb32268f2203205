//! Files for nodes to download.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::command::run;
use crate::{Cluster, Value, json};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Payload {
    pub url: String,
    pub digest: String,
}

impl Payload {
    /// An entry of an extension's `sources`.
    pub fn source(&self) -> Value {
        json!({"url": self.url, "digest": self.digest})
    }

    fn printed_by(command: &mut Command) -> Self {
        let line = run(command);
        let (url, digest) = line.split_once(' ').expect("a URL and a digest");
        Self { url: url.to_owned(), digest: digest.to_owned() }
    }
}

impl Cluster {
    /// `runsc` and `containerd-shim-runsc-v1`, at the top of a tar.zst.
    pub fn gvisor(&self) -> Payload {
        Payload::printed_by(&mut self.lab(&["payload"]))
    }

    /// Serves a copy of a file, under its own name.
    pub fn publish(&self, file: &Path) -> Payload {
        Payload::printed_by(self.lab(&["publish"]).arg(file))
    }

    /// Serves the file `$OUT`, which a bash script makes. The script starts in an empty directory, and `$GVISOR` is
    /// the directory of gVisor's programs.
    pub fn publish_made_by(&self, name: &str, script: &str) -> Payload {
        let scratch = tempfile::tempdir_in(self.directory()).expect("a temporary directory");
        let (work, file) = (scratch.path().join("work"), scratch.path().join(name));
        fs::create_dir(&work).expect("a temporary directory");
        self.run_payload_script(script, &work, &file);
        self.publish(&file)
    }

    pub(crate) fn run_payload_script(&self, script: &str, directory: &Path, out: &Path) {
        let gvisor = Path::new(&run(&mut self.lab(&["path", "cache"]))).join("gvisor");
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", script]).current_dir(directory);
        run(bash.env("OUT", out).env("GVISOR", gvisor));
    }

    /// Serves `NAME.tar.zst`: gVisor's programs, in a directory where a bash script has changed what it likes.
    pub fn publish_gvisor_with(&self, name: &str, script: &str) -> Payload {
        let script = format!("cp \"$GVISOR\"/* .\n{script}\ntar -c -- * | zstd -1 --long=27 -q -o \"$OUT\"");
        self.publish_made_by(&format!("{name}.tar.zst"), &script)
    }

    /// The same payload from a server that announces all of it and hangs up halfway.
    pub fn cut_off(&self, payload: &Payload) -> Payload {
        let (server, name) = payload.url.rsplit_once('/').expect("a URL");
        let files = self.directory().join("files");
        let size = files.join(name).metadata().expect("a published file").len();
        let script = files.join("cgi-bin").join(name);
        let answer = format!("printf 'Content-Length: {size}\\r\\n\\r\\n'; head -c {} '../{name}'", size / 2);
        fs::create_dir_all(files.join("cgi-bin"))
            .and_then(|()| fs::write(&script, format!("#!/bin/sh\n{answer}\n")))
            .and_then(|()| fs::set_permissions(&script, fs::Permissions::from_mode(0o755)))
            .expect("room for a script");
        Payload { url: format!("{server}/cgi-bin/{name}"), digest: payload.digest.clone() }
    }
}
