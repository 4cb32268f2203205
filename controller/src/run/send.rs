//! Carries out one write.

use std::time::Duration;

use k8s_openapi::api::apps::v1::ControllerRevision;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::Request;
use kube::{Client, Resource};
use sandbar_api::{SandboxExtension, SandboxNode, SandboxPool, text};
use sandbar_service::request_within;

use crate::engine::{Action, Kind, Outcome, Write};

pub const WRITE_TIMEOUT: Duration = Duration::from_secs(15);
const FIELD_MANAGER: &str = "sandbar-controller";

pub async fn send(client: &Client, namespace: &str, write: &Write) -> Outcome {
    let (kind, name, why) = (write.kind.name(), &write.name, &write.why);
    // The reply is not parsed: the watch brings the object.
    let call = async { client.request_text(request(namespace, write)?).await };
    let Err(error) = request_within(WRITE_TIMEOUT, call).await else {
        tracing::info!(kind, name, "{why}");
        return Outcome::Stored;
    };
    if error.is_conflict() || error.is_not_found() {
        tracing::debug!(kind, name, %error, "overtaken: {why}");
        return Outcome::Conflict;
    }
    tracing::warn!(kind, name, %error, "cannot write: {why}");
    let cause = text::message(&error.to_string());
    match error.code() {
        Some(400 | 401 | 403 | 413 | 422) => Outcome::Refused(cause),
        _ => Outcome::Unknown(cause),
    }
}

fn request(namespace: &str, write: &Write) -> kube::Result<http::Request<Vec<u8>>> {
    let at = Request::new(match write.kind {
        _ if write.is_about_revision() => ControllerRevision::url_path(&(), Some(namespace)),
        Kind::Pool => SandboxPool::url_path(&(), None),
        Kind::Extension => SandboxExtension::url_path(&(), None),
        _ => SandboxNode::url_path(&(), None),
    });
    let field_manager = Some(FIELD_MANAGER.to_owned());
    let patching = PatchParams { field_manager: field_manager.clone(), ..PatchParams::default() };
    let request = match &write.action {
        Action::Create(object) | Action::CreateRevision(object) => {
            at.create(&PostParams { field_manager, dry_run: false }, object.to_string().into_bytes())
        }
        Action::Patch(patch) => at.patch(&write.name, &patching, &Patch::Merge(patch)),
        Action::PatchStatus(patch) => at.patch_subresource("status", &write.name, &patching, &Patch::Merge(patch)),
        Action::DeleteRevision { name } => at.delete(name, &DeleteParams::background()),
        Action::Delete { uid } => {
            let preconditions = Preconditions { uid: Some(uid.clone()), resource_version: None };
            at.delete(&write.name, &DeleteParams::background().preconditions(preconditions))
        }
    };
    request.map_err(kube::Error::BuildRequest)
}
