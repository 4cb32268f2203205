//! What `kubectl get` prints.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceColumnDefinition as Column;
use sandbar_api::conditions::{DEGRADED, PROGRESSING, READY, STEPS, UPDATED};

pub fn extension() -> Vec<Column> {
    vec![
        text("Runtime", ".spec.runtime"),
        text("Version", ".spec.version"),
        condition(READY, READY, "status"),
        condition("Reason", READY, "reason"),
        age(),
        wide(condition("Message", READY, "message")),
    ]
}

pub fn pool() -> Vec<Column> {
    vec![
        condition(READY, READY, "status"),
        count("Selected", "selected"),
        count("Enabled", "enabled"),
        count("Enabling", "enabling"),
        count("Waiting", "waitingToEnable"),
        count("Failed", "failedToEnable"),
        count("Disabling", "disabling"),
        count("Serving", "serving"),
        condition("Reason", READY, "reason"),
        age(),
        wide(text("Release", ".status.release")),
        wide(column("Outdated", "integer", ".status.outdatedSandboxes")),
        wide(count("Unproven", "unproven")),
        wide(count("WaitingToDisable", "waitingToDisable")),
        wide(count("FailedToDisable", "failedToDisable")),
        wide(count("Ineligible", "ineligible")),
        wide(count("Held", "held")),
        wide(count("Conflicted", "conflicted")),
        wide(count("Unknown", "unknown")),
        wide(text("Config", ".status.configVersion")),
        wide(condition("Message", READY, "message")),
    ]
}

pub fn node() -> Vec<Column> {
    let summary = [
        text("Pool", ".spec.pool"),
        text("Phase", ".status.phase"),
        text("Desired", ".spec.desired.configVersion"),
        text("Current", ".status.configVersion.current"),
        condition(UPDATED, UPDATED, "status"),
        condition(DEGRADED, DEGRADED, "status"),
        condition("Progress", PROGRESSING, "reason"),
        age(),
        wide(text("Next", ".spec.next.configVersion")),
    ];
    summary.into_iter().chain(STEPS.map(|step| wide(condition(step, step, "status")))).collect()
}

fn column(name: &str, type_: &str, path: &str) -> Column {
    Column { name: name.to_owned(), type_: type_.to_owned(), json_path: path.to_owned(), ..Column::default() }
}

fn text(name: &str, path: &str) -> Column {
    column(name, "string", path)
}

fn condition(name: &str, type_: &str, field: &str) -> Column {
    text(name, &format!(".status.conditions[?(@.type==\"{type_}\")].{field}"))
}

fn count(name: &str, field: &str) -> Column {
    column(name, "integer", &format!(".status.nodes.{field}"))
}

fn age() -> Column {
    column("Age", "date", ".metadata.creationTimestamp")
}

fn wide(column: Column) -> Column {
    Column { priority: Some(1), ..column }
}
