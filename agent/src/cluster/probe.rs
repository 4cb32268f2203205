//! Runs a pod of the agent's own image through a RuntimeClass, and tells which kernel it saw.

use std::time::Duration;

use futures::StreamExt;
use http::Method;
use k8s_openapi::api::core::v1::Pod;
use sandbar_service::watch::{Change, Scope, watch};
use serde_json::{Value, json};
use tokio::time::{Instant, interval_at, sleep};

use super::api::items;
use super::{ApiCluster, ApiError, PodView, text};
use crate::host::Kernel;
use crate::probe_program::{NODE_KERNEL, NOT_SANDBOXED};

/// The kubelet may not have seen the ready label yet, or not have reconnected to the container runtime.
const EARLY_TRIES: u32 = 8;
/// At the pod's Events. A kubelet that has not reconnected fails the pod at once, and says so nowhere else.
const FIRST_LOOK: Duration = Duration::from_millis(300);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Probe {
    /// With the kernel's release, if the runtime passes on a termination message.
    Sandboxed(Option<String>),
    NotSandboxed,
    Failed(String),
    /// It says nothing about the handler.
    NotAdmitted(String),
    Unreachable(String),
}

pub(super) async fn run(cluster: &ApiCluster, runtime_class: &str) -> Probe {
    let mut tries = 1;
    loop {
        match try_once(cluster, runtime_class).await {
            Probe::NotAdmitted(why) if tries < EARLY_TRIES && is_too_early(&why) => {
                sleep(Duration::from_millis(250) * tries).await;
                tries += 1;
            }
            outcome => return outcome,
        }
    }
}

fn is_too_early(why: &str) -> bool {
    why.contains("NodeAffinity") || why.contains("code = Unavailable")
}

async fn try_once(cluster: &ApiCluster, runtime_class: &str) -> Probe {
    let pod = manifest(cluster, runtime_class);
    let pod = match cluster.call::<Value>(Method::POST, &pods_path(cluster), Some(&pod)).await.map_err(ApiError::from) {
        Ok(created) => PodView::read(&created),
        Err(ApiError::Refused(why)) => return Probe::NotAdmitted(without_pod_name(&why)),
        Err(error) => return Probe::Unreachable(error.to_string()),
    };
    let outcome = follow(cluster, &pod).await;
    delete(cluster, &pod).await;
    match outcome {
        Probe::Failed(why) => Probe::Failed(without_pod_name(&why)),
        Probe::NotAdmitted(why) => Probe::NotAdmitted(without_pod_name(&why)),
        outcome => outcome,
    }
}

async fn follow(cluster: &ApiCluster, pod: &PodView) -> Probe {
    let (namespace, fields) = (Some(pod.namespace.clone()), Some(format!("metadata.name={}", pod.name)));
    let mut changes = watch::<Pod, Value>(cluster.client.clone(), &Scope { namespace, fields, ..Scope::default() });
    let mut deadline = std::pin::pin!(sleep(cluster.probes.timeout));
    let mut looks = interval_at(Instant::now() + FIRST_LOOK, Duration::from_secs(1));
    let (mut status, mut complaint) = (Value::Null, None);
    loop {
        tokio::select! {
            Some(change) = changes.next() => match change {
                Change::Applied(object) => status = object.content.map(|mut it| it["status"].take()).unwrap_or_default(),
                Change::Deleted(_) => return Probe::NotAdmitted("someone deleted the probe pod".to_owned()),
                Change::Lost(why) => return Probe::Unreachable(why),
                Change::Listing | Change::Listed => {}
            },
            _ = looks.tick() => match warnings(cluster, pod).await {
                Ok(warnings) => complaint = warnings,
                Err(ApiError::Unreachable(why)) => return Probe::Unreachable(why),
                Err(_) => {}
            },
            () = &mut deadline => return at_deadline(&status, complaint, cluster.probes.timeout),
            () = cluster.shutdown.requested() => return Probe::Unreachable("the agent is stopping".to_owned()),
        }
        if let Some(outcome) = read_status(&status).or_else(|| complaint.as_ref().and_then(read_complaint)) {
            return outcome;
        }
    }
}

/// The reason and the text of a Warning Event.
type Complaint = (String, String);

async fn warnings(cluster: &ApiCluster, pod: &PodView) -> Result<Option<Complaint>, ApiError> {
    let selector = format!("involvedObject.uid%3D{},type%3DWarning", pod.uid);
    let list = cluster.get(&format!("/api/v1/namespaces/{}/events?fieldSelector={selector}", pod.namespace)).await?;
    Ok(items(&list)?.last().map(|event| (text(&event["reason"]), text(&event["message"]))))
}

fn read_status(status: &Value) -> Option<Probe> {
    let state = &status["containerStatuses"][0]["state"];
    let said = |it: &Value| format!("{}: {}", text(&it["reason"]), text(&it["message"]));
    // A pod that the kubelet turns away or evicts has a reason of its own.
    if status["phase"] == "Failed" && status.get("reason").is_some() {
        return Some(Probe::NotAdmitted(said(status)));
    }
    if let Some(ended) = state.get("terminated") {
        let seen = serde_json::from_str::<Kernel>(&text(&ended["message"])).ok();
        return Some(match (ended["exitCode"].as_i64()?, seen) {
            (0, Some(seen)) if seen.differs_from(&Kernel::own()) => Probe::Sandboxed(Some(seen.release)),
            (0, None) => Probe::Sandboxed(None),
            (code, _) if code == 0 || code == i64::from(NOT_SANDBOXED) => Probe::NotSandboxed,
            (code, _) => Probe::Failed(format!("the probe exited with code {code}; {}", said(ended))),
        });
    }
    match state["waiting"]["reason"].as_str()? {
        "CreateContainerError" | "RunContainerError" => Some(Probe::Failed(said(&state["waiting"]))),
        reason if reason.contains("Image") => Some(Probe::NotAdmitted(said(&state["waiting"]))),
        _ => None,
    }
}

fn read_complaint((reason, message): &Complaint) -> Option<Probe> {
    match reason.as_str() {
        "FailedCreatePodSandBox" if is_too_early(message) => Some(Probe::NotAdmitted(message.clone())),
        "FailedCreatePodSandBox" if !would_stop_any_pod(message) => Some(Probe::Failed(message.clone())),
        _ => None,
    }
}

fn would_stop_any_pod(message: &str) -> bool {
    ["failed to setup network", "failed to create pod network", "network is not ready", "sandbox image", "pause image"]
        .iter()
        .any(|words| message.contains(words))
}

fn at_deadline(status: &Value, complaint: Option<Complaint>, timeout: Duration) -> Probe {
    match complaint {
        Some((_, message)) if would_stop_any_pod(&message) => Probe::NotAdmitted(message),
        _ if status.get("containerStatuses").is_none() => {
            Probe::NotAdmitted("the kubelet did not take it up".to_owned())
        }
        Some((_, message)) => Probe::Failed(message),
        None => Probe::Failed(format!("it did not finish within {}s", timeout.as_secs())),
    }
}

pub(super) async fn clear(cluster: &ApiCluster) {
    let path = format!("{}?fieldSelector=spec.nodeName%3D{}", pods_path(cluster), cluster.node_name);
    let list = cluster.get(&path).await.unwrap_or_default();
    for pod in items(&list).into_iter().flatten() {
        delete(cluster, &PodView::read(pod)).await;
    }
}

async fn delete(cluster: &ApiCluster, pod: &PodView) {
    let path = format!("{}/{}?gracePeriodSeconds=0", pods_path(cluster), pod.name);
    if let Err(error) = cluster.call::<Value>(Method::DELETE, &path, None).await
        && !error.is_not_found()
    {
        tracing::warn!(pod = pod.name, cause = %error, "cannot delete a probe pod yet");
        let cluster = cluster.clone();
        tokio::spawn(async move {
            for _ in 0..20 {
                sleep(Duration::from_secs(30)).await;
                if cluster.call::<Value>(Method::DELETE, &path, None).await.err().is_none_or(|it| it.is_not_found()) {
                    break;
                }
            }
        });
    }
}

fn pods_path(cluster: &ApiCluster) -> String {
    format!("/api/v1/namespaces/{}/pods", cluster.probes.namespace)
}

/// It asks for no resources and has no priority, so it fits on any node with a pod to spare and displaces nothing.
fn manifest(cluster: &ApiCluster, runtime_class: &str) -> Value {
    let probes = &cluster.probes;
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "generateName": "probe-",
            "labels": {"app.kubernetes.io/name": "sandbar", "app.kubernetes.io/component": "probe"},
        },
        "spec": {
            "nodeName": cluster.node_name,
            "runtimeClassName": runtime_class,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": probes.timeout.as_secs() + 60,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "dnsPolicy": "Default",
            "tolerations": [{"operator": "Exists"}],
            "imagePullSecrets": probes.pull_secrets.iter().map(|name| json!({"name": name})).collect::<Vec<_>>(),
            "securityContext": {"runAsNonRoot": true, "runAsUser": 65532, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": "probe",
                "image": probes.image,
                "imagePullPolicy": "IfNotPresent",
                "command": ["/sandbar-agent", "probe"],
                "env": [{"name": NODE_KERNEL, "value": serde_json::to_string(&Kernel::own()).unwrap_or_default()}],
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            }],
        },
    })
}

/// Names and ids differ with each try, and each difference would be a status write.
fn without_pod_name(message: &str) -> String {
    let is_id = |word: &str| word.len() >= 32 && word.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let pieces = message.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    pieces
        .map(|piece| {
            let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && c != '-');
            match word {
                _ if word.starts_with("probe-") => piece.replacen(word, "probe", 1),
                _ if is_id(word) => piece.replacen(word, "ID", 1),
                _ => piece.to_owned(),
            }
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ended(code: u8, message: &str) -> Option<Probe> {
        read_status(&json!({"containerStatuses": [{"state": {"terminated": {"exitCode": code, "message": message}}}]}))
    }

    #[test]
    fn only_another_kernel_is_a_sandbox() {
        assert_eq!(ended(0, r#"{"release": "4.4.0"}"#), Some(Probe::Sandboxed(Some("4.4.0".into()))));
        assert_eq!(ended(0, &serde_json::to_string(&Kernel::own()).unwrap()), Some(Probe::NotSandboxed));
        assert_eq!(ended(NOT_SANDBOXED, ""), Some(Probe::NotSandboxed));
        assert!(matches!(ended(128, "no such file"), Some(Probe::Failed(_))));
    }

    #[test]
    fn what_would_stop_any_pod_is_not_the_handlers_fault() {
        let full = json!({"phase": "Failed", "reason": "OutOfpods", "message": "no room"});
        assert_eq!(read_status(&full), Some(Probe::NotAdmitted("OutOfpods: no room".into())));
        let no_network = ("FailedCreatePodSandBox".to_owned(), "failed to setup network for sandbox".to_owned());
        assert_eq!(read_complaint(&no_network), None);
        let taken_up = json!({"containerStatuses": []});
        assert!(matches!(at_deadline(&taken_up, Some(no_network), Duration::ZERO), Probe::NotAdmitted(_)));
        assert!(matches!(at_deadline(&taken_up, None, Duration::ZERO), Probe::Failed(_)));
    }

    #[test]
    fn the_same_cause_reads_the_same_each_time() {
        let message = format!("pods \"probe-x7k2p\" sandbox \"{}\": é denied", "ab12".repeat(16));
        assert_eq!(without_pod_name(&message), "pods \"probe\" sandbox \"ID\": é denied");
    }
}
