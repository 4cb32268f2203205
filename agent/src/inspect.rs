//! What the agent sees on this host, for people. It needs no cluster and changes nothing.

use std::fmt::Write;

use sandbar_api::text;
use serde_json::{Value, json};

use crate::host::{Host, Root, System};
use crate::layout::Layout;
use crate::observe::{RuntimeFinder, Survey, observe};
use crate::settings::Settings;
use crate::store::Store;

/// Leaves out backups, download addresses and configs, which may hold secrets.
pub fn look(root: &Root, system: &dyn System, settings: &Settings) -> Value {
    let (mut store, facts) = (Store::default(), system.facts());
    let unreadable = store.refresh(root).err();
    let record = store.record();
    let layout = Layout::new(record.install_dir.as_ref().unwrap_or(&settings.install_dir));
    let host = Host { root, system, layout: &layout, facts: &facts };
    let seen = observe(host, settings, &mut RuntimeFinder::default(), &store, None);
    let installed = record.current.as_ref();
    let sandboxes = seen.cri().into_iter().flat_map(|cri| &cri.sandboxes).filter(|it| !it.handler.is_empty());
    json!({
        "host": seen.host_facts(None),
        "containerRuntime": {
            "found": seen.runtime.runtime,
            "problem": seen.runtime.cri.as_ref().err().map(ToString::to_string),
            "handlers": seen.cri().map(|cri| &cri.handlers),
            "sandboxes": sandboxes.map(|it| format!("{} on {}", it.pod, it.handler)).collect::<Vec<_>>(),
        },
        "stateProblem": unreadable.map(|problem| problem.to_string()),
        "installDir": layout.dir,
        "installed": describe(&seen.good),
        "verified": installed.map(|it| json!({"on": it.verified_on, "handlers": it.handlers})),
        "repairs": installed.map(|it| json!({"began": it.repairs, "halted": it.halted})),
        "change": record.change.as_ref().zip(seen.change.as_ref()).map(|(change, survey)| json!({
            "to": describe(survey),
            "grant": change.grant,
            "rollingBack": change.failure.is_some(),
            "cordoned": change.progress.cordoned,
            "reboot": change.progress.reboot,
        })),
        "guardArmed": seen.guard_present,
        "lastFailure": record.last_failure(),
    })
}

fn describe(survey: &Survey) -> Value {
    let differences = [
        survey.blocker.as_ref().map(ToString::to_string),
        survey.unstaged.as_ref().map(|(_, flaw)| flaw.clone()),
        (!survey.os.is_settled()).then(|| "the OS differs".to_owned()),
        (!survey.modules_in_place).then(|| "the list of kernel modules differs".to_owned()),
        survey.unwritten.as_ref().map(|(_, path)| format!("{} differs", path.display())),
        (!survey.linked).then(|| "another version is current".to_owned()),
    ];
    let edits = survey.plan.edits.iter().map(|edit| format!("{} differs", edit.path.display()));
    let unserved = survey.unserved.iter().map(|handler| format!("{handler} is not served"));
    json!({
        "configVersion": survey.version(),
        "extensions": survey.target.extensions.iter().map(|extension| &extension.name).collect::<Vec<_>>(),
        "differences": differences.into_iter().flatten().chain(edits).chain(unserved).collect::<Vec<_>>(),
    })
}

/// An indented outline, without what is empty.
pub fn outline(report: &Value) -> String {
    let mut lines = String::new();
    write_outline(&mut lines, report, 0);
    lines
}

fn write_outline(lines: &mut String, value: &Value, indent: usize) {
    let plain = |value: &Value| text::printable(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    for (key, value) in value.as_object().into_iter().flatten() {
        let _ = match value {
            Value::Null => continue,
            Value::Array(items) if items.is_empty() => continue,
            Value::Object(_) | Value::Array(_) => writeln!(lines, "{:indent$}{key}:", ""),
            _ => writeln!(lines, "{:indent$}{key}: {}", "", plain(value)),
        };
        write_outline(lines, value, indent + 2);
        for item in value.as_array().into_iter().flatten() {
            let _ = writeln!(lines, "{:indent$}  - {}", "", plain(item));
        }
    }
}
