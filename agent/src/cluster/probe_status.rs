//! What a probe pod's status and Events say.

use std::time::Duration;

use serde_json::Value;

use super::probe_program::{Kernel, NOT_SANDBOXED};
use crate::model::{PodOutcome, text};

/// An Event.
pub(super) struct Warning {
    pub reason: String,
    pub message: String,
}

pub(super) fn is_too_early(why: &str) -> bool {
    why.contains("NodeAffinity") || why.contains("code = Unavailable")
}

pub(super) fn read(status: &Value) -> Option<PodOutcome> {
    let state = &status["containerStatuses"][0]["state"];
    let said = |it: &Value| quoted(&format!("{}: {}", text(&it["reason"]), text(&it["message"])));
    // A pod that the kubelet turns away or evicts has a reason of its own.
    if status["phase"] == "Failed" && status.get("reason").is_some() {
        return Some(PodOutcome::NoAnswer(said(status)));
    }
    if let Some(ended) = state.get("terminated") {
        let seen = serde_json::from_str::<Kernel>(&text(&ended["message"])).ok();
        return Some(match (ended["exitCode"].as_i64()?, seen) {
            (0, Some(seen)) if seen.differs_from(&Kernel::own()) => PodOutcome::Sandboxed(Some(seen.release)),
            (0, None) => PodOutcome::Sandboxed(None),
            (code, _) if code == 0 || code == i64::from(NOT_SANDBOXED) => PodOutcome::OnNodeKernel,
            (code, _) => PodOutcome::Failed(format!("the probe exited with code {code}; {}", said(ended))),
        });
    }
    match state["waiting"]["reason"].as_str()? {
        "CreateContainerError" | "RunContainerError" => Some(PodOutcome::Failed(said(&state["waiting"]))),
        reason if reason.contains("Image") => Some(PodOutcome::NoAnswer(said(&state["waiting"]))),
        _ => None,
    }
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

pub(super) fn at_deadline(status: &Value, warning: Option<Warning>, timeout: Duration) -> PodOutcome {
    match warning.map(|warning| quoted(&warning.message)) {
        Some(message) if would_stop_any_pod(&message) => PodOutcome::NoAnswer(message),
        _ if status.get("containerStatuses").is_none() => {
            PodOutcome::NoAnswer("the kubelet did not take it up".to_owned())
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
                _ if word.starts_with("probe-") => piece.replacen(word, "probe", 1),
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
        read(&json!({"containerStatuses": [{"state": {"terminated": {"exitCode": code, "message": message}}}]}))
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
        assert_eq!(read(&full), Some(PodOutcome::NoAnswer("OutOfpods: no room".into())));
        let no_network =
            Warning { reason: "FailedCreatePodSandBox".into(), message: "failed to setup network for sandbox".into() };
        assert_eq!(no_network.outcome(), None);
        let taken_up = json!({"containerStatuses": []});
        assert!(matches!(at_deadline(&taken_up, Some(no_network), Duration::ZERO), PodOutcome::NoAnswer(_)));
        assert!(matches!(at_deadline(&taken_up, None, Duration::ZERO), PodOutcome::TimedOut(_)));
    }

    #[test]
    fn the_same_cause_reads_the_same_each_time() {
        let message = format!("pods \"probe-x7k2p\" sandbox \"{}\": é denied", "ab12".repeat(16));
        assert_eq!(quoted(&message), "pods \"probe\" sandbox \"ID\": é denied");
    }
}
