//! `upgrade`. It changes an extension's version and the sources of its release, and nothing else.

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use sandbar_api::{Runtime, SandboxExtension, SandboxExtensionSpec, Source};
use serde::Serialize;
use serde_json::{Value, json};

use super::bundle::Form;
use super::releases::kata::{self, Shim, Version};
use super::releases::{Arch, Downloads, Origin, Server, gvisor};
use super::{edit, lookup};
use crate::cluster::{Cluster, typed};
use crate::output::{Output, Page};
use crate::parse::args;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The SandboxExtension
    #[arg(value_name = "EXTENSION", value_parser = args::extension)]
    extension: String,
    /// The release, such as 4.1.0 for Kata or 20260928.0 for gVisor, or latest
    #[arg(long)]
    version: String,
    /// Print this, and change nothing
    #[arg(long, value_name = "FORM")]
    print: Option<Form>,
    #[command(flatten)]
    origin: Origin,
}

#[derive(Serialize)]
struct Report<'a> {
    extension: &'a str,
    from: Option<String>,
    to: &'a str,
    changed: bool,
}

pub async fn run(cluster: &Cluster, args: &Args, output: Output) -> Result<()> {
    let name = &args.extension;
    let live = lookup::get::<SandboxExtension>(cluster, "extension", name).await?;
    let old = typed::<SandboxExtension>(&live)?.spec;
    let (version, sources) = upgraded(&old, &args.version, args.origin.mirror.as_deref(), &args.origin.network()?)
        .with_context(|| format!("cannot upgrade the extension {name}"))?;
    let release = json!({"version": version, "install": {"archive": {"sources": sources}}});
    let mut spec = live["spec"].clone();
    (spec["version"], spec["install"]["archive"]["sources"]) = (json!(version), json!(sources));
    match args.print {
        Some(Form::Values) => return output.data(&json!({"sandboxes": {name: {"extension": release}}})),
        Some(Form::Objects) => return output.data(&manifest(&live, &spec)),
        None => {}
    }
    let changed = spec != live["spec"];
    if changed {
        edit::set_spec::<SandboxExtension>(cluster, &live, spec, &format!("upgrade {name} --version {version}"))
            .await?;
    }
    output.show(&Report { extension: name, from: old.version, to: &version, changed }, |report| {
        let mut page = Page::default();
        if changed {
            page.text(format!("sandboxextension/{name} {} -> {version}", report.from.as_deref().unwrap_or("?")));
            page.text("Running sandboxes keep their release; `kubectl sandbar pods -A --outdated` lists them.");
        } else {
            page.text(format!("sandboxextension/{name} is at {version} already"));
        }
        page
    })
}

pub(super) fn manifest(live: &Value, spec: &Value) -> Value {
    let mut metadata = live["metadata"].as_object().cloned().unwrap_or_default();
    metadata.retain(|key, _| matches!(key.as_str(), "name" | "labels"));
    json!({"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": metadata, "spec": spec})
}

/// A source that is a file of the makers' release, and where it is.
struct Placed<'a> {
    source: &'a Source,
    base: &'a str,
    arch: Option<Arch>,
}

fn place(runtime: Runtime, source: &Source) -> Option<Placed<'_>> {
    let url = source.url.as_deref()?;
    let (is_kata, file) = (runtime == Runtime::Kata, url.split('?').next()?.rsplit('/').next()?);
    let (is_release, depth) =
        if is_kata { (kata::is_release_file(file), 2) } else { (gvisor::is_release_file(file), 3) };
    let base = url.rsplitn(depth + 1, '/').last().filter(|_| is_release)?;
    let mut words = source.arch.as_deref().into_iter().chain(url[base.len()..].split(['/', '-', '.']));
    Some(Placed { source, base, arch: words.find_map(|word| Arch::from_str(word, false).ok()) })
}

/// The pinned version, and the sources with the release's files replaced. Those that the user added stay on top.
fn upgraded(
    old: &SandboxExtensionSpec,
    typed: &str,
    mirror: Option<&str>,
    downloads: &dyn Downloads,
) -> Result<(String, Vec<Source>)> {
    let all = old.install.archive.as_ref().filter(|_| old.runtime != Runtime::Custom).map_or(&[][..], |it| &it.sources);
    let placed: Vec<_> = all.iter().filter_map(|source| place(old.runtime, source)).collect();
    let Some(first) = placed.first() else {
        bail!("it has no archive source that is a file of Kata's or gVisor's releases; edit its version and sources");
    };
    if placed.iter().any(|it| it.source.os_version.is_some()) {
        bail!("its sources differ by osVersion, which the makers' releases do not; edit its version and sources");
    }
    if placed.iter().any(|it| it.source.signature.is_some()) {
        bail!("its sources are signed, and the makers' releases are not; sign the new files, and edit its sources");
    }
    if mirror.is_none()
        && placed.iter().any(|it| it.base != first.base || it.source.url.iter().any(|url| url.contains('?')))
    {
        bail!("its addresses do not tell where another release would be; give --mirror");
    }
    let own_mirror = Some(first.base).filter(|base| ![gvisor::BASE, kata::BASE].contains(base));
    let server = Server::new(downloads, mirror.or(own_mirror))?;
    let mut arches: Vec<_> =
        placed.iter().map(|it| it.arch).collect::<Option<_>>().context("give its sources an arch")?;
    arches.sort();
    arches.dedup();

    let (version, mut sources) = if old.runtime == Runtime::Kata {
        let version = Version::pin(&server, typed)?;
        let shims: Vec<_> = old.handlers.iter().map(|handler| Shim::serving(handler, &version)).collect();
        let sources = kata::sources(&server, &version, &shims, &arches)?;
        (version.text, sources)
    } else {
        let version = gvisor::pin(&server, typed, arches[0])?;
        let sources =
            arches.iter().map(|arch| gvisor::sources(&server, &version, *arch)).collect::<Result<Vec<_>>>()?;
        (version, sources.concat())
    };
    if arches.len() == 1 && first.source.arch.is_none() {
        for source in &mut sources {
            source.arch = None;
        }
    }
    let (before, rest) = all.split_at(all.iter().position(|source| source == first.source).unwrap_or(0));
    let after = rest.iter().filter(|source| place(old.runtime, source).is_none());
    Ok((version, before.iter().cloned().chain(sources).chain(after.cloned()).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::releases::Shelf;

    fn after(runtime: &str, sources: &[&str], handlers: &Value, version: &str) -> Result<Vec<String>> {
        let sources: Vec<_> = sources.iter().map(|url| json!({"url": url, "digest": "sha256:aa"})).collect();
        let spec = json!({"runtime": runtime, "install": {"archive": {"sources": sources}}, "handlers": handlers});
        let (_, sources) = upgraded(&serde_json::from_value(spec)?, version, None, &Shelf::with_everything())?;
        Ok(sources.into_iter().filter_map(|source| source.url).collect())
    }

    #[test]
    fn the_mirror_the_architecture_and_the_users_own_layers_stay() {
        let old = [
            "https://m/g/20260101.0/aarch64/runsc",
            "https://m/g/20260101.0/aarch64/containerd-shim-runsc-v1",
            "https://m/own.tar",
        ];
        let new = after("GVisor", &old, &json!([{"name": "runsc"}]), "20260928.0").unwrap();
        assert_eq!(new, ["https://m/g/20260928.0/aarch64/gvisor.tar.zstd", "https://m/own.tar"]);
    }

    #[test]
    fn each_kata_handler_gets_the_archive_that_has_its_shim() {
        let old = format!("{}/3.20.0/kata-static-3.20.0-amd64.tar.xz", kata::BASE);
        let go_config = "/opt/kata/share/defaults/kata-containers/configuration-qemu.toml";
        for (handler, stem) in [
            (json!({"name": "kata-qemu"}), "kata-go-static"),
            (json!({"name": "kata-dragonball"}), "kata-static"),
            (json!({"name": "kata"}), "kata-static"),
            (json!({"name": "sandbar-qemu", "baseConfig": go_config}), "kata-go-static"),
            (
                json!({"name": "kata-qemu-big", "shim": "opt/kata/runtime-rs/bin/containerd-shim-kata-v2"}),
                "kata-static",
            ),
        ] {
            let new = after("Kata", &[&old], &json!([handler]), "latest").unwrap();
            assert_eq!(new, [format!("{}/4.1.0/{stem}-4.1.0-amd64.tar.zst", kata::BASE)], "{handler}");
        }
    }

    #[test]
    fn sources_that_are_not_a_releases_are_not_guessed_at() {
        for (url, said) in
            [("https://m/own-build.tar", "edit its"), ("https://m/1/x86_64/runsc?signature=s", "--mirror")]
        {
            let refusal = after("GVisor", &[url], &json!([]), "20260928.0").unwrap_err().to_string();
            assert!(refusal.contains(said), "{refusal}");
        }
    }
}
