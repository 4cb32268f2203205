//! What goes into a bundle.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::{StreamExt, stream};
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Event, Node, Pod};
use k8s_openapi::api::node::v1::RuntimeClass;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::ResourceExt;
use sandbar_api::keys::PROBE_NAMESPACE;
use sandbar_api::{SandboxExtension, SandboxNode, SandboxPool};
use serde_json::{Value, json};

use super::mask::{Masker, runtime_config};
use crate::cluster::{Among, Cluster, Kind, agent, is_sandboxed, typed};
use crate::output::{self, one_line};

const OURS: &str = "app.kubernetes.io/name=sandbar";
const NODES_AT_ONCE: usize = 8;
const MOST_FAILING_PODS: usize = 50;

/// Text can get in only through the masker.
#[derive(Default)]
pub struct Contents {
    masker: Masker,
    pub files: Vec<(String, String)>,
    pub missing: Vec<String>,
}

impl Contents {
    /// Returns sandbar's pods.
    pub async fn add_objects(&mut self, cluster: &Cluster) -> Result<Vec<Pod>> {
        let (namespace, all) = (cluster.namespace().await, Among::default());
        let inside = Among { namespace: Some(&namespace), ..all };
        let ours = Among { labels: OURS, ..inside };
        self.add_list::<SandboxExtension>(cluster, "", all).await?;
        self.add_list::<SandboxPool>(cluster, "", all).await?;
        self.add_list::<SandboxNode>(cluster, "", all).await?;
        self.add_list::<RuntimeClass>(cluster, "", all).await?;
        self.add_list::<Node>(cluster, "", all).await?;
        self.add_list::<PodDisruptionBudget>(cluster, "", all).await?;
        for (prefix, fields) in
            [("sandbar-", "involvedObject.apiVersion=sandbar.dev/v1alpha1"), ("node-", "involvedObject.kind=Node")]
        {
            self.add_list::<Event>(cluster, prefix, Among { fields, ..all }).await?;
        }
        let agents = self.add_list::<DaemonSet>(cluster, "system/", ours).await?;
        let probes =
            Among { namespace: Some(agents.iter().find_map(probe_namespace).unwrap_or(PROBE_NAMESPACE)), ..all };
        self.add_list::<Pod>(cluster, "probes/", probes).await?;
        self.add_list::<Event>(cluster, "probes/", probes).await?;
        self.add_list::<Deployment>(cluster, "system/", ours).await?;
        self.add_list::<Lease>(cluster, "system/", Among { fields: "metadata.name=sandbar-controller", ..inside })
            .await?;
        self.add_list::<Event>(cluster, "system/", inside).await?;
        self.add_list::<Pod>(cluster, "system/", ours).await?.iter().map(typed).collect()
    }

    async fn add_list<K: Kind>(&mut self, cluster: &Cluster, prefix: &str, among: Among<'_>) -> Result<Vec<Value>> {
        let Some(objects) = self.or_note(cluster.list_json::<K>(among).await) else { return Ok(Vec::new()) };
        self.add_yaml(&format!("{prefix}{}", K::plural(&())), &objects)?;
        Ok(objects)
    }

    fn add_yaml(&mut self, name: &str, objects: &[Value]) -> Result<()> {
        let mut list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        for object in list["items"].as_array_mut().into_iter().flatten() {
            // A Node's images are most of its size, and tell what its tenants run.
            object.pointer_mut("/status/images").map(Value::take);
        }
        self.masker.learn(&list);
        self.masker.object(&mut list);
        self.files.push((format!("{name}.yaml"), output::yaml(&list)?));
        Ok(())
    }

    /// The newest sandboxed pods that do not run, with their Events. Returns their nodes.
    pub async fn add_failing_pods(&mut self, cluster: &Cluster) -> Result<Vec<String>> {
        let listed = cluster.list::<Pod>(Among { fields: "status.phase!=Succeeded", ..Among::default() }).await;
        let mut pods = self.or_note(listed).unwrap_or_default();
        pods.retain(|pod| is_sandboxed(pod) && is_failing(pod));
        pods.sort_by_key(|pod| std::cmp::Reverse(pod.creation_timestamp()));
        pods.truncate(MOST_FAILING_PODS);
        let mut events = Vec::new();
        for pod in &pods {
            let fields = &format!("involvedObject.uid={}", pod.uid().unwrap_or_default());
            let among = Among { namespace: pod.metadata.namespace.as_deref(), fields, ..Among::default() };
            events.extend(self.or_note(cluster.list_json::<Event>(among).await).unwrap_or_default());
        }
        self.add_yaml("failing/pods", &pods.iter().map(tenants_pod).collect::<Vec<_>>())?;
        self.add_yaml("failing/events", &events)?;
        Ok(pods.iter().map(|pod| node_of(pod).to_owned()).collect())
    }

    /// What each of these agents sees on its host.
    pub async fn add_hosts(&mut self, cluster: &Cluster, pods: &[Pod], lines: u32) -> Result<()> {
        let flags = &[format!("--lines={lines}")];
        let read = stream::iter(pods.iter().filter(|pod| is_agent(pod))).map(|pod| async move {
            let facts = agent::ask::<Value>(cluster, pod, &["inspect", "--output=json"]).await;
            let configs = agent::ask::<BTreeMap<String, String>>(cluster, pod, &["runtime-config"]).await;
            (node_of(pod), facts, configs, agent::journal(cluster, pod, flags).await)
        });
        for (node, facts, configs, journal) in read.buffered(NODES_AT_ONCE).collect::<Vec<_>>().await {
            if let Some(mut facts) = self.or_note(facts) {
                self.masker.object(&mut facts);
                self.files.push((format!("hosts/{node}/facts.yaml"), output::yaml(&facts)?));
            }
            if let Some(configs) = self.or_note(configs) {
                let files: Vec<_> =
                    configs.iter().map(|(path, text)| format!("# {path}\n{}", runtime_config(text))).collect();
                self.add_text(&format!("hosts/{node}/runtime-config.txt"), &files.join("\n"));
            }
            if let Some(journal) = self.or_note(journal) {
                self.add_text(&format!("hosts/{node}/runtime.log"), &journal.lines.join("\n"));
            }
        }
        Ok(())
    }

    pub async fn add_logs(&mut self, cluster: &Cluster, pods: &[Pod], lines: u32) {
        let restarted = |pod: &Pod| {
            pod.status
                .iter()
                .flat_map(|status| status.container_statuses.iter().flatten())
                .any(|it| it.restart_count > 0)
        };
        let wanted =
            pods.iter().map(|pod| (pod, false)).chain(pods.iter().filter(|pod| restarted(pod)).map(|pod| (pod, true)));
        let read = stream::iter(wanted).map(|(pod, previous)| async move {
            let name = format!("{}-{}{}", node_of(pod), pod.name_any(), if previous { "-previous" } else { "" });
            (name, agent::tail(cluster, pod, lines, previous).await)
        });
        for (name, log) in read.buffered(NODES_AT_ONCE).collect::<Vec<_>>().await {
            if let Some(log) = self.or_note(log) {
                self.add_text(&format!("logs/{name}.log"), &log);
            }
        }
    }

    pub fn add_text(&mut self, name: &str, text: &str) {
        let text = self.masker.text(text).lines().map(|line| one_line(line) + "\n").collect();
        self.files.push((name.to_owned(), text));
    }

    pub fn or_note<T>(&mut self, outcome: Result<T>) -> Option<T> {
        let cause = outcome.as_ref().err().map(|error| format!("{error:#}"));
        self.missing.extend(cause.filter(|cause| !self.missing.contains(cause)));
        outcome.ok()
    }
}

fn probe_namespace(agents: &Value) -> Option<&str> {
    let variables = agents.pointer("/spec/template/spec/containers/0/env")?.as_array()?;
    variables.iter().find(|variable| variable["name"] == "SANDBAR_PROBE_NAMESPACE")?["value"].as_str()
}

fn is_failing(pod: &Pod) -> bool {
    let Some(status) = pod.status.as_ref().filter(|status| status.phase.as_deref() == Some("Running")) else {
        return true;
    };
    status.container_statuses.iter().flatten().any(|it| it.state.as_ref().is_some_and(|state| state.waiting.is_some()))
}

/// Only what bears on its sandbox: probes, hooks and volumes can hold a tenant's secrets too.
fn tenants_pod(pod: &Pod) -> Value {
    let mut pod = json!(pod);
    let keep = |object: &mut Value, keys: &str| {
        object
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|key, _| keys.split(' ').any(|it| it == key)));
    };
    for list in ["containers", "initContainers"] {
        for container in pod["spec"].get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            keep(container, "name image resources securityContext restartPolicy");
        }
    }
    let fields = "containers initContainers runtimeClassName nodeName nodeSelector affinity tolerations overhead resources \
                  securityContext hostNetwork hostPID hostIPC hostUsers restartPolicy";
    keep(&mut pod["spec"], fields);
    pod
}

pub fn is_agent(pod: &Pod) -> bool {
    pod.labels().get("app.kubernetes.io/component").is_some_and(|it| it == "agent")
}

pub fn node_of(pod: &Pod) -> &str {
    pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref()).unwrap_or("unscheduled")
}
