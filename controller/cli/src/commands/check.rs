//! `check`. It also works before sandbar is installed, on what the Nodes alone tell.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use sandbar_api::{FrozenExtension, KVM, Need, OmittedHandler, SandboxExtension, SandboxPool};
use serde::Serialize;
use serde_json::Value;

use super::eligibility::{Host, handlers, is_among, without};
use super::plan::is_relevant;
use crate::cluster::{Cluster, Failure, Fleet, named, typed};
use crate::output::{Output, Page, Tone, plain};
use crate::parse::manifest::{self, Document};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Extensions and pools to judge the nodes by; - for standard input. May be repeated [default: the cluster's]
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
}

#[derive(Debug, Serialize)]
struct Report {
    installed: bool,
    nodes: Vec<Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Finding {
    node: String,
    #[serde(flatten)]
    host: Host,
    pool: Option<String>,
    verdict: Suitability,
    message: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    omitted_handlers: Vec<OmittedHandler>,
    /// The handlers that it was judged by.
    #[serde(skip)]
    handlers: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
enum Suitability {
    Fits,
    /// By its Node alone.
    MayFit,
    DoesNotFit,
    NotSelected,
}

pub async fn run(cluster: &Cluster, args: &Args, output: Output) -> Result<()> {
    let documents = manifest::read(&args.filename)?;
    let (mut fleet, installed) = match Fleet::read(cluster).await {
        Err(error) if Failure::code(&error) == Some(404) => {
            (Fleet { nodes: named(cluster.all().await?), ..Fleet::default() }, false)
        }
        fleet => (fleet?, true),
    };
    let given = lay_over(&mut fleet, &documents, Timestamp::now())?;
    if given.is_empty() && !args.filename.is_empty() {
        bail!("the input has no SandboxExtension, and no SandboxPool with one");
    }
    output.show(&Report::of(&fleet, &given, installed, Timestamp::now())?, page)
}

impl Report {
    fn of(fleet: &Fleet, given: &[String], installed: bool, now: Timestamp) -> Result<Self> {
        let nodes = findings(fleet, given, now)?;
        let mut all: BTreeSet<_> = nodes.iter().flat_map(|it| &it.handlers).map(String::as_str).collect();
        all.retain(|handler| given.is_empty() || fleet.has_handler(given, handler));
        let runs = |it: &Finding, handler: &str| {
            it.verdict != Suitability::DoesNotFit
                && it.handlers.iter().any(|name| name == handler)
                && it.omitted_handlers.iter().all(|it| it.name != handler)
        };
        let nowhere = all.iter().filter(|handler| !nodes.iter().any(|it| runs(it, handler)));
        let mut warnings: Vec<_> = nowhere.map(|handler| format!("No node can run {handler}.")).collect();
        warnings.extend(fleet.unoffered(|handler| all.contains(handler)));
        Ok(Self { installed, nodes, warnings })
    }
}

/// Returns the names of the extensions that the documents are about.
fn lay_over(fleet: &mut Fleet, documents: &[Document], now: Timestamp) -> Result<Vec<String>> {
    let mut given = Vec::new();
    for document in documents {
        let (name, place) = (document.text("/metadata/name").to_owned(), || document.place("spec"));
        match (is_relevant(document)?, document.text("/kind")) {
            (true, "SandboxExtension") => {
                fleet.extensions.insert(name.clone(), typed::<SandboxExtension>(&document.value).with_context(place)?);
                given.push(name);
            }
            (true, "SandboxPool") => {
                let mut pool: SandboxPool = typed(&document.value).with_context(place)?;
                // The oldest pool wins a node.
                let created = fleet.pools.get(&name).and_then(ResourceExt::creation_timestamp);
                pool.metadata.creation_timestamp = created.or(Some(now.into()));
                given.extend(pool.spec.extensions.clone());
                fleet.pools.insert(name, pool);
            }
            // Without the others, it would look as if they were missing.
            (true, _) if fleet.classes.is_some() => {
                fleet
                    .classes
                    .get_or_insert_default()
                    .insert(name, typed(&with_quantities(document)).with_context(place)?);
            }
            _ => {}
        }
    }
    Ok(given)
}

/// YAML reads `cpu: 1` as a number, which only the API server turns into text.
fn with_quantities(class: &Document) -> Value {
    let mut class = class.value.clone();
    let amounts = class.pointer_mut("/overhead/podFixed").and_then(Value::as_object_mut).into_iter().flatten();
    for (_, amount) in amounts.filter(|(_, amount)| amount.is_number()) {
        *amount = amount.to_string().into();
    }
    class
}

fn findings(fleet: &Fleet, given: &[String], now: Timestamp) -> Result<Vec<Finding>> {
    let classified = fleet.classified(now);
    let leaving: Vec<_> = classified.rows().iter().filter(|row| row.state.is_leaving()).map(|row| &*row.node).collect();
    // With no pool yet, it could go anywhere.
    let unplaced: Vec<_> = given
        .iter()
        .filter(|it| fleet.pools.values().all(|pool| !pool.spec.extensions.contains(it)))
        .cloned()
        .collect();
    let finding = |(name, node): (&String, &Node)| {
        let pool = classified
            .pool_of(name)
            .filter(|_| !leaving.contains(&name.as_str()))
            .and_then(|pool| fleet.pools.get(pool));
        let names = [pool.map_or(&[][..], |pool| &pool.spec.extensions), &unplaced].concat();
        let freeze = |name: &String| {
            Ok(fleet
                .extensions
                .get(name)
                .with_context(|| format!("there is no SandboxExtension {name}"))?
                .spec
                .freeze(name)?)
        };
        let host = fleet.host(node);
        let mut judged = Vec::new();
        let (verdict, message) = match names.iter().map(freeze).collect::<Result<Vec<_>>>() {
            Err(error) if !given.is_empty() && names.iter().any(|name| given.contains(name)) => return Err(error),
            _ if !given.is_empty() && !names.iter().any(|name| given.contains(name)) => {
                (Suitability::NotSelected, String::new())
            }
            Ok(extensions) if !extensions.is_empty() => {
                judged = extensions;
                judge(fleet, node, &host, &judged, given)
            }
            _ => judge_in_general(&host),
        };
        let verdict = if verdict == Suitability::Fits && !host.inspected { Suitability::MayFit } else { verdict };
        Ok(Finding {
            node: name.clone(),
            host,
            pool: pool.map(ResourceExt::name_any),
            verdict,
            message,
            omitted_handlers: fleet.omitted(node, &judged),
            handlers: handlers(&judged).map(|(_, handler)| handler.name.clone()).collect(),
        })
    };
    fleet.nodes.iter().map(finding).collect()
}

fn judge(
    fleet: &Fleet,
    node: &Node,
    host: &Host,
    extensions: &[FrozenExtension],
    given: &[String],
) -> (Suitability, String) {
    // That it would keep its other extensions is no answer to whether it can run these.
    let asked: Vec<_> = extensions.iter().filter(|it| given.contains(&it.name)).cloned().collect();
    if let Some(cause) = fleet.obstacle(node, extensions).or_else(|| fleet.obstacle(node, &asked)) {
        return (Suitability::DoesNotFit, format!("{}: {}", cause.reason, cause.message));
    }
    let (omitted, judged) = (fleet.omitted(node, extensions), fleet.judged(&node.name_any()));
    let rest = without(extensions, &omitted);
    let mut names = rest.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ");
    if host.kvm.is_none() && handlers(&rest).any(|(it, own)| it.needs_of(own).contains(&Need::Device(KVM.to_owned()))) {
        names.push_str(", if it has KVM");
    }
    let unsure: Vec<_> = (handlers(&rest).filter(|own| !is_among(&judged, *own)))
        .filter_map(|(it, own)| Some(format!("{} only with {}", own.name, host.cannot_tell(it, own)?)))
        .collect();
    let verdict = if unsure.len() == handlers(&rest).count() { Suitability::MayFit } else { Suitability::Fits };
    let lacks = omitted.iter().map(|it| format!("without {} ({})", it.name, it.reason));
    (verdict, [names].into_iter().chain(lacks).chain(unsure).collect::<Vec<_>>().join("; "))
}

fn judge_in_general(host: &Host) -> (Suitability, String) {
    match (host.unsupported(), host.lacks_for_gvisor(), host.kvm) {
        (Some(cause), ..) => (Suitability::DoesNotFit, cause.message),
        (None, Some(lack), Some(false)) => (Suitability::DoesNotFit, format!("Kata needs KVM, and {lack}")),
        (None, Some(lack), Some(true)) => (Suitability::Fits, format!("Kata; {lack}")),
        (None, Some(lack), None) => (Suitability::Fits, format!("Kata, if it has KVM; {lack}")),
        (None, None, Some(true)) => (Suitability::Fits, "gVisor and Kata".to_owned()),
        (None, None, Some(false)) => (Suitability::Fits, "gVisor; Kata needs KVM".to_owned()),
        (None, None, None) => (Suitability::Fits, "gVisor, and Kata if it has KVM".to_owned()),
    }
}

fn page(report: &Report) -> Page {
    let row = |Finding { node, host, pool, verdict, message, .. }: &Finding| {
        let verdict = match verdict {
            Suitability::Fits => Tone::Good.of("fits"),
            Suitability::MayFit => plain("may fit"),
            Suitability::DoesNotFit => Tone::Bad.of("does not fit"),
            Suitability::NotSelected => Tone::Faint.of("not selected"),
        };
        let kvm = plain(host.kvm.map_or("?", |kvm| if kvm { "yes" } else { "no" }));
        let pool = plain(pool.as_deref().unwrap_or("-"));
        vec![
            plain(node),
            plain(&host.os),
            plain(&host.architecture),
            plain(&host.runtime),
            kvm,
            pool,
            verdict,
            plain(message),
        ]
    };
    let mut page = Page::default();
    page.table(
        0,
        &["NODE", "OS", "ARCH", "RUNTIME", "KVM", "POOL", "VERDICT", "DETAIL"],
        report.nodes.iter().map(row).collect(),
    );
    page.section("Warnings:", &report.warnings);
    if !report.installed {
        page.gap();
        page.text(
            "sandbar is not installed, so this is what the Nodes alone tell. Its agents look at each host and change",
        );
        page.text("nothing until a pool selects it: install it, and check again.");
    }
    page
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::cluster::sample;

    #[test]
    fn nodes_are_judged_by_their_agents_or_else_by_their_nodes() {
        let mut fleet = sample::fleet();
        fleet.nodes.retain(|name, _| ["good", "small"].contains(&name.as_str()));
        for (name, os, arch, runtime) in [
            ("arm", "Ubuntu 24.04", "arm64", "containerd://2.1.4"),
            ("crio", "Fedora CoreOS 42", "amd64", "cri-o://1.33.1"),
            ("old", "Ubuntu 20.04", "amd64", "containerd://1.5.13"),
            ("rocket", "Bottlerocket OS 1.40.0", "amd64", "containerd://2.0.5+bottlerocket"),
        ] {
            let mut node: Node = from_value(json!({"metadata": {"name": name}, "status": {}})).unwrap();
            let info =
                node.status.as_mut().unwrap().node_info.insert(k8s_openapi::api::core::v1::NodeSystemInfo::default());
            (info.os_image, info.architecture, info.container_runtime_version) =
                (os.into(), arch.into(), runtime.into());
            fleet.nodes.insert(name.to_owned(), node);
        }
        let kata = "apiVersion: sandbar.dev/v1alpha1\nkind: SandboxExtension\nmetadata: {name: kata}\nspec: {runtime: Kata, \
                    handlers: [{name: kata}], install: {archive: {sources: [{url: 'file:///a', arch: amd64}]}}}";
        let pages = ["", kata].map(|text| {
            let given = lay_over(&mut fleet, &manifest::parse("f", text).unwrap(), sample::now()).unwrap();
            page(&Report::of(&fleet, &given, true, sample::now()).unwrap()).render(false)
        });
        insta::assert_snapshot!(pages.join("\n"));
    }

    #[test]
    fn each_handler_is_judged_by_its_own_needs() {
        let mut fleet = sample::mixed();
        fleet.nodes.remove("plain-b");
        let host = fleet.reports.get_mut("gpu-node").unwrap().status.as_mut().unwrap().host.as_mut().unwrap();
        (host.kvm, host.container_runtime) = (true, Some("cri-o 1.37.0".to_owned()));
        let kata = "
apiVersion: sandbar.dev/v1alpha1
kind: SandboxExtension
metadata: {name: gvisor}
spec:
  runtime: Kata
  install: {preinstalled: {}}
  handlers: [{name: kata-qemu-snp}, {name: kata-qemu-se}, {name: kata-fc, snapshotter: devmapper}, {name: kata-remote}]
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: snp}
handler: kata-qemu-snp
overhead: {podFixed: {sev-snp.amd.com/esids: 1}}";
        let pages = ["", kata].map(|text| {
            let given = lay_over(&mut fleet, &manifest::parse("f", text).unwrap(), sample::now()).unwrap();
            page(&Report::of(&fleet, &given, true, sample::now()).unwrap()).render(false)
        });
        insta::assert_snapshot!(pages.join("\n"));
    }
}
