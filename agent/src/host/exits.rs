//! How a container ended, from the CRI. Only the fields that are used are declared.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use prost::Message;
use sandbar_api::PodName;

use super::Root;
use super::cri::Client;
use crate::model::Exit;

const EXITED: i32 = 2;
/// The kubelet's own limit.
const LONGEST_MESSAGE: u64 = 4096;

#[derive(Message)]
struct ListContainersRequest {
    #[prost(message, optional, tag = 1)]
    filter: Option<ContainerFilter>,
}

#[derive(Message)]
struct ContainerFilter {
    #[prost(map = "string, string", tag = 4)]
    label_selector: HashMap<String, String>,
}

#[derive(Message)]
struct ListContainersResponse {
    #[prost(message, repeated, tag = 1)]
    containers: Vec<Container>,
}

#[derive(Message)]
struct Container {
    #[prost(string, tag = 1)]
    id: String,
    #[prost(int32, tag = 6)]
    state: i32,
}

#[derive(Message)]
struct ContainerStatusRequest {
    #[prost(string, tag = 1)]
    id: String,
}

#[derive(Message)]
struct ContainerStatusResponse {
    #[prost(message, optional, tag = 1)]
    status: Option<ContainerStatus>,
}

#[derive(Message)]
struct ContainerStatus {
    #[prost(int32, tag = 7)]
    exit_code: i32,
    #[prost(message, repeated, tag = 14)]
    mounts: Vec<Mount>,
}

#[derive(Message)]
struct Mount {
    #[prost(string, tag = 1)]
    container_path: String,
    #[prost(string, tag = 2)]
    host_path: String,
}

/// `None` while it runs, and for whatever goes wrong.
pub(super) async fn of(root: &Root, socket: &Path, pod: &PodName, container: &str) -> Option<Exit> {
    let labels = [("pod.namespace", &*pod.namespace), ("pod.name", &pod.name), ("container.name", container)];
    let label_selector = labels.map(|(key, value)| (format!("io.kubernetes.{key}"), value.to_owned())).into();
    let mut client = Client::connect(&root.locate(socket).ok()?).await.ok()?;
    let request = ListContainersRequest { filter: Some(ContainerFilter { label_selector }) };
    let list: ListContainersResponse = client.call("/runtime.v1.RuntimeService/ListContainers", request).await.ok()?;
    let request = ContainerStatusRequest { id: list.containers.into_iter().find(|it| it.state == EXITED)?.id };
    let answer: ContainerStatusResponse =
        client.call("/runtime.v1.RuntimeService/ContainerStatus", request).await.ok()?;
    let ContainerStatus { exit_code, mounts } = answer.status?;
    let log = mounts.iter().find(|mount| mount.container_path == "/dev/termination-log")?;
    let message = std::io::read_to_string(root.open(Path::new(&log.host_path)).ok()?.take(LONGEST_MESSAGE)).ok()?;
    Some(Exit { code: exit_code, message })
}
