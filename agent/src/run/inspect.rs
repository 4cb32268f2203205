//! What the agent sees on this host, for people. It needs no cluster and changes nothing.

use std::fmt::Write;

use sandbar_api::text;
use serde_json::{Value, json};

use crate::host::{Host, Root, Store, System};
use crate::model::{HostDiff, Layout, Settings};
use crate::observe::{Background, RuntimeFinder, observe};

/// Leaves out backups, download addresses and configs, which may hold secrets.
pub fn look(root: &Root, system: &dyn System, settings: &Settings) -> Value {
    let (mut store, facts) = (Store::new(root.clone()), system.facts());
    let unreadable = store.refresh().err();
    let state = store.state();
    let layout = Layout::of(state, settings);
    let host = Host { root, system, layout: &layout, facts: &facts };
    let observed = observe(host, settings, &mut RuntimeFinder::default(), &store, None, &Background::default());
    let installed = state.last_good.as_ref();
    let sandboxes = observed.cri().into_iter().flat_map(|cri| &cri.sandboxes).filter(|it| !it.handler.is_empty());
    json!({
        "host": observed.host_facts(None),
        "containerRuntime": {
            "found": observed.runtime.runtime,
            "problem": observed.runtime.cri.as_ref().err().map(ToString::to_string),
            "handlers": observed.cri().map(|cri| &cri.handlers),
            "sandboxes": sandboxes.map(|it| format!("{} on {}", it.pod, it.handler)).collect::<Vec<_>>(),
        },
        "stateProblem": unreadable.map(|error| error.to_string()),
        "installDir": layout.dir,
        "installed": describe(&observed.last_good),
        "verified": installed.map(|it| json!({"on": it.verified_on, "handlers": it.handlers})),
        "repairs": installed.map(|it| json!({"began": it.repairs, "halted": it.halted})),
        "change": state.change.as_ref().zip(observed.change.as_ref()).map(|(change, diff)| json!({
            "to": describe(diff),
            "grant": change.grant,
            "rollingBack": change.failure.is_some(),
            "cordoned": change.progress.drain.is_cordoned(),
            "reboot": change.progress.reboot.request(),
        })),
        "guardArmed": observed.guard_present,
        "lastFailure": state.last_failure(),
    })
}

fn describe(diff: &HostDiff) -> Value {
    let differences =
        diff.blocker.iter().map(ToString::to_string).chain(diff.differences.iter().map(ToString::to_string));
    json!({
        "configVersion": diff.version(),
        "extensions": diff.extensions.iter().map(|extension| &extension.name).collect::<Vec<_>>(),
        "unmet": diff.unmet.iter().map(|(handler, lack)| format!("{handler}: {lack}")).collect::<Vec<_>>(),
        "differences": differences.collect::<Vec<_>>(),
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
