//! Replaces the cluster's CRDs with the chart's.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Patch, PatchParams};
use kube::runtime::wait::{Condition, conditions::is_crd_established};
use kube::{Api, Client, ResourceExt};
use sandbar_service::request;
use tokio::time::{Instant, sleep};

/// Helm 4 applies CRDs under this name when it installs. Under another, its next install would meet a conflict.
const FIELD_MANAGER: &str = "helm";
const ESTABLISH_LIMIT: Duration = Duration::from_mins(1);

pub async fn upgrade(client: Client, file: &Path) -> Result<()> {
    let text = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    let crds: Vec<CustomResourceDefinition> =
        serde_json::from_slice(&text).with_context(|| format!("{} is not a JSON list of CRDs", file.display()))?;
    let api = Api::all(client);

    // The kinds refer to one another, so none changes unless all can.
    let parameters = PatchParams::apply(FIELD_MANAGER).force();
    for parameters in [parameters.clone().dry_run(), parameters] {
        for crd in &crds {
            let name = crd.name_any();
            let applied = request(api.patch(&name, &parameters, &Patch::Apply(crd))).await;
            applied.with_context(|| format!("cannot apply the CRD {name}"))?;
        }
    }
    for crd in &crds {
        wait_until_established(&api, &crd.name_any()).await?;
    }
    Ok(())
}

async fn wait_until_established(api: &Api<CustomResourceDefinition>, name: &str) -> Result<()> {
    let deadline = Instant::now() + ESTABLISH_LIMIT;
    while Instant::now() < deadline {
        let crd = request(api.get(name)).await.with_context(|| format!("cannot read the CRD {name}"))?;
        if is_crd_established().matches_object(Some(&crd)) {
            tracing::info!(crd = name, "up to date");
            return Ok(());
        }
        sleep(Duration::from_millis(200)).await;
    }
    bail!("the CRD {name} is not served after {ESTABLISH_LIMIT:?}; see `kubectl describe crd {name}`")
}
