//! What the API server refuses in a SandboxPool.

use anyhow::Result;

use crate::tree::{Schema, at, matches, pattern, rule};

const DOMAIN: &str = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*";
const KEY_NAME: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const KEY_HELP: &str = "write a key as name or example.com/name, with a name of up to 63 letters, digits, -, _ and .";
const VALUE_HELP: &str = "use letters, digits, -, _ and . in a value, and start and end with a letter or digit";

const OURS: &str = r"(.*\.)?sandbar\.dev/.*|startup-taint\.cluster-autoscaler\.kubernetes\.io/sandbar";
const RESTRICTED: &str = r"(.*\.)?node-restriction\.kubernetes\.io/.*";
const CONTROL_PLANE: &str = r"node-role\.kubernetes\.io/(control-plane|master|etcd)";
/// The agent's admission policy draws the same line, so it may write every label that a pool may hold.
const KUBERNETES: &str = r"(.*\.)?(kubernetes|k8s)\.io/.*";
const OPEN_TO_NODES: &str = r"(node-role|(.*\.)?node)\.kubernetes\.io/.*";
const NODE_LIFECYCLE: &str = r"node\.(cloudprovider\.)?kubernetes\.io/.*";

pub fn add(root: &mut Schema) -> Result<()> {
    pattern(root, "spec.extensions[]", DOMAIN, "give the name of a SandboxExtension, in lower case")?;
    rule(
        root,
        "spec.extensions",
        "self.all(a, self.exists_one(b, a == b))",
        "an extension is listed twice; remove one",
    )?;
    selector(root)?;
    labels_and_annotations(root)?;
    taints(root)?;
    rollout(root)?;
    verification(root)?;
    duration(root, "spec.disruption.outdatedGrace", "0s", "720h")?;
    duration(root, "spec.disruption.drainTimeout", "1s", "720h")
}

fn is_key(value: &str) -> String {
    format!("{} && !{}", matches(value, &format!("({DOMAIN}/)?{KEY_NAME}")), matches(value, "[^/]{254,}/.*"))
}

fn label_value(root: &mut Schema, path: &str) -> Result<()> {
    pattern(root, path, "([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?", VALUE_HELP)
}

/// Refuses each `key` of a map for which `refused` holds. The API server would name only the map, so the message
/// names the key.
fn refuse_keys(root: &mut Schema, path: &str, refused: &str, message: &str) -> Result<()> {
    rule(root, path, &format!("!self.exists(key, {refused})"), message)?.message_expression =
        Some(format!("'%s: {message}'.format([self.filter(key, {refused})[0]])"));
    Ok(())
}

fn selector(root: &mut Schema) -> Result<()> {
    const FEEDBACK: &str = "sandbar sets that label itself; select on a label of your own";
    // Two field managers' halves of a selector would select what neither meant.
    at(root, "spec.nodeSelector")?.x_kubernetes_map_type = Some("atomic".to_owned());

    refuse_keys(root, "spec.nodeSelector.matchLabels", &format!("!({})", is_key("key")), KEY_HELP)?;
    refuse_keys(root, "spec.nodeSelector.matchLabels", "key.startsWith('handler.sandbar.dev/')", FEEDBACK)?;
    label_value(root, "spec.nodeSelector.matchLabels{}")?;

    let expression = "spec.nodeSelector.matchExpressions[]";
    rule(root, &format!("{expression}.key"), &is_key("self"), KEY_HELP)?;
    rule(root, &format!("{expression}.key"), "!self.startsWith('handler.sandbar.dev/')", FEEDBACK)?;
    label_value(root, &format!("{expression}.values[]"))?;
    pattern(
        root,
        &format!("{expression}.operator"),
        "In|NotIn|Exists|DoesNotExist",
        "use In, NotIn, Exists or DoesNotExist",
    )?;
    rule(
        root,
        expression,
        "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
        "give values with In and NotIn, and none with Exists and DoesNotExist",
    )?;
    Ok(())
}

fn labels_and_annotations(root: &mut Schema) -> Result<()> {
    const PROTECTED: &str = "Kubernetes protects this key, so a node may not set it; use a prefix of your own";
    for path in ["spec.nodeMetadata.labels", "spec.nodeMetadata.annotations"] {
        refuse_keys(root, path, &format!("!({})", is_key("key")), KEY_HELP)?;
        refuse_keys(root, path, &matches("key", OURS), "this key belongs to sandbar; use a prefix of your own")?;
    }
    let protected = format!(
        "{} && !{} || {}",
        matches("key", KUBERNETES),
        matches("key", OPEN_TO_NODES),
        matches("key", CONTROL_PLANE)
    );
    refuse_keys(root, "spec.nodeMetadata.labels", &protected, PROTECTED)?;
    refuse_keys(root, "spec.nodeMetadata.annotations", &matches("key", RESTRICTED), PROTECTED)?;
    label_value(root, "spec.nodeMetadata.labels{}")?;

    rule(
        root,
        "spec",
        "!has(self.nodeMetadata) || !has(self.nodeMetadata.labels) || !self.nodeMetadata.labels.exists(key, \
         has(self.nodeSelector.matchLabels) && key in self.nodeSelector.matchLabels || \
         has(self.nodeSelector.matchExpressions) && self.nodeSelector.matchExpressions.exists(e, e.key == key))",
        "the pool's own nodeSelector reads one of these labels, so a node could never leave; use another key",
    )?
    .field_path = Some(".nodeMetadata.labels".to_owned());
    Ok(())
}

fn taints(root: &mut Schema) -> Result<()> {
    let protected = format!("{RESTRICTED}|{CONTROL_PLANE}|{NODE_LIFECYCLE}");
    for key in ["spec.nodeMetadata.taints[].key", "spec.startupTaints[]"] {
        rule(root, key, &is_key("self"), &format!("give only the taint's key: {KEY_HELP}"))?;
        rule(
            root,
            key,
            &format!("!{}", matches("self", &protected)),
            "Kubernetes manages this taint; use a prefix of your own",
        )?;
    }
    rule(
        root,
        "spec.nodeMetadata.taints[].key",
        &format!("!{}", matches("self", OURS)),
        "this key belongs to sandbar; use a prefix of your own",
    )?;
    label_value(root, "spec.nodeMetadata.taints[].value")?;
    pattern(
        root,
        "spec.nodeMetadata.taints[].effect",
        "NoSchedule|PreferNoSchedule",
        "use NoSchedule or PreferNoSchedule; NoExecute would evict pods from all nodes at once",
    )?;
    rule(
        root,
        "spec.nodeMetadata.taints",
        "self.all(a, self.exists_one(b, a.key == b.key && a.effect == b.effect))",
        "two taints have the same key and effect; remove one",
    )?;
    rule(
        root,
        "spec",
        "!has(self.startupTaints) || !has(self.nodeMetadata) || !has(self.nodeMetadata.taints) || \
         !self.nodeMetadata.taints.exists(taint, taint.key in self.startupTaints)",
        "nodeMetadata.taints would put back a taint that startupTaints removes; keep the key in only one of them",
    )?
    .field_path = Some(".startupTaints".to_owned());
    Ok(())
}

fn rollout(root: &mut Schema) -> Result<()> {
    rule(
        root,
        "spec.rollout.maxUnavailable",
        "type(self) == int ? self >= 1 && self <= 100000 : self.matches('^([1-9][0-9]?|100)%$')",
        "give a number from 1 to 100000 without quotes, or a percentage from 1% to 100%; to stop a rollout set paused",
    )?;
    rule(root, "spec.rollout.canary", "self >= 0 && self <= 100000", "give a number of nodes, or 0 for no canary")?;
    rule(root, "spec.rollout.maxPreparing", "self >= 1 && self <= 100000", "give a number of nodes from 1 to 100000")?;
    duration(root, "spec.rollout.soak", "0s", "720h")?;
    duration(root, "spec.rollout.nodeDeadline", "1s", "720h")?;
    duration(root, "spec.rollout.windows[].duration", "1s", "168h")?;
    pattern(
        root,
        "spec.rollout.windows[].start",
        "([01][0-9]|2[0-3]):[0-5][0-9]",
        "write the time as \"HH:MM\" on a 24-hour clock, such as \"02:30\"",
    )?;
    pattern(
        root,
        "spec.rollout.windows[].timeZone",
        "[A-Za-z][A-Za-z0-9_+-]*(/[A-Za-z0-9_+-]+)*",
        "give an IANA time zone, such as UTC or Europe/Berlin",
    )
}

fn verification(root: &mut Schema) -> Result<()> {
    const NAME: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
    let interval = "spec.verification.interval";
    duration(root, interval, "0s", "720h")?;
    rule(
        root,
        interval,
        &format!("!{} || duration(self) == duration('0s') || duration(self) >= duration('1m')", is_duration()),
        "give at least 1m, or 0s for never",
    )?;
    rule(
        root,
        "spec.verification.checks",
        "self.all(a, self.exists_one(b, a.name == b.name))",
        "two checks have the same name; rename or remove one",
    )?;
    let check = "spec.verification.checks[]";
    rule(root, check, "has(self.image) != has(self.podTemplate)", "set either image or podTemplate")?;
    rule(
        root,
        check,
        "!has(self.podTemplate) || !has(self.command)",
        "command goes with image only; write it in the PodTemplate",
    )?;
    pattern(root, &format!("{check}.name"), NAME, "use lower-case letters, digits and inner dashes")?;
    pattern(root, &format!("{check}.image"), "[!-~]+", "give an image, such as busybox:1.37, with no space")?;
    pattern(root, &format!("{check}.podTemplate"), DOMAIN, "give the name of a PodTemplate in the probes' namespace")?;
    pattern(root, &format!("{check}.handlers[]"), NAME, "give a handler's name, such as runsc")?;
    duration(root, &format!("{check}.timeout"), "1s", "1h")
}

/// Few enough digits that `duration` cannot overflow, which would replace the message with its own.
fn is_duration() -> String {
    matches("self", r"0|([0-9]{1,5}(\.[0-9]+)?h|[0-9]{1,7}(\.[0-9]+)?(m|s|ms|us|µs|ns))+")
}

fn duration(root: &mut Schema, path: &str, least: &str, most: &str) -> Result<()> {
    let written = is_duration();
    rule(
        root,
        path,
        &format!("{written} && duration(self) >= duration('{least}') && duration(self) <= duration('{most}')"),
        &format!("give a duration from {least} to {most} in h, m and s, such as 90s or 1h30m"),
    )
    .map(drop)
}
