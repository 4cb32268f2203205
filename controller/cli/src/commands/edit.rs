//! What `upgrade` and `undo` share: they change objects that something else may own.

use anyhow::Result;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::Api;
use kube::api::PostParams;
use sandbar_api::keys::CHANGE_CAUSE_ANNOTATION;
use sandbar_service::merge_patch;
use serde_json::{Value, json};

use crate::cluster::{Cluster, Kind, name_of};
use crate::output::remark;

/// Annotations and labels by which a tool knows its objects. Flux's and Argo CD's objects may carry Helm's too.
const OWNERS: [(&str, &str); 5] = [
    ("helm.toolkit.fluxcd.io/name", "Flux's HelmRelease"),
    ("kustomize.toolkit.fluxcd.io/name", "Flux's Kustomization"),
    ("argocd.argoproj.io/tracking-id", "the Argo CD application"),
    ("argocd.argoproj.io/instance", "the Argo CD application"),
    ("meta.helm.sh/release-name", "the Helm release"),
];

/// Replaces an object's spec, unless that has changed since `live` was read. `command` goes into the pool's history.
pub async fn set_spec<K: Kind>(cluster: &Cluster, live: &Value, spec: Value, command: &str) -> Result<()> {
    let name = name_of(live);
    let annotations = json!({CHANGE_CAUSE_ANNOTATION: change_cause(cluster, command).await});
    // Read again, since working out a digest may take long, and a status write changes the resource version too.
    let now = cluster.find_json::<K>(name).await?.unwrap_or_default();
    let seen = if now["spec"] == live["spec"] { &now } else { live };
    let metadata = json!({"resourceVersion": seen["metadata"]["resourceVersion"], "annotations": annotations});
    cluster.merge::<K>(name, &json!({"metadata": metadata, "spec": merge_patch(&live["spec"], spec)})).await?;
    if let Some(owner) = owner(live) {
        let kind = K::kind(&());
        remark(&format!("warning: {kind} {name} belongs to {owner}, which will undo this; make the change there too"));
    }
    Ok(())
}

async fn change_cause(cluster: &Cluster, command: &str) -> String {
    let api = Api::<SelfSubjectReview>::all(cluster.client());
    let review = cluster.call("", api.create(&PostParams::default(), &SelfSubjectReview::default())).await;
    match review.ok().and_then(|review| review.status?.user_info?.username) {
        Some(user) => format!("kubectl sandbar {command}, by {user}"),
        None => format!("kubectl sandbar {command}"),
    }
}

fn owner(object: &Value) -> Option<String> {
    OWNERS.iter().find_map(|(key, tool)| {
        let value = ["annotations", "labels"].iter().find_map(|place| object["metadata"][place][key].as_str())?;
        Some(format!("{tool} {}", value.split(':').next()?))
    })
}
