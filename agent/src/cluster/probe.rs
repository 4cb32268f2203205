//! Runs a probe or a check as a pod on this node, and follows it to its end.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Event, Pod, PodTemplate};
use kube::Client;
use kube::api::{DeleteParams, ListParams, LogParams, PostParams};
use kube::core::Request;
use sandbar_api::text::{log_tail, masked};
use sandbar_service::request;
use sandbar_service::watch::{Change, Scope, watch};
use serde_json::{Value, json};
use tokio::time::{Instant, interval, interval_at, sleep};

use super::Beside;
use super::probe_pod::{Placement, ProbeSettings};
use super::probe_status::{self, Warning, is_too_early, quoted};
use super::request::{items, of, send};
use crate::model::{ApiError, Images, PodOutcome, PodView, Probe, ProbeKind, RUNTIME_HANDLER_ANNOTATION, text};

/// The kubelet may not have seen the ready label yet, or not have reconnected to the container runtime.
const EARLY_TRIES: u32 = 8;
/// At the pod's Events. A kubelet that has not reconnected fails the pod at once, and says so nowhere else.
const FIRST_LOOK: Duration = Duration::from_millis(300);

#[derive(Clone)]
pub(super) struct Prober {
    pub client: Client,
    pub node_name: String,
    pub settings: ProbeSettings,
    /// By RuntimeClass, whether admission left a dry run's pod without resources. The next probe uses that up.
    pub is_unsized: Arc<Mutex<BTreeMap<String, bool>>>,
}

impl Prober {
    pub async fn admit(&self, runtime_class: &str) -> Result<(), ApiError> {
        let pod = self.settings.probe(&self.placement("probe-dry-run", Some(runtime_class), self.settings.timeout));
        let admitted = self.create(&pod, true).await.map_err(|error| ApiError::Refused(quoted(&error.to_string())))?;
        let _ = self.is_unsized.lock().map(|mut known| known.insert(runtime_class.to_owned(), is_unsized(&admitted)));
        Ok(())
    }

    pub async fn run(&self, probe: &Probe, name: &str, beside: Beside<'_>) -> (PodOutcome, Option<String>) {
        let mut tries = 1;
        loop {
            let ended = self.try_once(probe, name, beside).await;
            let ended = ended.unwrap_or_else(|error| (PodOutcome::NoAnswer(quoted(&error.to_string())), None));
            if !matches!(&ended.0, PodOutcome::NoAnswer(why) if tries < EARLY_TRIES && is_too_early(why))
                || (beside.cancelled)()
            {
                return ended;
            }
            sleep(Duration::from_millis(250) * tries).await;
            tries += 1;
        }
    }

    async fn try_once(
        &self,
        Probe { handler, runtime_class, kind, tries_limit, images, .. }: &Probe,
        name: &str,
        beside: Beside<'_>,
    ) -> Result<(PodOutcome, Option<String>), ApiError> {
        let (settings, mut placement) =
            (&self.settings, self.placement(name, Some(runtime_class), self.settings.timeout));
        let mut manifest = match kind {
            ProbeKind::Sandbox if *tries_limit => self.limited(settings.probe(&placement), runtime_class).await?,
            ProbeKind::Sandbox => settings.probe(&placement),
            ProbeKind::Ordinary => {
                self.admit(runtime_class).await?;
                settings.probe(&Placement { runtime_class: None, ..placement })
            }
            ProbeKind::AfterRestart => settings.probe(&Placement { runtime_class: None, ..placement }),
            ProbeKind::Check(check) => {
                placement.timeout = check.timeout.into();
                let mut template = None;
                if let Some(name) = &check.pod_template {
                    let request = of::<PodTemplate>(Some(&settings.namespace)).get(name, &<_>::default());
                    template = Some(send::<Value>(&self.client, request).await?["template"].take());
                }
                settings.check(check, template, &placement)
            }
        };
        if *images != Images::AsUsual {
            manifest["metadata"]["annotations"][RUNTIME_HANDLER_ANNOTATION] = handler.as_str().into();
        }
        if *images == Images::PulledAgain {
            for container in manifest["spec"]["containers"].as_array_mut().into_iter().flatten() {
                container["imagePullPolicy"] = "Always".into();
            }
        }
        let created = self.create(&manifest, false).await?;
        let (pod, is_check) = (PodView::from(&created), matches!(kind, ProbeKind::Check(_)));
        let (outcome, status) = self.follow(&pod, is_check, placement.timeout, beside).await;
        let has_failed = matches!(outcome, PodOutcome::Failed(_) | PodOutcome::TimedOut(_));
        let output = if is_check && has_failed { self.output(name, &status).await } else { None };
        self.delete(&pod).await;
        let outcome = if *tries_limit { probe_status::against_limit(outcome, &status, &created) } else { outcome };
        Ok((probe_status::under_limits(outcome, &created), output))
    }

    /// With a memory limit that needs no room, unless the chart or a limit range has a say in its resources.
    async fn limited(&self, mut pod: Value, runtime_class: &str) -> Result<Value, ApiError> {
        let known = self.is_unsized.lock().ok().and_then(|mut known| known.remove(runtime_class));
        if known == Some(true) || (known.is_none() && is_unsized(&self.create(&pod, true).await?)) {
            pod["spec"]["containers"][0]["resources"] =
                json!({"limits": {"memory": "512Mi"}, "requests": {"memory": "0"}});
        }
        Ok(pod)
    }

    fn placement<'a>(&'a self, name: &'a str, runtime_class: Option<&'a str>, timeout: Duration) -> Placement<'a> {
        Placement { name, node: &self.node_name, runtime_class, timeout }
    }

    async fn output(&self, name: &str, status: &Value) -> Option<String> {
        let container = Some(text(&probe_status::culprit(status)?["name"]));
        let end = LogParams { container, tail_lines: Some(15), limit_bytes: Some(1 << 16), ..LogParams::default() };
        let output = request(self.client.request_text(self.pods().logs(name, &end).ok()?)).await.ok()?;
        Some(log_tail(&masked(&output))).filter(|output| !output.is_empty())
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

    async fn create(&self, pod: &Value, dry_run: bool) -> Result<Value, ApiError> {
        let request = self.pods().create(&PostParams { dry_run, field_manager: None }, pod.to_string().into());
        Ok(send(&self.client, request).await?)
    }

    /// Gives the pod's last status too.
    async fn follow(
        &self,
        pod: &PodView,
        is_check: bool,
        timeout: Duration,
        beside: Beside<'_>,
    ) -> (PodOutcome, Value) {
        let (namespace, fields) = (Some(pod.name.namespace.clone()), Some(format!("metadata.name={}", pod.name.name)));
        let mut changes = watch::<Pod, Value>(self.client.clone(), &Scope { namespace, fields, ..Scope::default() });
        let mut deadline = std::pin::pin!(sleep(timeout));
        let mut looks = interval_at(Instant::now() + FIRST_LOOK, Duration::from_secs(1));
        let (mut status, mut warning, mut ticks) = (Value::Null, None, interval(Duration::from_millis(10)));
        let outcome = loop {
            tokio::select! {
                Some(change) = changes.next() => match change {
                    Change::Applied(object) => status = object.content.map(|mut it| it["status"].take()).unwrap_or_default(),
                    Change::Deleted(_) => break PodOutcome::NoAnswer("someone deleted the pod".to_owned()),
                    Change::Lost(why) => break PodOutcome::NoAnswer(why),
                    Change::Listing | Change::Listed => {}
                },
                _ = looks.tick() => match self.last_warning(pod).await {
                    Ok(last) => warning = last,
                    Err(ApiError::Unreachable(why)) => break PodOutcome::NoAnswer(why),
                    Err(_) => {}
                },
                () = &mut deadline => break probe_status::at_deadline(&status, warning, is_check, timeout),
                _ = ticks.tick() => if (beside.cancelled)() {
                    break PodOutcome::NoAnswer("the probe was broken off".to_owned());
                } else if let Some(ended) = beside.exit.get().and_then(probe_status::of_own_exit) {
                    status = ended;
                },
            }
            if let Some(outcome) = probe_status::read(&status, is_check).or_else(|| warning.as_ref()?.outcome()) {
                break outcome;
            }
        };
        (outcome, status)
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

fn is_unsized(pod: &Value) -> bool {
    pod["spec"]["containers"][0]["resources"] == json!({})
}
