//! The most that each string, list and map may hold.

use anyhow::{Context, Result};
use sandbar_api::text::{LOG_TAIL_LIMIT, MESSAGE_LIMIT};

use crate::tree::Schema;

pub const WORD: i64 = 128;
const LABEL: i64 = 63;
const NAME: i64 = 253;
const KEY: i64 = NAME + 1 + LABEL;
const PATH: i64 = 4096;
const EXTENSIONS: i64 = 16;
const HANDLERS: i64 = 32;
const NEEDS: i64 = 32;

/// Limits by the end of a field's path. The longest match wins.
const LIMITS: &[(&str, i64)] = &[
    // An extension, and its frozen copies
    ("version", WORD),
    ("sources", 32),
    ("sources[].url", 4096),
    ("sources[].digest", 256),
    ("sources[].file", 255),
    ("sources[].image", 1024),
    ("signature.publicKey", 1024),
    ("signature.url", 4096),
    ("sources[].arch", LABEL),
    ("sources[].osVersion", WORD),
    ("packages", 128),
    ("packages[]", 255),
    ("spec.requires.devices", NEEDS),
    ("spec.requires.kernelModules", NEEDS),
    ("spec.requires.cpuFlags", NEEDS),
    ("requires.arch", 8),
    ("requires.arch[]", LABEL),
    ("requires.files", 16),
    ("files[].path", 255),
    ("files[].contains", 255),
    // A frozen copy adds the runtime's own needs.
    ("devices", 2 * NEEDS),
    ("kernelModules", 2 * NEEDS),
    ("cpuFlags", 2 * NEEDS),
    ("devices[]", 255),
    ("kernelModules[]", LABEL),
    ("cpuFlags[]", WORD),
    ("handlers", HANDLERS),
    ("handlers[].name", LABEL),
    ("handlers[].shim", 255),
    // A frozen copy's is made from the shim's name.
    ("handlers[].type", 512),
    ("handlers[].baseConfig", 1024),
    ("handlers[].config", 65536),
    ("handlers[].snapshotter", LABEL),
    ("handlers[].ociRuntime", 255),
    ("handlers[].options", 64),
    ("snapshotters", 8),
    ("snapshotters[].name", 48),
    ("snapshotters[].program", 255),
    ("snapshotters[].device", 255),
    ("snapshotters[].size", 16),
    ("snapshotters[].config", 16384),
    ("podAnnotations", 64),
    ("podAnnotations[]", KEY),
    ("extensions", EXTENSIONS),
    ("extensions[]", NAME),
    ("extensions[].name", NAME),
    // A pool, and what its nodes copy from it
    ("matchLabels", 64),
    ("matchLabels{}", LABEL),
    ("matchExpressions", 32),
    ("matchExpressions[].operator", LABEL),
    ("matchExpressions[].values", 512),
    ("matchExpressions[].values[]", LABEL),
    ("key", KEY),
    ("labels", 64),
    ("labels{}", LABEL),
    ("annotations", 64),
    ("annotations{}", 2048),
    ("taints", 16),
    ("taints[].value", LABEL),
    ("taints[].effect", LABEL),
    ("startupTaints", 16),
    ("startupTaints[]", KEY),
    ("maxUnavailable", 16),
    ("soak", 32),
    ("nodeDeadline", 32),
    ("drainTimeout", 32),
    ("outdatedGrace", 32),
    ("windows", 32),
    ("windows[].days", 7),
    ("windows[].start", 16),
    ("windows[].duration", 32),
    ("windows[].timeZone", LABEL),
    ("interval", 32),
    ("checks", 8),
    ("checks[].name", 32),
    ("checks[].image", 1024),
    ("checks[].command", 32),
    ("checks[].command[]", 2048),
    ("checks[].podTemplate", NAME),
    ("checks[].timeout", 32),
    ("checks[].handlers[]", LABEL),
    // A node's spec
    ("nodeUID", WORD),
    ("pool", NAME),
    ("retry", 1024),
    ("spec.verify", 1024),
    ("runtimeClasses", 2 * EXTENSIONS * HANDLERS),
    ("runtimeClasses{}", NAME),
    // Statuses. A refused status would hide the very fault that it reports, so these leave room.
    ("configVersion", WORD),
    ("configVersion.current", WORD),
    ("configVersion.desired", WORD),
    ("at", 64),
    ("reason", 1024),
    ("message", 4096),
    ("logTail", 16384),
    ("step", WORD),
    ("conditions", 64),
    ("conditions[].type", KEY),
    ("conditions[].message", 32768),
    ("conditions[].lastTransitionTime", 64),
    ("attention", 20),
    ("attention[].node", NAME),
    ("attention[].state", WORD),
    ("blockedBy", 32),
    ("blockedBy[]", 1024),
    ("blockingBudgets", 32),
    ("blockingBudgets[]", 1024),
    ("verifiedRequest", 1024),
    ("installedHandlers", 2 * EXTENSIONS * HANDLERS),
    ("installedHandlers[]", LABEL),
    ("omittedHandlers", EXTENSIONS * HANDLERS),
    ("omittedHandlers[].name", LABEL),
    ("nodeWideSettings", 64),
    ("nodeWideSettings[]", 1024),
    ("release", 2048),
    ("history", 10),
    ("history[].digests", 8),
    ("history[].digests[]", 256),
    ("history[].author", 1024),
    ("history[].changeCause", 1024),
    ("history[].controllerRevision", NAME),
    ("outdatedSandboxes.versions", 16),
    ("versions[].pods", 256),
    ("versions[].pods[]", 1024),
    ("host.os", 1024),
    ("host.osVersion", 1024),
    ("host.kernel", 1024),
    ("host.architecture", 1024),
    ("host.containerRuntime", 1024),
    ("host.runtimeConfig", PATH),
    ("status.handlers", EXTENSIONS * HANDLERS),
    ("guestKernel", 4096),
];

const _: () = assert!(MESSAGE_LIMIT <= 4096 && LOG_TAIL_LIMIT <= 16384, "raise the status limits to match");

/// Fails for a field that needs a limit and has none, so that a new field cannot go without.
pub fn apply(path: &str, schema: &mut Schema) -> Result<()> {
    let limit = match schema.type_.as_deref() {
        Some("string") if schema.enum_.is_none() => &mut schema.max_length,
        Some("array") => &mut schema.max_items,
        Some("object") if schema.additional_properties.is_some() => &mut schema.max_properties,
        _ if schema.x_kubernetes_int_or_string == Some(true) => &mut schema.max_length,
        _ => return Ok(()),
    };
    let fitting = LIMITS.iter().filter(|(end, _)| path == *end || path.ends_with(&format!(".{end}")));
    let (_, most) =
        fitting.max_by_key(|(end, _)| end.len()).with_context(|| format!("{path} has no limit; add one to LIMITS"))?;
    *limit = Some(*most);
    Ok(())
}
