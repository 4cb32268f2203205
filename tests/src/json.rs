//! Questions that tests ask of any object.

use serde_json::Value;

/// Whatever is missing reads as `Null`, empty or false.
pub trait Object {
    /// The string at a JSON pointer such as `/status/phase`.
    fn text(&self, pointer: &str) -> &str;
    /// The list at a JSON pointer.
    fn items(&self, pointer: &str) -> &[Value];
    fn name(&self) -> &str;
    /// `namespace/name`, or the name alone.
    fn full_name(&self) -> String;
    fn label(&self, key: &str) -> Option<&str>;
    fn has_taint(&self, key: &str) -> bool;
    fn condition(&self, type_: &str) -> &Value;
    /// Whether a condition is True.
    fn is(&self, condition: &str) -> bool;
    /// Whether the object exists, and its status answers its present spec.
    fn is_current(&self) -> bool;
    /// Generation and status, for a failure's message.
    fn summary(&self) -> String;
}

impl Object for Value {
    fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    fn items(&self, pointer: &str) -> &[Value] {
        self.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn full_name(&self) -> String {
        match self.text("/metadata/namespace") {
            "" => self.name().to_owned(),
            namespace => format!("{namespace}/{}", self.name()),
        }
    }

    fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }

    fn has_taint(&self, key: &str) -> bool {
        self.items("/spec/taints").iter().any(|taint| taint["key"] == key)
    }

    fn condition(&self, type_: &str) -> &Value {
        self.items("/status/conditions").iter().find(|condition| condition["type"] == type_).unwrap_or(&Value::Null)
    }

    fn is(&self, condition: &str) -> bool {
        self.condition(condition)["status"] == "True"
    }

    fn is_current(&self) -> bool {
        let observed = &self["status"]["observedGeneration"];
        !self["status"].is_null() && (observed.is_null() || *observed == self["metadata"]["generation"])
    }

    fn summary(&self) -> String {
        if self.is_null() {
            return "no such object".to_owned();
        }
        let mut status = self["status"].clone();
        if let Some(fields) = status.as_object_mut() {
            fields.remove("conditions");
        }
        let mut lines = vec![format!("generation {}, status {status}", self["metadata"]["generation"])];
        lines.extend(self.items("/status/conditions").iter().map(|condition| {
            let [type_, status, reason, message] =
                ["/type", "/status", "/reason", "/message"].map(|field| condition.text(field));
            format!("  {type_}={status} {reason} {message}")
        }));
        lines.join("\n")
    }
}
