//! Finds the socket that the kubelet is told to use.

use std::path::PathBuf;

use serde::Deserialize;

use crate::edit::Draft;
use crate::runtimes::{ENDPOINT_FLAG, containerd, k3s, microk8s, yaml};
use crate::types::{Process, Result, flag, socket_path};

pub(super) fn own(processes: &[Process]) -> Option<&Process> {
    let is_kubelet = |process: &&Process| matches!(process.program(), "kubelet" | "kubelite") || k3s::is_node(process);
    // Kubelets also run inside containers, as those of kind do. The host's own is the child of init or of a supervisor.
    let is_nested =
        |process: &Process| process.parent != 1 && !processes.iter().any(|other| other.pid == process.parent);
    processes.iter().filter(is_kubelet).min_by_key(|p| (is_nested(p), p.service().is_none(), p.pid))
}

/// `None` if no kubelet runs.
pub(crate) fn socket(processes: &[Process], files: &Draft) -> Result<Option<PathBuf>> {
    let Some(kubelet) = own(processes) else { return Ok(None) };
    let endpoint = match kubelet.program() {
        "kubelet" => configured_endpoint(kubelet, files)?.unwrap_or_else(|| containerd::SOCKET.into()),
        "kubelite" => kubelite_endpoint(kubelet, files)?,
        _ => k3s::endpoint(kubelet, processes, files),
    };
    Ok(Some(socket_path(&endpoint)))
}

/// The flag wins over the drop-ins, and those over the main file.
fn configured_endpoint(kubelet: &Process, files: &Draft) -> Result<Option<String>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Config {
        container_runtime_endpoint: Option<String>,
    }

    if let Some(endpoint) = kubelet.flag(&[ENDPOINT_FLAG]).filter(|endpoint| !endpoint.is_empty()) {
        return Ok(Some(endpoint.into()));
    }
    let mut paths = Vec::from_iter(kubelet.path_flag(&["config"]));
    if let Some(dir) = kubelet.path_flag(&["config-dir"]) {
        paths.extend(files.walk(&dir)?.into_iter().filter(|path| path.extension().is_some_and(|end| end == "conf")));
    }
    for path in paths.iter().rev() {
        let Some(bytes) = files.read(path)? else { continue };
        let endpoint = yaml::<Config>(&bytes).and_then(|config| config.container_runtime_endpoint);
        if endpoint.as_ref().is_some_and(|endpoint| !endpoint.is_empty()) {
            return Ok(endpoint);
        }
    }
    Ok(None)
}

/// MicroK8s runs the kubelet inside kubelite, with its flags in a file.
pub(super) fn kubelite_arguments(kubelite: &Process, files: &Draft) -> Result<Vec<String>> {
    let path = kubelite.path_flag(&["kubelet-args-file"]).unwrap_or_else(|| microk8s::KUBELET_ARGS.into());
    let text = String::from_utf8_lossy(&files.read(&path)?.unwrap_or_default()).replace(['"', '\''], "");
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    Ok(lines.flat_map(str::split_whitespace).map(microk8s::expand).collect())
}

fn kubelite_endpoint(kubelite: &Process, files: &Draft) -> Result<String> {
    let words = kubelite_arguments(kubelite, files)?;
    Ok(flag(&words.iter().map(String::as_str).collect::<Vec<_>>(), &[ENDPOINT_FLAG]).unwrap_or(microk8s::SOCKET).into())
}
