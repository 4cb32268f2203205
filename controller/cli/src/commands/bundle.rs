//! An extension, its pool and its RuntimeClasses, and how they are printed.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use sandbar_api::keys::ready_label;
use sandbar_api::{Install, Runtime, SandboxExtension, SandboxExtensionSpec, Source, Sources};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::key_slots;
use super::releases::{Arch, Origin};
use crate::output::{self, Format, Page};
use crate::parse::args;

/// The flags that `init` and `import` share.
#[derive(Debug, Default, clap::Args)]
pub struct Common {
    /// The name of the extension and the pool [default: kata or gvisor]
    #[arg(long, value_parser = args::name)]
    name: Option<String>,
    /// The labels of the pool's nodes, as KEY=VALUE,... [default: sandbox=true, or the imported selection]
    #[arg(short = 'l', long, value_parser = args::labels)]
    pub selector: Option<LabelSelector>,
    /// The nodes' architectures [default: amd64, and for gVisor also arm64]
    #[arg(long, value_delimiter = ',')]
    pub arch: Vec<Arch>,
    /// Have each SEV-SNP or TDX pod take one of its node's keys. This needs node-feature-discovery
    #[arg(long)]
    pub key_slots: bool,
    #[command(flatten)]
    pub origin: Origin,
}

impl Common {
    pub fn name(&self, usual: &str) -> String {
        self.name.clone().unwrap_or_else(|| usual.to_owned())
    }

    pub fn arches(&self, usual: &[Arch]) -> Vec<Arch> {
        let mut arches = if self.arch.is_empty() { usual.to_vec() } else { self.arch.clone() };
        arches.sort();
        arches.dedup();
        arches
    }
}

/// What to print.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Form {
    /// Objects for kubectl apply
    Objects,
    /// Values for sandbar's Helm chart
    Values,
}

#[derive(Debug)]
pub struct Bundle {
    pub name: String,
    pub extension: SandboxExtensionSpec,
    pub selector: LabelSelector,
    /// The rest of the pool's spec. Defaults stay out, so that applying the file again does not undo a pause.
    pub pool: Map<String, Value>,
    pub classes: Vec<Class>,
    /// Whether a class asks for a key, which nodes must then offer.
    pub has_key_slots: bool,
    pub notes: Notes,
}

/// A RuntimeClass.
#[derive(Clone, Debug, Default)]
pub struct Class {
    pub name: String,
    pub handler: String,
    pub overhead: BTreeMap<String, String>,
    /// Beside the handler's ready label.
    pub node_selector: BTreeMap<String, String>,
    pub tolerations: Vec<Value>,
}

/// What the reader must know before applying.
#[derive(Debug, Default)]
pub struct Notes {
    pub not_carried: Vec<String>,
    pub to_check: Vec<String>,
}

impl Notes {
    pub fn render(&self) -> String {
        let mut page = Page::default();
        page.section("Not carried over:", &self.not_carried);
        page.section("Check before you apply:", &self.to_check);
        page.render(false)
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum Object {
    Extension(Box<SandboxExtension>),
    Class(ClassObject),
    Other(Value),
}

/// Spelled out for the usual order of fields.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ClassObject {
    api_version: &'static str,
    kind: &'static str,
    metadata: Value,
    handler: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    overhead: Option<Value>,
    scheduling: Value,
}

impl Bundle {
    pub fn new(name: String, runtime: Runtime, install: Install) -> Self {
        Self {
            name,
            extension: SandboxExtensionSpec {
                runtime,
                version: None,
                install,
                requires: None,
                snapshotters: Vec::new(),
                handlers: Vec::new(),
            },
            selector: LabelSelector::default(),
            pool: Map::new(),
            classes: Vec::new(),
            has_key_slots: false,
            notes: Notes::default(),
        }
    }

    pub fn of_archives(name: String, runtime: Runtime, version: &str, sources: Vec<Source>) -> Self {
        let mut bundle = Self::new(name, runtime, Install { archive: Some(Sources { sources }), ..Install::default() });
        bundle.extension.version = Some(version.to_owned());
        bundle
    }

    pub fn require_label(&mut self, key: &str, value: &str) {
        self.selector.match_labels.get_or_insert_default().entry(key.to_owned()).or_insert_with(|| value.to_owned());
    }

    /// With files for one architecture, a node of another would fail, so the pool leaves it out.
    pub fn confine_to(&mut self, arches: &[Arch]) {
        if let [only] = arches {
            self.require_label("kubernetes.io/arch", only.name());
        }
    }

    fn pool_spec(&self) -> Map<String, Value> {
        let mut spec = self.pool.clone();
        spec.extend([("nodeSelector".into(), json!(self.selector)), ("extensions".into(), json!([self.name]))]);
        spec
    }

    /// An entry of the chart's `sandboxes`, which makes one class for each handler.
    pub fn values(&self) -> Value {
        let class = |class: &Class| {
            let mut settings = json!({"name": class.name});
            if !class.overhead.is_empty() {
                settings["overhead"] = json!(class.overhead);
            }
            (class.handler.clone(), settings)
        };
        let classes: Map<_, _> = self.classes.iter().map(class).collect();
        let entry = json!({"extension": self.extension, "pool": self.pool_spec(), "runtimeClasses": classes});
        let mut values = json!({"sandboxes": {&self.name: entry}});
        if self.has_key_slots {
            values["keySlots"] = true.into();
        }
        values
    }

    /// YAML documents under the notes, or a JSON `List`.
    pub fn render(&self, format: Option<Format>) -> Result<String> {
        let (metadata, spec) = (json!({"name": self.name}), self.pool_spec());
        let mut objects = vec![
            Object::Extension(Box::new(SandboxExtension::new(&self.name, self.extension.clone()))),
            Object::Other(
                json!({"apiVersion": "sandbar.dev/v1alpha1", "kind": "SandboxPool", "metadata": metadata, "spec": spec}),
            ),
        ];
        objects.extend(self.classes.iter().map(|class| Object::Class(class.object())));
        objects.extend(self.has_key_slots.then(|| Object::Other(key_slots::rule())));
        if format == Some(Format::Json) {
            return output::json(&json!({"apiVersion": "v1", "kind": "List", "items": objects}));
        }
        let comments: Vec<_> =
            self.notes.render().lines().map(|line| format!("# {line}").trim_end().to_owned() + "\n").collect();
        Ok(comments.concat() + &objects.iter().map(output::yaml).collect::<Result<Vec<_>>>()?.join("---\n"))
    }
}

impl Class {
    /// Named after its handler.
    pub fn of(handler: &str) -> Self {
        Self { name: handler.to_owned(), handler: handler.to_owned(), ..Self::default() }
    }

    fn object(&self) -> ClassObject {
        let mut scheduling = json!({"nodeSelector": self.node_selector});
        scheduling["nodeSelector"][ready_label(&self.handler)] = "true".into();
        if !self.tolerations.is_empty() {
            scheduling["tolerations"] = json!(self.tolerations);
        }
        ClassObject {
            api_version: "node.k8s.io/v1",
            kind: "RuntimeClass",
            // So that a removal can tell it from another's class of the same name, such as GKE's `gvisor`.
            metadata: json!({"name": self.name, "labels": {"app.kubernetes.io/name": "sandbar"}}),
            handler: self.handler.clone(),
            overhead: (!self.overhead.is_empty()).then(|| json!({"podFixed": self.overhead})),
            scheduling,
        }
    }
}
