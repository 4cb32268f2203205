//! `check`. It also works before sandbar is installed, on what the Nodes alone tell.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use sandbar_api::{FrozenExtension, SandboxExtension, SandboxPool};
use serde::Serialize;

use super::eligibility::{Host, needs_kvm};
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
}

#[derive(Debug, Serialize)]
struct Finding {
    node: String,
    #[serde(flatten)]
    host: Host,
    pool: Option<String>,
    verdict: Suitability,
    message: String,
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
    output.show(&Report { installed, nodes: findings(&fleet, &given, Timestamp::now())? }, page)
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
            _ => {}
        }
    }
    Ok(given)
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
        let (verdict, message) = match names.iter().map(freeze).collect::<Result<Vec<_>>>() {
            Err(error) if !given.is_empty() && names.iter().any(|name| given.contains(name)) => return Err(error),
            _ if !given.is_empty() && !names.iter().any(|name| given.contains(name)) => {
                (Suitability::NotSelected, String::new())
            }
            Ok(extensions) if !extensions.is_empty() => judge(fleet, node, &host, &extensions),
            _ => judge_in_general(&host),
        };
        let verdict = if verdict == Suitability::Fits && !host.inspected { Suitability::MayFit } else { verdict };
        Ok(Finding { node: name.clone(), host, pool: pool.map(ResourceExt::name_any), verdict, message })
    };
    fleet.nodes.iter().map(finding).collect()
}

fn judge(fleet: &Fleet, node: &Node, host: &Host, extensions: &[FrozenExtension]) -> (Suitability, String) {
    let names = extensions.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ");
    match fleet.obstacle(node, extensions) {
        Some(cause) => (Suitability::DoesNotFit, format!("{}: {}", cause.reason, cause.message)),
        None if host.kvm.is_none() && extensions.iter().any(needs_kvm) => {
            (Suitability::Fits, format!("{names}, if it has KVM"))
        }
        None => (Suitability::Fits, names),
    }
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
    let row = |Finding { node, host, pool, verdict, message }: &Finding| {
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
            page(&Report { installed: true, nodes: findings(&fleet, &given, sample::now()).unwrap() }).render(false)
        });
        insta::assert_snapshot!(pages.join("\n"));
    }
}
