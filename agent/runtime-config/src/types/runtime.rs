//! A node's container runtime.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Who writes the runtime's configuration and starts it. Hosts store these names: never change one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Flavor {
    Containerd,
    CriO,
    K3s,
    Rke2,
    K0s,
    MicroK8s,
}

impl fmt::Display for Flavor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Containerd => "containerd",
            Self::CriO => "CRI-O",
            Self::K3s => "k3s",
            Self::Rke2 => "RKE2",
            Self::K0s => "k0s",
            Self::MicroK8s => "MicroK8s",
        })
    }
}

/// Hosts store this: fields may be added, with defaults, but never changed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Runtime {
    pub flavor: Flavor,
    /// The systemd unit whose restart makes the runtime read its configuration.
    pub unit: String,
    pub socket: PathBuf,
    /// The main file of containerd or CRI-O, the template of k3s, RKE2 or MicroK8s, or the drop-in directory of k0s.
    pub config: PathBuf,
    pub binary: Option<PathBuf>,
    /// CRI-O's drop-in directory, where that is not `config` with `.d` appended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drop_in_dir: Option<PathBuf>,
}

impl Runtime {
    /// Whether writing the configuration is itself the restart.
    pub fn restarts_itself(&self) -> bool {
        self.flavor == Flavor::K0s
    }

    /// Whether its unit also starts a kubelet, and perhaps a control plane.
    pub fn starts_slowly(&self) -> bool {
        matches!(self.flavor, Flavor::K3s | Flavor::Rke2 | Flavor::K0s)
    }

    pub fn is_crio(&self) -> bool {
        self.flavor == Flavor::CriO
    }
}
