//! What a probe pod's status and Events say.

use std::time::Duration;

use serde_json::{Value, json};

use super::probe_program::{Kernel, NOT_SANDBOXED};
use crate::model::{Exit, PodOutcome, text};

/// An Event.
pub(super) struct Warning {
    pub reason: String,
    pub message: String,
}

pub(super) fn is_too_early(why: &str) -> bool {
    why.contains("NodeAffinity") || why.contains("code = Unavailable")
}

fn containers(status: &Value) -> impl Iterator<Item = &Value> {
    ["initContainerStatuses", "containerStatuses"].into_iter().filter_map(|list| status[list].as_array()).flatten()
}

/// The container that has failed, or else the first that has not ended.
pub(super) fn culprit(status: &Value) -> Option<&Value> {
    let code = |container: &Value| container["state"]["terminated"]["exitCode"].as_i64();
    containers(status)
        .find(|it| code(it).is_some_and(|code| code != 0))
        .or_else(|| containers(status).find(|it| code(it).is_none()))
}

/// The status that the kubelet will give a probe that ran to its end. Of any other end it has more to say.
pub(super) fn of_own_exit(Exit { code, message }: &Exit) -> Option<Value> {
    let terminated = json!({"exitCode": code, "message": message});
    [0, NOT_SANDBOXED.into()]
        .contains(code)
        .then(|| json!({"containerStatuses": [{"state": {"terminated": terminated}}]}))
}

pub(super) fn read(status: &Value, is_check: bool) -> Option<PodOutcome> {
    let state = &culprit(status).unwrap_or(&status["containerStatuses"][0])["state"];
    let said =
        |it: &Value| quoted(format!("{}: {}", text(&it["reason"]), text(&it["message"])).trim_end_matches([':', ' ']));
    match (status["phase"].as_str(), status["reason"].as_str()) {
        // A pod that the kubelet turns away or evicts has a reason of its own. Its figures differ with each try.
        (Some("Failed"), Some(reason)) if reason.starts_with("OutOf") => {
            return Some(PodOutcome::NoRoom(reason.to_owned()));
        }
        (Some("Failed"), Some(_)) => return Some(PodOutcome::NoAnswer(said(status))),
        (Some("Succeeded"), _) if is_check => return Some(PodOutcome::Sandboxed(None)),
        _ => {}
    }
    if let Some(ended) = state.get("terminated") {
        let seen = serde_json::from_str::<Kernel>(&text(&ended["message"])).ok();
        return Some(match (ended["exitCode"].as_i64()?, seen) {
            (0, _) if is_check => return None,
            (0, Some(seen)) if seen.differs_from(&Kernel::own()) => PodOutcome::Sandboxed(Some(seen.release)),
            (0, None) => PodOutcome::Sandboxed(None),
            (code, _) if !is_check && (code == 0 || code == i64::from(NOT_SANDBOXED)) => PodOutcome::OnNodeKernel,
            (code, _) => PodOutcome::Failed(format!("it exited with code {code}; {}", said(ended))),
        });
    }
    match state["waiting"]["reason"].as_str()? {
        "CreateContainerError" | "RunContainerError" => Some(PodOutcome::Failed(said(&state["waiting"]))),
        reason if reason.contains("Image") || reason == "CreateContainerConfigError" => {
            Some(PodOutcome::NoAnswer(said(&state["waiting"])))
        }
        _ => None,
    }
}

/// A `LimitRange` gives its defaults to a pod that names no resources, and a sandbox's own kernel counts against them.
pub(super) fn under_limits(outcome: PodOutcome, pod: &Value) -> PodOutcome {
    /// With less than this, a good sandbox may not start.
    const AMPLE_MEMORY: f64 = 128e6;
    let Some(set) = pod["metadata"]["annotations"]["kubernetes.io/limit-ranger"].as_str() else { return outcome };
    let resources = &pod["spec"]["containers"][0]["resources"];
    let is_tight = bytes(&text(&resources["limits"]["memory"])).is_some_and(|limit| limit < AMPLE_MEMORY);
    let named =
        |why: &str| format!("{why} ({set}, to {resources}; set the chart's probes.resources or change the LimitRange)");
    match outcome {
        PodOutcome::Failed(why) | PodOutcome::TimedOut(why) if is_tight => PodOutcome::NoAnswer(named(&why)),
        PodOutcome::Failed(why) => PodOutcome::Failed(named(&why)),
        PodOutcome::TimedOut(why) => PodOutcome::TimedOut(named(&why)),
        PodOutcome::NoRoom(why) if why != "OutOfpods" => PodOutcome::NoAnswer(named(&why)),
        outcome => outcome,
    }
}

/// Tells a sandbox that runs outside its pod's cgroup, as gVisor does on cgroup v1 with the systemd driver.
pub(super) fn against_limit(outcome: PodOutcome, status: &Value, pod: &Value) -> PodOutcome {
    let (spec, report) = (&pod["spec"], &status["containerStatuses"][0]["state"]["terminated"]["message"]);
    let seen = serde_json::from_str::<Kernel>(&text(report)).ok().and_then(|kernel| kernel.memory);
    let limit = bytes(&text(&spec["containers"][0]["resources"]["limits"]["memory"]));
    let overhead = bytes(&text(&spec["overhead"]["memory"])).unwrap_or_default();
    match (outcome, seen.zip(limit)) {
        // The margin is for the roughness of `bytes`.
        (PodOutcome::Sandboxed(Some(release)), Some((seen, limit)))
            if f64::from(seen) * 1e6 > (limit + overhead) * 1.1 =>
        {
            PodOutcome::Unlimited(release)
        }
        (outcome, _) => outcome,
    }
}

/// Roughly, of a quantity as the API server writes it.
fn bytes(quantity: &str) -> Option<f64> {
    let unit = quantity.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let power =
        ["", "k", "m", "g", "t", "p", "e"].iter().position(|it| unit.trim_end_matches('i').eq_ignore_ascii_case(it));
    let scale = if unit == "m" { 1e-3 } else { 1e3_f64.powi(power?.try_into().ok()?) };
    Some(quantity.strip_suffix(unit)?.parse::<f64>().ok()? * scale)
}

impl Warning {
    pub fn outcome(&self) -> Option<PodOutcome> {
        match self.reason.as_str() {
            "FailedCreatePodSandBox" if is_too_early(&self.message) => {
                Some(PodOutcome::NoAnswer(quoted(&self.message)))
            }
            "FailedCreatePodSandBox" if !would_stop_any_pod(&self.message) => {
                Some(PodOutcome::Failed(quoted(&self.message)))
            }
            _ => None,
        }
    }
}

fn would_stop_any_pod(message: &str) -> bool {
    ["failed to setup network", "failed to create pod network", "network is not ready", "sandbox image", "pause image"]
        .iter()
        .any(|words| message.contains(words))
}

pub(super) fn at_deadline(status: &Value, warning: Option<Warning>, is_check: bool, timeout: Duration) -> PodOutcome {
    match warning.map(|warning| quoted(&warning.message)) {
        Some(message) if would_stop_any_pod(&message) => PodOutcome::NoAnswer(message),
        _ if status.get("containerStatuses").is_none() => {
            PodOutcome::NoAnswer("the kubelet did not take it up".to_owned())
        }
        // The probe has shown that sandboxes start, so this one waits for its image or a volume.
        message if is_check && !containers(status).any(|it| it["state"].get("running").is_some()) => {
            PodOutcome::NoAnswer(message.unwrap_or_else(|| format!("it did not start within {}s", timeout.as_secs())))
        }
        message => {
            PodOutcome::TimedOut(message.unwrap_or_else(|| format!("it did not finish within {}s", timeout.as_secs())))
        }
    }
}

/// Without secrets, names and ids. Those differ with each try, and each difference would be a status write.
pub(super) fn quoted(message: &str) -> String {
    let message = sandbar_api::text::masked(message);
    let is_id = |word: &str| word.len() >= 32 && word.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let pieces = message.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    pieces
        .map(|piece| {
            let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && c != '-');
            match word {
                _ if word.starts_with("probe-") || word.starts_with("check-") => piece.replacen(word, &word[..5], 1),
                _ if is_id(word) => piece.replacen(word, "ID", 1),
                _ => piece.to_owned(),
            }
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn ended(code: u8, message: &str) -> Option<PodOutcome> {
        read(&json!({"containerStatuses": [{"state": {"terminated": {"exitCode": code, "message": message}}}]}), false)
    }

    #[test]
    fn a_sandbox_may_see_its_limit_and_its_overhead_and_no_more() {
        for (limit, overhead, seen, is_unlimited) in [
            (Some("512Mi"), None, 512, false),
            (Some("1Gi"), Some("250Mi"), 1274, false),
            (Some("512Mi"), None, 1024, true),
            (None, None, 64000, false),
        ] {
            let message = json!({"release": "4.4.0", "memory": seen}).to_string();
            let status = json!({"containerStatuses": [{"state": {"terminated": {"exitCode": 0, "message": message}}}]});
            let containers = json!([{"resources": {"limits": {"memory": limit}}}]);
            let pod = json!({"spec": {"containers": containers, "overhead": {"memory": overhead}}});
            let outcome = against_limit(read(&status, false).unwrap(), &status, &pod);
            assert_eq!(outcome == PodOutcome::Unlimited("4.4.0".into()), is_unlimited, "{pod} saw {seen}");
        }
    }

    #[test]
    fn only_another_kernel_is_a_sandbox() {
        assert_eq!(ended(0, r#"{"release": "4.4.0"}"#), Some(PodOutcome::Sandboxed(Some("4.4.0".into()))));
        assert_eq!(ended(0, &serde_json::to_string(&Kernel::own()).unwrap()), Some(PodOutcome::OnNodeKernel));
        assert_eq!(ended(NOT_SANDBOXED, ""), Some(PodOutcome::OnNodeKernel));
        assert!(matches!(ended(128, "no such file"), Some(PodOutcome::Failed(_))));
    }

    #[test]
    fn what_would_stop_any_pod_is_not_the_handlers_fault() {
        let full = json!({"phase": "Failed", "reason": "OutOfpods", "message": "no room"});
        assert_eq!(read(&full, false), Some(PodOutcome::NoRoom("OutOfpods".into())));
        let no_network =
            Warning { reason: "FailedCreatePodSandBox".into(), message: "failed to setup network for sandbox".into() };
        assert_eq!(no_network.outcome(), None);
        let taken_up = json!({"containerStatuses": []});
        assert!(matches!(at_deadline(&taken_up, Some(no_network), false, Duration::ZERO), PodOutcome::NoAnswer(_)));
        assert!(matches!(at_deadline(&taken_up, None, false, Duration::ZERO), PodOutcome::TimedOut(_)));
    }

    #[test]
    fn a_check_passes_only_once_all_its_containers_have() {
        let check = |phase: &str, codes: [Value; 2]| {
            let containers = codes.map(|code| json!({"state": if code.is_null() { json!({"running": {}}) } else { json!({"terminated": {"exitCode": code}}) }}));
            read(&json!({"phase": phase, "containerStatuses": containers}), true)
        };
        assert_eq!(check("Running", [0.into(), Value::Null]), None);
        assert_eq!(check("Succeeded", [0.into(), 0.into()]), Some(PodOutcome::Sandboxed(None)));
        assert!(matches!(check("Running", [Value::Null, NOT_SANDBOXED.into()]), Some(PodOutcome::Failed(_))));
    }

    #[test]
    fn a_failure_under_a_limit_ranges_tiny_default_is_no_answer() {
        for (memory, is_tight) in
            [("6Mi", true), ("6291456", true), ("100M", true), ("128Mi", false), ("1.5Gi", false), ("", false)]
        {
            let annotations = json!({"kubernetes.io/limit-ranger": "LimitRanger plugin set: memory limit"});
            let spec = json!({"containers": [{"resources": {"limits": {"memory": memory}}}]});
            let outcome = under_limits(
                PodOutcome::Failed("EOF".into()),
                &json!({"metadata": {"annotations": annotations}, "spec": spec}),
            );
            assert_eq!(matches!(outcome, PodOutcome::NoAnswer(_)), is_tight, "{memory}");
            assert!(matches!(outcome, PodOutcome::NoAnswer(why) | PodOutcome::Failed(why) if why.contains(memory)));
        }
    }

    #[test]
    fn the_same_cause_reads_the_same_each_time() {
        let message = format!("pods \"probe-x7k2p\" sandbox \"{}\": é denied", "ab12".repeat(16));
        assert_eq!(quoted(&message), "pods \"probe\" sandbox \"ID\": é denied");
    }
}
