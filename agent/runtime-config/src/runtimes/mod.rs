//! One module for each container runtime. Each can `recognise` its process and `change` its files.

mod common;
pub(crate) mod containerd;
mod crio;
mod k0s;
pub(crate) mod k3s;
pub(crate) mod microk8s;
mod template;
mod unit;

pub(crate) use common::{ENDPOINT_FLAG, Sighting, yaml};
pub use unit::unit_drop_in;

use std::path::Path;

use crate::edit::Draft;
use crate::types::{Files, Flavor, Plan, Result, Runtime, Wanted};

pub(crate) fn recognise(seen: &Sighting) -> Option<Runtime> {
    match seen.process.program() {
        "crio" => crio::recognise(seen),
        "containerd" => [k3s::recognise, k0s::recognise, microk8s::recognise]
            .iter()
            .find_map(|distribution| distribution(seen))
            .or_else(|| containerd::recognise(seen)),
        _ => None,
    }
}

/// Docker's containerd does not.
pub(crate) fn serves_cri(runtime: &Runtime, files: &Draft) -> bool {
    runtime.flavor != Flavor::Containerd || containerd::serves_cri(runtime, files)
}

pub(crate) fn change(runtime: &Runtime, draft: &mut Draft, wanted: &Wanted) -> Result<Plan> {
    match runtime.flavor {
        Flavor::Containerd => containerd::change(runtime, draft, wanted),
        Flavor::CriO => crio::change(runtime, draft, wanted),
        Flavor::K3s | Flavor::Rke2 => k3s::change(runtime, draft, wanted),
        Flavor::K0s => k0s::change(runtime, draft, wanted),
        Flavor::MicroK8s => microk8s::change(runtime, draft, wanted),
    }
}

impl Runtime {
    /// The mode for a file that an edit makes. A copy of the configuration may hold passwords.
    pub fn mode_for(&self, path: &Path) -> u32 {
        if path == containerd::copy_of(&self.config) { 0o600 } else { 0o644 }
    }

    /// A host command that fails if the configuration on disk would not load. Its output holds secrets.
    ///
    /// There is none for a program that is not root's alone, as one from a tarball may have its builder's uid.
    pub fn check_command(&self, files: &dyn Files) -> Option<Vec<String>> {
        let binary = self.binary.as_ref().filter(|binary| files.check_trusted(binary).is_ok())?.to_str()?;
        match self.flavor {
            Flavor::Containerd => containerd::check_command(binary, self, files),
            Flavor::CriO => crio::check_command(binary, self),
            // These make containerd's configuration only as they start it.
            Flavor::K3s | Flavor::Rke2 | Flavor::K0s | Flavor::MicroK8s => None,
        }
    }
}
