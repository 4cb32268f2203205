//! One module for each container runtime. Each can `recognise` its process and `change` its files.

pub(crate) mod containerd;
pub(crate) mod crio;
mod k0s;
pub(crate) mod k3s;
pub(crate) mod microk8s;
mod template;

use crate::detect::Sighting;
use crate::draft::Draft;
use crate::plan::{Findings, Wanted};
use crate::refusal::Refusal;
use crate::runtime::{Flavor, Runtime};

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

pub(crate) fn change(runtime: &Runtime, draft: &mut Draft, wanted: &Wanted) -> Result<Findings, Refusal> {
    match runtime.flavor {
        Flavor::Containerd => containerd::change(runtime, draft, wanted),
        Flavor::CriO => crio::change(runtime, draft, wanted),
        Flavor::K3s | Flavor::Rke2 => k3s::change(runtime, draft, wanted),
        Flavor::K0s => k0s::change(runtime, draft, wanted),
        Flavor::MicroK8s => microk8s::change(runtime, draft, wanted),
    }
}
