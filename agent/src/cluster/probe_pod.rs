//! The pods that an agent creates: its probe, and the pool's checks.

use std::time::Duration;

use sandbar_api::Check;
use serde_json::{Value, json};

use super::probe_program::{Kernel, NODE_KERNEL};
use crate::model::PROBE_CONTAINER;

/// How to run probe pods.
#[derive(Clone, Debug, Default)]
pub struct ProbeSettings {
    pub namespace: String,
    pub image: String,
    pub pull_secrets: Vec<String>,
    pub timeout: Duration,
    /// As in a container's spec, or null.
    pub resources: Value,
}

/// What every such pod has.
pub(super) struct Placement<'a> {
    pub name: &'a str,
    pub node: &'a str,
    pub runtime_class: Option<&'a str>,
    pub timeout: Duration,
}

impl ProbeSettings {
    /// By default it asks for no resources and has no priority, so it fits on any node with a pod to spare.
    pub(super) fn probe(&self, placement: &Placement) -> Value {
        let env = json!([{"name": NODE_KERNEL, "value": json!(Kernel::own()).to_string()}]);
        let container =
            json!({"name": PROBE_CONTAINER, "image": self.image, "command": ["/sandbar-agent", "probe"], "env": env});
        let mut template = self.template(container);
        template["spec"]["dnsPolicy"] = "Default".into();
        self.place(template, "probe", placement)
    }

    /// `template` is that of the PodTemplate that the check names.
    pub(super) fn check(&self, check: &Check, template: Option<Value>, placement: &Placement) -> Value {
        let command = Some(&check.command).filter(|command| !command.is_empty());
        let own = || self.template(json!({"name": "check", "image": check.image, "command": command}));
        self.place(template.unwrap_or_else(own), "check", placement)
    }

    /// Within the restricted Pod Security Standard.
    fn template(&self, mut container: Value) -> Value {
        container["imagePullPolicy"] = "IfNotPresent".into();
        container["resources"] = self.resources.clone();
        container["securityContext"] = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
        let user = json!({"runAsNonRoot": true, "runAsUser": 65532, "seccompProfile": {"type": "RuntimeDefault"}});
        json!({"spec": {"containers": [container], "securityContext": user, "enableServiceLinks": false}})
    }

    fn place(&self, mut template: Value, component: &str, placement: &Placement) -> Value {
        let (mut labels, mut spec) = (template["metadata"]["labels"].take(), template["spec"].take());
        (labels["app.kubernetes.io/name"], labels["app.kubernetes.io/component"]) =
            ("sandbar".into(), component.into());
        spec["nodeName"] = placement.node.into();
        spec["runtimeClassName"] = placement.runtime_class.into();
        spec["restartPolicy"] = "Never".into();
        spec["activeDeadlineSeconds"] = (placement.timeout.as_secs() + 60).into();
        spec["automountServiceAccountToken"] = false.into();
        spec["tolerations"] = json!([{"operator": "Exists"}]);
        if spec["imagePullSecrets"].is_null() {
            spec["imagePullSecrets"] = self.pull_secrets.iter().map(|name| json!({"name": name})).collect();
        }
        let metadata =
            json!({"name": placement.name, "labels": labels, "annotations": template["metadata"]["annotations"]});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    }
}
