//! `init`. It prints objects to apply, and needs no cluster.

use anyhow::{Result, bail};
use sandbar_api::{Handler, Runtime, Snapshotter, SnapshotterType};

use super::bundle::{Bundle, Class, Common, Form};
use super::releases::kata::{self, Shim, Version};
use super::releases::{Arch, Downloads, Server, gvisor, nydus};
use crate::output::{Output, print};
use crate::parse::args;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Product {
    Kata,
    Gvisor,
}

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The sandbox runtime
    runtime: Product,
    /// The release, such as 4.1.0 for Kata or 20260928.0 for gVisor, or latest
    #[arg(long)]
    version: String,
    /// Kata's handlers [default: kata-qemu-runtime-rs, or kata-qemu before 4.0]
    #[arg(long, value_delimiter = ',', value_name = "NAME", value_parser = args::name)]
    handler: Vec<String>,
    /// The first handler's RuntimeClass. On GKE, which has its own gvisor, give another [default: as --name]
    #[arg(long, value_name = "NAME", value_parser = args::name)]
    runtime_class: Option<String>,
    /// What to print
    #[arg(long, value_name = "FORM", default_value = "objects")]
    print: Form,
    #[command(flatten)]
    common: Common,
}

pub fn run(args: &Args, output: Output) -> Result<()> {
    let bundle = bundle(args, &args.common.origin.network()?)?;
    match args.print {
        Form::Objects => print(&bundle.render(output.format)?),
        Form::Values => output.data(&bundle.values()),
    }
}

fn bundle(args: &Args, downloads: &dyn Downloads) -> Result<Bundle> {
    let (common, is_kata) = (&args.common, args.runtime == Product::Kata);
    let arches = common.arches(if is_kata { &[Arch::Amd64] } else { &[Arch::Amd64, Arch::Arm64] });
    let server = Server::new(downloads, common.origin.mirror.as_deref())?;
    let mut bundle = if is_kata { of_kata(args, &server, &arches)? } else { of_gvisor(args, &server, &arches)? };
    if let Some(first) = bundle.classes.first_mut() {
        first.name.clone_from(args.runtime_class.as_ref().unwrap_or(&bundle.name));
    }
    match &common.selector {
        Some(selector) => bundle.selector = selector.clone(),
        None => bundle.require_label("sandbox", "true"),
    }
    bundle.confine_to(&arches);
    Ok(bundle)
}

fn of_kata(args: &Args, server: &Server, arches: &[Arch]) -> Result<Bundle> {
    let version = Version::pin(server, &args.version)?;
    let mut shims = Vec::new();
    for handler in &args.handler {
        shims.extend(Some(Shim::of_handler(handler)?).filter(|shim| !shims.contains(shim)));
    }
    if shims.is_empty() {
        shims.push(version.default_shim());
    }
    let mut sources = kata::sources(server, &version, &shims, arches)?;
    if shims.iter().any(Shim::pulls_in_guest) {
        sources.extend(nydus::sources(server, arches)?);
    }
    let mut bundle = Bundle::of_archives(args.common.name("kata"), Runtime::Kata, &version.text, sources);
    for shim in &shims {
        let (name, own) = (format!("kata-{}", shim.0), snapshotter_for(shim));
        let snapshotter = own.as_ref().map(|it| it.name.clone());
        let all = &mut bundle.extension.snapshotters;
        all.extend(own.filter(|it| !all.contains(it)));
        bundle.classes.push(Class { overhead: shim.overhead(), ..Class::of(&name) });
        bundle.extension.handlers.push(Handler { name, snapshotter, ..Handler::default() });
    }
    bundle.count_key_slots(args.common.key_slots);
    Ok(bundle)
}

/// For a guest that shares no file system with its node.
fn snapshotter_for(shim: &Shim) -> Option<Snapshotter> {
    if shim.pulls_in_guest() {
        return Some(nydus::snapshotter());
    }
    // With a size, the writable layer is a disk image too.
    let config = Some("default_size = \"10G\"\n".to_owned());
    let erofs = Snapshotter { config, ..Snapshotter::new("erofs", SnapshotterType::Erofs) };
    (shim.variant().has_gpu() && shim.is_rust()).then_some(erofs)
}

fn of_gvisor(args: &Args, server: &Server, arches: &[Arch]) -> Result<Bundle> {
    if !args.handler.is_empty() || args.common.key_slots {
        bail!("--handler and --key-slots are for Kata; gVisor has the one handler runsc");
    }
    let version = gvisor::pin(server, &args.version, arches[0])?;
    let sources = arches.iter().map(|arch| gvisor::sources(server, &version, *arch)).collect::<Result<Vec<_>>>()?;
    let mut bundle = Bundle::of_archives(args.common.name("gvisor"), Runtime::GVisor, &version, sources.concat());
    bundle.extension.handlers.push(Handler { name: "runsc".to_owned(), ..Handler::default() });
    let overhead = [("memory".to_owned(), gvisor::MEMORY_OVERHEAD.to_owned())].into();
    Ok(Bundle { classes: vec![Class { overhead, ..Class::of("runsc") }], ..bundle })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::releases::Shelf;

    fn printed(runtime: Product, version: &str, handlers: &[&str]) -> String {
        let (version, handler) = (version.to_owned(), handlers.iter().map(ToString::to_string).collect());
        let args =
            Args { runtime, version, handler, runtime_class: None, print: Form::Objects, common: Common::default() };
        bundle(&args, &Shelf::with_everything()).unwrap().render(None).unwrap()
    }

    #[test]
    fn gvisor() {
        insta::assert_snapshot!(printed(Product::Gvisor, "release-20260928.0", &[]));
    }

    #[test]
    fn kata_with_both_shims() {
        insta::assert_snapshot!(printed(Product::Kata, "v4.1.0", &["kata-qemu-runtime-rs", "kata-clh", "kata-clh"]));
    }

    #[test]
    fn kata_for_special_hardware() {
        let handlers = ["kata-qemu-snp", "kata-qemu-nvidia-gpu-runtime-rs", "kata-remote"];
        insta::assert_snapshot!(printed(Product::Kata, "4.1.0", &handlers));
    }
}
