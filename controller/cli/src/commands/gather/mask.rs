//! Takes secrets out of objects and logs.

use std::collections::BTreeSet;

use sandbar_api::text::{MASK, masked};
use serde_json::Value;
use toml_edit::visit_mut::{self, VisitMut};
use toml_edit::{DocumentMut, Item, KeyMut, Table};

/// Annotations that explain a rollout. Any other may hold a copy of a spec, or anything else.
const TELLING_ANNOTATIONS: [&str; 8] = [
    "sandbar.dev/hold",
    "sandbar.dev/retry",
    "sandbar.dev/verify",
    sandbar_api::keys::DEBUG_ANNOTATION,
    "sandbar.dev/probe-image",
    "machineconfiguration.openshift.io/",
    "weave.works/kured-",
    "deployment.kubernetes.io/",
];

const HANDLER_KEYS: &str = "platform network";
/// Keys of a container runtime's config whose texts say how it runs pods, and are no secret.
const TELLING_KEYS: &str = "imports root state address disabled_plugins required_plugins default_runtime_name default_runtime \
                            runtime_type runtime_path runtime_root runtime_config_path snapshotter sandboxer pod_annotations \
                            container_annotations allowed_annotations TypeUrl ConfigPath BinaryName config_path sandbox_image \
                            cgroup_manager monitor_path level log_level";

#[derive(Default)]
pub struct Masker {
    known: BTreeSet<String>,
}

impl Masker {
    /// Learns the texts in handlers' configs, so that they are masked in logs and messages too.
    pub fn learn(&mut self, object: &Value) {
        // Short words and paths are seldom secret, and masking them would garble every log.
        let is_telling = |text: &String| text.len() >= 8 && !text.starts_with('/');
        configs_in(object, &mut |config| {
            self.known.extend(hide_config(config, HANDLER_KEYS).1.into_iter().filter(is_telling));
        });
    }

    pub fn text(&self, text: &str) -> String {
        // In reverse, a text comes before those that it starts with.
        masked(&self.known.iter().rev().fold(text.to_owned(), |text, secret| text.replace(secret, MASK)))
    }

    pub fn object(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.object(item)),
            Value::Object(fields) => {
                for (key, value) in fields {
                    match (key.as_str(), &mut *value) {
                        ("config", Value::String(config)) => *config = hide_config(config, HANDLER_KEYS).0,
                        ("options", options) => hide_texts(options),
                        ("annotations", Value::Object(all)) => (all.iter_mut())
                            .filter(|(key, _)| !TELLING_ANNOTATIONS.iter().any(|start| key.starts_with(start)))
                            .for_each(|(_, value)| *value = MASK.into()),
                        ("env", Value::Array(variables)) => variables.iter_mut().for_each(hide_variable),
                        ("args" | "command", Value::Array(words)) => words.iter_mut().skip(1).for_each(hide_argument),
                        _ => {}
                    }
                    if key != "config" || !value.is_string() {
                        self.object(value);
                    }
                }
            }
            _ => {}
        }
    }
}

/// A handler's options may hold a program's environment.
fn hide_texts(value: &mut Value) {
    match value {
        Value::String(_) => *value = MASK.into(),
        Value::Array(items) => items.iter_mut().for_each(hide_texts),
        Value::Object(fields) => fields.values_mut().for_each(hide_texts),
        _ => {}
    }
}

/// sandbar's own settings are kept, but for proxies: their passwords need not follow a scheme.
fn hide_variable(variable: &mut Value) {
    let is_known =
        variable["name"].as_str().is_some_and(|name| name.starts_with("SANDBAR_") && !name.contains("PROXY"));
    if let Some(value) = variable.get_mut("value").filter(|_| !is_known) {
        *value = MASK.into();
    }
}

fn hide_argument(word: &mut Value) {
    *word = match word.as_str().filter(|word| word.starts_with("--")) {
        Some(flag) => flag.split_once('=').map_or_else(|| flag.to_owned(), |(name, _)| format!("{name}={MASK}")).into(),
        None => MASK.into(),
    };
}

fn configs_in(value: &Value, visit: &mut dyn FnMut(&str)) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| configs_in(item, visit)),
        Value::Object(fields) => {
            value["config"].as_str().map(&mut *visit);
            fields.values().for_each(|field| configs_in(field, visit));
        }
        _ => {}
    }
}

/// One of the container runtime's config files. Templates are no TOML, and what they give is there as well.
pub fn runtime_config(text: &str) -> String {
    hide_config(text, TELLING_KEYS).0
}

/// The config with its keys, numbers and flags alone, but for the keys in `kept`, and the texts that were taken out.
fn hide_config(config: &str, kept: &'static str) -> (String, Vec<String>) {
    let Ok(mut document) = config.trim_start_matches('\u{feff}').parse::<DocumentMut>() else {
        return (format!("{MASK}, and not valid TOML"), Vec::new());
    };
    let mut hider = Hider(Vec::new(), kept);
    hider.visit_document_mut(&mut document);
    document.set_trailing("");
    (document.to_string(), hider.0)
}

/// Masks texts and drops comments.
struct Hider(Vec<String>, &'static str);

impl VisitMut for Hider {
    fn visit_table_mut(&mut self, table: &mut Table) {
        table.decor_mut().clear();
        visit_mut::visit_table_mut(self, table);
    }

    fn visit_table_like_kv_mut(&mut self, mut key: KeyMut<'_>, item: &mut Item) {
        key.fmt();
        let is_harmless =
            matches!(item.as_str(), Some("true" | "false")) || self.1.split_whitespace().any(|kept| kept == key.get());
        match item.as_value_mut() {
            Some(value) if is_harmless && value.is_str() => value.decor_mut().clear(),
            Some(toml_edit::Value::Array(items)) if is_harmless && items.iter().all(toml_edit::Value::is_str) => {
                items.fmt();
                items.decor_mut().clear();
            }
            _ => self.visit_item_mut(item),
        }
    }

    fn visit_value_mut(&mut self, value: &mut toml_edit::Value) {
        match value {
            toml_edit::Value::String(text) => {
                self.0.push(text.value().clone());
                *value = MASK.into();
            }
            toml_edit::Value::Array(items) => items.fmt(),
            toml_edit::Value::InlineTable(table) => table.set_trailing(""),
            _ => {}
        }
        value.decor_mut().clear();
        visit_mut::visit_value_mut(self, value);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_runtimes_config_shows_its_handlers_and_none_of_its_logins() {
        let shown = runtime_config(
            "imports = [\n'/a.toml', # hunter2\n] # hunter2\n[runtimes.runsc]\nruntime_type = 'io.containerd.runsc.v1'\n\
             [registry.headers]\nX-Login = [\n'hunter2']\n[registry.configs.a]\nidentity = \'\'\'\nhunter2\'\'\'",
        );
        assert!(shown.contains("/a.toml") && shown.contains("runsc.v1") && !shown.contains("hunter2"), "{shown}");
    }

    #[test]
    fn no_secret_survives_and_the_rest_stays_readable() {
        let config = "# hunter2\n[a] # hunter2\n# hunter2\nplatform = 'kvm' # hunter2\nmemory = 512\n\
                      params = \"proxy hunter2-and-more\"\nlist = [\n 'hunter2', # hunter2\n]\nb.c = {d = 'hunter2'}\n# hunter2";
        let mut object = json!({
            "metadata": {"annotations": {"last-applied": "hunter2", "sandbar.dev/hold": "disk"}},
            "handlers": [
                {"config": config}, {"config": "hunter2 ="}, {"options": {"monitor_env": ["A=hunter2"], "IoUid": 0}},
            ],
            "url": "https://mirror.example/a.tar?signature=hunter2",
            "env": [
                {"name": "SANDBAR_HTTPS_PROXY", "value": "me:hunter2@proxy:3128"},
                {"name": "OTHER", "value": "hunter2"},
                {"name": "SANDBAR_LOG_LEVEL", "value": "info"},
            ],
            "command": ["/sandbar-agent", "--https-proxy", "hunter2", "--http-proxy=hunter2"],
            "log": [
                "GET http://me:hunter2@mirror.example/v2 failed", "{\\\"Password\\\":\\\"hunter2\\\"}",
                "sent Bearer hunter2", "+params = 'proxy hunter2-and-more'", "401 Unauthorized: no runtime for runsc",
            ],
        });
        let mut masker = Masker::default();
        masker.learn(&object);
        masker.object(&mut object);
        let printed = crate::output::yaml(&object).unwrap();
        assert!(!printed.contains("hunter2"), "{printed}");
        insta::assert_snapshot!(printed);
    }
}
