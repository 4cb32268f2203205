//! Has the API server validate and default each object, as an apply would, and store nothing.

use anyhow::{Error, Result, anyhow, bail};
use k8s_openapi::api::node::v1::RuntimeClass;
use kube::api::{ObjectMeta, Patch, PatchParams};
use sandbar_api::{SandboxExtension, SandboxExtensionSpec, SandboxPool, SandboxPoolSpec};
use sandbar_service::{RequestError, merge_patch};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::cluster::{Cluster, FIELD_MANAGER, Failure, Fleet, Kind, Named, typed};
use crate::parse::manifest::{Document, child, mistakes};
use crate::parse::{args, names};

const KINDS: [(&str, &str); 3] = [
    ("SandboxExtension", "sandbar.dev/v1alpha1"),
    ("SandboxPool", "sandbar.dev/v1alpha1"),
    ("RuntimeClass", "node.k8s.io/v1"),
];
const ENVELOPE: [&str; 4] = ["apiVersion", "kind", "metadata", "status"];

/// What applying does to one object.
#[derive(Debug, Serialize)]
pub struct Edit {
    pub kind: String,
    pub name: String,
    pub action: Action,
    /// The paths of the fields that change. Their values may be secrets.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Action {
    Create,
    Change,
    Unchanged,
    /// Of a kind that has no bearing on a plan.
    Ignored,
}

/// The shape of one of sandbar's objects, for finding misspelt fields.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct Shape<Spec> {
    api_version: String,
    kind: String,
    metadata: ObjectMeta,
    spec: Spec,
    status: Value,
}

/// Lays the documents over `fleet`. Fails with every mistake in them at once.
pub async fn apply(cluster: &Cluster, documents: &[Document], fleet: &mut Fleet) -> Result<Vec<Edit>> {
    let (mut edits, mut refusals) = (Vec::<Edit>::new(), Vec::new());
    for document in documents {
        let (kind, name) = (document.text("/kind").to_owned(), document.text("/metadata/name").to_owned());
        let is_repeat = edits.iter().any(|it| it.action != Action::Ignored && (&it.kind, &it.name) == (&kind, &name));
        let outcome = match (is_relevant(document), kind.as_str()) {
            (Err(error), _) => Err(error),
            _ if is_repeat => Err(anyhow!("{}: {kind} {name} is given twice; remove one", document.place(""))),
            (Ok(false), _) => Ok((Action::Ignored, Vec::new())),
            (Ok(true), "SandboxExtension") => {
                try_out::<SandboxExtension>(cluster, document, &mut fleet.extensions).await
            }
            (Ok(true), "SandboxPool") => try_out::<SandboxPool>(cluster, document, &mut fleet.pools).await,
            (Ok(true), _) => try_out::<RuntimeClass>(cluster, document, fleet.classes.get_or_insert_default()).await,
        };
        match outcome {
            Ok((action, fields)) => edits.push(Edit { kind, name, action, fields }),
            Err(error) if error.is::<Failure>() => return Err(error),
            Err(error) => refusals.push(format!("{error:#}")),
        }
    }
    if !refusals.is_empty() {
        bail!("the input cannot be applied:\n{}", refusals.join("\n"));
    }
    if edits.iter().all(|edit| edit.action == Action::Ignored) {
        bail!("the input has no SandboxExtension, SandboxPool or RuntimeClass");
    }
    Ok(edits)
}

/// Whether the document matters to a plan. Fails if it does and has mistakes.
pub fn is_relevant(document: &Document) -> Result<bool> {
    let (kind, version) = (document.text("/kind"), document.text("/apiVersion"));
    let Some((_, served)) = KINDS.iter().find(|(known, _)| *known == kind) else {
        if kind.is_empty() {
            bail!("{}: kind is missing; this is no Kubernetes object", document.place(""));
        }
        if KINDS.iter().any(|(_, served)| *served == version) {
            let help = names::nearest(kind, KINDS.map(|(kind, _)| kind)).unwrap_or_else(|| "SandboxPool".to_owned());
            bail!("{}: kind: {kind} cannot be planned; did you mean {help}?", document.place("kind"));
        }
        return Ok(false);
    };
    let mut found = match kind {
        "SandboxExtension" => mistakes::<Shape<SandboxExtensionSpec>>(document, ""),
        "SandboxPool" => mistakes::<Shape<SandboxPoolSpec>>(document, ""),
        _ => mistakes::<RuntimeClass>(document, ""),
    };
    if version != *served {
        found.push(format!("{}: apiVersion: write {served}", document.place("apiVersion")));
    }
    if let Err(help) = args::name(document.text("/metadata/name")) {
        found.push(format!("{}: metadata.name: {help}", document.place("metadata.name")));
    }
    if found.is_empty() { Ok(true) } else { Err(Error::msg(found.join("\n"))) }
}

/// The file counts as the whole spec, whichever tool will apply it. Only a pause outlives a file that is silent on it.
async fn try_out<K: Kind>(cluster: &Cluster, document: &Document, all: &mut Named<K>) -> Result<(Action, Vec<String>)> {
    let name = document.text("/metadata/name");
    let live = cluster.find_json::<K>(name).await?;
    let mut wanted = content(&document.value);
    let patch = if let Some(live) = &live {
        if live["spec"]["rollout"]["paused"] == true && wanted["spec"].is_object() {
            wanted["spec"]["rollout"]["paused"] = wanted["spec"]["rollout"]["paused"].as_bool().unwrap_or(true).into();
        }
        Patch::Merge(merge_patch(&content(live), wanted))
    } else {
        let given = &document.value["metadata"];
        (wanted["apiVersion"], wanted["kind"]) = (document.text("/apiVersion").into(), document.text("/kind").into());
        wanted["metadata"] = json!({"name": name, "labels": given["labels"], "annotations": given["annotations"]});
        Patch::Apply(without_nulls(wanted))
    };
    let parameters = PatchParams::apply(FIELD_MANAGER).dry_run().validation_strict();
    let what = format!("try out {} {name}", K::kind(&()));
    let answer = cluster.call(&what, cluster.api::<K>(None).patch(name, &parameters, &patch)).await;
    let stored = serde_json::to_value(answer.map_err(|failure| refusal(document, failure))?)?;

    all.insert(name.to_owned(), typed(&stored)?);
    let Some(live) = live else { return Ok((Action::Create, Vec::new())) };
    let fields = differences(&content(&live), &content(&stored), "");
    Ok((if fields.is_empty() { Action::Unchanged } else { Action::Change }, fields))
}

/// The API server's objections, each with its line.
fn refusal(document: &Document, failure: Failure) -> Error {
    let RequestError::Failed(error) = &failure.error else { return failure.into() };
    let kube::Error::Api(status) = &**error else { return failure.into() };
    if !matches!(status.code, 400 | 413 | 422) {
        return failure.into();
    }
    let causes = status.details.iter().flat_map(|details| &details.causes);
    let mut lines: Vec<_> = (causes.filter(|cause| !cause.message.contains("some validation rules were not checked")))
        .map(|cause| format!("{}: {}: {}", document.place(&cause.field), cause.field, without_value(&cause.message)))
        .collect();
    if lines.is_empty() {
        lines.push(format!("{}: {}", document.place(""), status.message));
    }
    Error::msg(lines.join("\n"))
}

/// The line shows the value better, and a refused URL may hold a password.
fn without_value(message: &str) -> &str {
    let Some(rest) = message.strip_prefix("Invalid value: ") else { return message };
    let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
    let end = values.next().and_then(Result::ok).map_or(0, |_| values.byte_offset());
    rest[end..].trim_start_matches(": ")
}

fn content(object: &Value) -> Value {
    let mut fields = object.as_object().cloned().unwrap_or_default();
    fields.retain(|key, _| !ENVELOPE.contains(&key.as_str()));
    fields.into()
}

fn without_nulls(mut value: Value) -> Value {
    if let Value::Object(fields) = &mut value {
        *fields = std::mem::take(fields)
            .into_iter()
            .filter(|(_, it)| !it.is_null())
            .map(|(key, it)| (key, without_nulls(it)))
            .collect();
    }
    value
}

fn differences(old: &Value, new: &Value, path: &str) -> Vec<String> {
    match (old, new) {
        _ if old == new => Vec::new(),
        (Value::Object(before), Value::Object(after)) => {
            let keys = before.keys().chain(after.keys().filter(|key| !before.contains_key(*key)));
            keys.flat_map(|key| differences(&old[key], &new[key], &child(path, key))).collect()
        }
        (Value::Array(before), Value::Array(after)) if before.len() == after.len() => (0..before.len())
            .flat_map(|index| differences(&old[index], &new[index], &format!("{path}[{index}]")))
            .collect(),
        _ => vec![path.to_owned()],
    }
}
