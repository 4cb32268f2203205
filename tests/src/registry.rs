//! Images for nodes to pull, from Debian's docker-registry with a password and a private CA.

use std::path::Path;

use crate::command::run;
use crate::{Cluster, NAMESPACE, Value, json};

/// As `tests/lab/lib/registry.sh` has them.
pub const REGISTRY_USER: &str = "lab";
pub const REGISTRY_PASSWORD: &str = "correct-horse-battery";

impl Cluster {
    /// Starts it, and returns its address in the lab's network.
    pub fn private_registry(&self) -> String {
        run(&mut self.lab(&["registry", "--private"]))
    }

    /// Makes the config map `registry-ca` and the secret `registry` in sandbar's namespace, and returns the values
    /// for [`Cluster::install_chart`] that use them. Call it again with another password to change the Secret.
    pub fn registry_values(&self, password: &str) -> Value {
        let authority = std::fs::read_to_string(self.directory().join("pki/ca.crt")).expect("the lab's CA");
        let login = json!({"auths": {self.private_registry(): {"username": REGISTRY_USER, "password": password}}});
        self.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}));
        self.apply(&json!({
            "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "registry-ca", "namespace": NAMESPACE},
            "data": {"ca.crt": authority},
        }));
        self.apply(&json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "registry", "namespace": NAMESPACE},
            "type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": login.to_string()},
        }));
        json!({"agent": {"caBundle": {"configMap": "registry-ca"}, "pullSecrets": ["registry"]}})
    }

    /// Pushes the directories `ARCHITECTURE/LAYER` that a bash script makes, as in [`Cluster::publish_made_by`].
    /// Returns `ADDRESS/REPOSITORY@DIGEST` of the index.
    pub fn push_made_by(&self, repository: &str, script: &str) -> String {
        let work = tempfile::tempdir_in(self.directory()).expect("a temporary directory");
        self.run_payload_script(script, work.path(), Path::new("/dev/null"));
        run(self.lab(&["push", repository]).arg(work.path()))
    }

    /// An image that works only if it is read rightly. The index also has `arm64` and `386`, with useless programs.
    /// For `amd64`, layer 1 has the shim, a useless `runsc`, `deleted` and `emptied/old`; layer 2 has the real
    /// `runsc`, a whiteout for `deleted`, and `emptied/new` in an opaque directory.
    pub fn push_gvisor(&self) -> String {
        let script = r#"
            mkdir -p {386,arm64}/1 amd64/{1,2}/emptied
            for program in {386,arm64}/1/{runsc,containerd-shim-runsc-v1} amd64/1/runsc; do
                install /dev/stdin $program <<<'useless'
            done
            cp "$GVISOR/containerd-shim-runsc-v1" amd64/1/
            cp "$GVISOR/runsc" amd64/2/
            touch amd64/1/{deleted,emptied/old} amd64/2/{.wh.deleted,emptied/{.wh..wh..opq,new}}"#;
        self.push_made_by("sandboxes/gvisor", script)
    }
}
