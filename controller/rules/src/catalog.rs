//! Extensions and RuntimeClasses, and whether they can be used.

use std::collections::BTreeMap;

use k8s_openapi::api::node::v1::RuntimeClass;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use sandbar_api::keys::ready_label;
use sandbar_api::{FrozenExtension, Reason, SandboxExtensionSpec, Snapshotter, Target};

use crate::cause::Cause;

#[derive(Default)]
pub struct Catalog {
    extensions: BTreeMap<String, Extension>,
    /// For each handler, the class to probe it with.
    pub(crate) guarded: BTreeMap<String, String>,
    /// For each handler, a class that does not select on its ready label.
    unguarded: BTreeMap<String, String>,
}

struct Extension {
    frozen: Result<FrozenExtension, Cause>,
    terminating: bool,
}

impl Catalog {
    /// The error is why the spec cannot be read.
    pub fn set_extension(&mut self, metadata: &ObjectMeta, spec: Result<&SandboxExtensionSpec, String>) {
        let name = metadata.name.clone().unwrap_or_default();
        let frozen = match spec {
            Ok(spec) => spec.freeze(&name).map_err(|error| Cause::new(Reason::ExtensionInvalid, error.to_string())),
            Err(error) => Err(Cause::new(Reason::Unreadable, format!("cannot read SandboxExtension {name}: {error}"))),
        };
        self.extensions.insert(name, Extension { frozen, terminating: metadata.deletion_timestamp.is_some() });
    }

    pub fn remove_extension(&mut self, name: &str) {
        self.extensions.remove(name);
    }

    /// Returns whether some handler's class has changed.
    pub fn set_classes<'a>(&mut self, classes: impl IntoIterator<Item = &'a RuntimeClass>) -> bool {
        let selector = |class: &'a RuntimeClass| class.scheduling.as_ref()?.node_selector.as_ref();
        let mut classes: Vec<_> = classes.into_iter().collect();
        // The class that asks least of a node fits the most nodes.
        classes.sort_by_key(|class| (selector(class).map_or(0, BTreeMap::len), &class.metadata.name));
        let before = std::mem::take(&mut self.guarded);
        self.unguarded.clear();
        for class in classes {
            let wanted = selector(class).and_then(|selector| selector.get(&ready_label(&class.handler)));
            let index = if wanted.is_some_and(|it| it == "true") { &mut self.guarded } else { &mut self.unguarded };
            index.entry(class.handler.clone()).or_insert_with(|| class.metadata.name.clone().unwrap_or_default());
        }
        before != self.guarded
    }

    /// What these extensions add up to, if they all exist and are valid.
    pub(crate) fn target(&self, names: &[String]) -> Option<Target> {
        let frozen = names.iter().map(|name| self.extensions.get(name)?.frozen.as_ref().ok().cloned());
        Some(Target::new(frozen.collect::<Option<_>>()?))
    }

    /// Whether these extensions can be used together.
    pub(crate) fn check(&self, names: &[String]) -> Result<(), Cause> {
        let (mut owners, mut plugins) = (BTreeMap::new(), BTreeMap::new());
        for name in names {
            for plugin in self.usable(name)?.snapshotters.iter().map(Snapshotter::plugin) {
                if let Some(other) = plugins.insert(plugin, name) {
                    let message = format!(
                        "SandboxExtensions {other} and {name} both set up the snapshotter {plugin}; put the handlers \
                         that use it into one"
                    );
                    return Err(Cause::new(Reason::ExtensionInvalid, message));
                }
            }
            for handler in self.usable(name)?.handlers.iter().map(|handler| &handler.name) {
                if let Some(other) = owners.insert(handler, name) {
                    let message =
                        format!("SandboxExtensions {other} and {name} both have the handler {handler}; rename one");
                    return Err(Cause::new(Reason::HandlerConflict, message));
                }
            }
        }
        Ok(())
    }

    /// The error is why the extension is not `Ready`.
    pub fn usable(&self, name: &str) -> Result<&FrozenExtension, Cause> {
        let Some(extension) = self.extensions.get(name) else {
            let message = format!("there is no SandboxExtension {name}; create it, or correct the pool's extensions");
            return Err(Cause::new(Reason::ExtensionNotFound, message));
        };
        if extension.terminating {
            return Err(Cause::new(Reason::ExtensionTerminating, format!("SandboxExtension {name} is being deleted")));
        }
        let frozen = extension.frozen.as_ref().map_err(Cause::clone)?;
        let Some(handler) = frozen.handlers.iter().map(|it| &it.name).find(|it| !self.guarded.contains_key(*it)) else {
            return Ok(frozen);
        };
        let selector = format!("scheduling.nodeSelector {{{}: \"true\"}}", ready_label(handler));
        Err(match self.unguarded.get(handler) {
            Some(class) => Cause::new(
                Reason::RuntimeClassUnguarded,
                format!("SandboxExtension {name}: RuntimeClass {class} lets pods onto any node; give it {selector}"),
            ),
            None => Cause::new(
                Reason::RuntimeClassNotFound,
                format!(
                    "SandboxExtension {name}: no RuntimeClass has the handler {handler}; create one with {selector}"
                ),
            ),
        })
    }
}
