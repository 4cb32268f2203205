//! Runs a pod of the agent's own image through a RuntimeClass, and tells which kernel it saw.

use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::Client;
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::core::Request;
use sandbar_service::watch::{Change, Scope, watch};
use serde_json::{Value, json};
use tokio::time::{Instant, interval, interval_at, sleep};

use super::probe_program::{Kernel, NODE_KERNEL};
use super::probe_status::{self, Warning, is_too_early, quoted};
use super::request::{items, of, send};
use crate::model::{ApiError, PodOutcome, PodView, Probe, ProbeKind, text};

/// The kubelet may not have seen the ready label yet, or not have reconnected to the container runtime.
const EARLY_TRIES: u32 = 8;
/// At the pod's Events. A kubelet that has not reconnected fails the pod at once, and says so nowhere else.
const FIRST_LOOK: Duration = Duration::from_millis(300);

/// How to run probe pods.
#[derive(Clone, Debug, Default)]
pub struct ProbeSettings {
    pub namespace: String,
    pub image: String,
    pub pull_secrets: Vec<String>,
    pub timeout: Duration,
}

#[derive(Clone)]
pub(super) struct Prober {
    pub client: Client,
    pub node_name: String,
    pub settings: ProbeSettings,
}

impl Prober {
    pub async fn admit(&self, runtime_class: &str) -> Result<(), ApiError> {
        let admitted = self.create(&manifest(self, Some(runtime_class)), true).await;
        admitted.map(drop).map_err(|error| ApiError::Refused(quoted(&error.to_string())))
    }

    pub async fn run(&self, probe: &Probe, cancelled: &dyn Fn() -> bool) -> PodOutcome {
        let class = Some(&*probe.runtime_class).filter(|_| probe.kind == ProbeKind::Sandbox);
        if class.is_none()
            && let Err(refusal) = self.admit(&probe.runtime_class).await
        {
            return PodOutcome::NoAnswer(refusal.to_string());
        }
        let mut tries = 1;
        loop {
            let outcome = match self.create(&manifest(self, class), false).await {
                Ok(pod) => {
                    let outcome = self.follow(&pod, cancelled).await;
                    self.delete(&pod).await;
                    outcome
                }
                Err(error) => PodOutcome::NoAnswer(quoted(&error.to_string())),
            };
            if !matches!(&outcome, PodOutcome::NoAnswer(why) if tries < EARLY_TRIES && is_too_early(why)) || cancelled()
            {
                return outcome;
            }
            sleep(Duration::from_millis(250) * tries).await;
            tries += 1;
        }
    }

    pub async fn clear(&self) {
        let on_node = ListParams::default().fields(&format!("spec.nodeName={}", self.node_name));
        let list = send(&self.client, self.pods().list(&on_node)).await.unwrap_or_default();
        for pod in items(&list).into_iter().flatten() {
            self.delete(&pod.into()).await;
        }
    }

    fn pods(&self) -> Request {
        of::<Pod>(Some(&self.settings.namespace))
    }

    async fn create(&self, pod: &Value, dry_run: bool) -> Result<PodView, ApiError> {
        let request = self.pods().create(&PostParams { dry_run, field_manager: None }, pod.to_string().into());
        Ok(PodView::from(&send::<Value>(&self.client, request).await?))
    }

    async fn follow(&self, pod: &PodView, cancelled: &dyn Fn() -> bool) -> PodOutcome {
        let (namespace, fields) = (Some(pod.name.namespace.clone()), Some(format!("metadata.name={}", pod.name.name)));
        let mut changes = watch::<Pod, Value>(self.client.clone(), &Scope { namespace, fields, ..Scope::default() });
        let mut deadline = std::pin::pin!(sleep(self.settings.timeout));
        let mut looks = interval_at(Instant::now() + FIRST_LOOK, Duration::from_secs(1));
        let (mut status, mut warning, mut ticks) = (Value::Null, None, interval(Duration::from_millis(100)));
        while !cancelled() {
            tokio::select! {
                Some(change) = changes.next() => match change {
                    Change::Applied(object) => status = object.content.map(|mut it| it["status"].take()).unwrap_or_default(),
                    Change::Deleted(_) => return PodOutcome::NoAnswer("someone deleted the pod".to_owned()),
                    Change::Lost(why) => return PodOutcome::NoAnswer(why),
                    Change::Listing | Change::Listed => {}
                },
                _ = looks.tick() => match self.last_warning(pod).await {
                    Ok(last) => warning = last,
                    Err(ApiError::Unreachable(why)) => return PodOutcome::NoAnswer(why),
                    Err(_) => {}
                },
                () = &mut deadline => return probe_status::at_deadline(&status, warning, self.settings.timeout),
                _ = ticks.tick() => {}
            }
            if let Some(outcome) = probe_status::read(&status).or_else(|| warning.as_ref()?.outcome()) {
                return outcome;
            }
        }
        PodOutcome::NoAnswer("the probe was broken off".to_owned())
    }

    async fn last_warning(&self, pod: &PodView) -> Result<Option<Warning>, ApiError> {
        let about_pod = ListParams::default().fields(&format!("involvedObject.uid={},type=Warning", pod.uid));
        let list = send(&self.client, of::<Event>(Some(&pod.name.namespace)).list(&about_pod)).await?;
        Ok(items(&list)?
            .last()
            .map(|event| Warning { reason: text(&event["reason"]), message: text(&event["message"]) }))
    }

    async fn delete(&self, pod: &PodView) {
        let (this, name) = (self.clone(), pod.name.name.clone());
        let is_gone = async move || {
            let request = this.pods().delete(&name, &DeleteParams::default().grace_period(0));
            send::<Value>(&this.client, request).await.err().is_none_or(|error| error.is_not_found())
        };
        if !is_gone().await {
            tracing::warn!(pod = %pod.name, "cannot delete a probe pod yet");
            tokio::spawn(async move {
                for _ in 0..20 {
                    sleep(Duration::from_secs(30)).await;
                    if is_gone().await {
                        break;
                    }
                }
            });
        }
    }
}

/// It asks for no resources and has no priority, so it fits on any node with a pod to spare and displaces nothing.
fn manifest(prober: &Prober, runtime_class: Option<&str>) -> Value {
    let settings = &prober.settings;
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "generateName": "probe-",
            "labels": {"app.kubernetes.io/name": "sandbar", "app.kubernetes.io/component": "probe"},
        },
        "spec": {
            "nodeName": prober.node_name,
            "runtimeClassName": runtime_class,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": settings.timeout.as_secs() + 60,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "dnsPolicy": "Default",
            "tolerations": [{"operator": "Exists"}],
            "imagePullSecrets": settings.pull_secrets.iter().map(|name| json!({"name": name})).collect::<Vec<_>>(),
            "securityContext": {"runAsNonRoot": true, "runAsUser": 65532, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": "probe",
                "image": settings.image,
                "imagePullPolicy": "IfNotPresent",
                "command": ["/sandbar-agent", "probe"],
                "env": [{"name": NODE_KERNEL, "value": serde_json::to_string(&Kernel::own()).unwrap_or_default()}],
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            }],
        },
    })
}
