//! `init` and `import`. Both print objects to apply, and need no cluster.

mod bundle;
mod import;
mod kata;
mod releases;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use sandbar_api::{Handler, Runtime};
use sandbar_payload::{Limits, Network, Proxy};

use crate::output::{Output, print, remark};
use crate::{args, manifest};
use bundle::{Bundle, Class};
use releases::{Arch, Downloads, Release};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Product {
    Kata,
    Gvisor,
}

#[derive(Debug, clap::Args)]
pub struct InitArgs {
    /// The sandbox runtime
    runtime: Product,
    /// The release, such as 4.1.0 for Kata or 20260928.0 for gVisor
    #[arg(long)]
    version: String,
    /// Kata's handlers [default: kata-qemu-runtime-rs, or kata-qemu before 4.0]
    #[arg(long, value_delimiter = ',', value_name = "NAME", value_parser = args::name)]
    handler: Vec<String>,
    #[command(flatten)]
    common: Common,
}

#[derive(Debug, clap::Args)]
pub struct ImportArgs {
    /// A KataConfig, or kata-deploy's values; - for standard input. Later values files override earlier ones
    #[arg(short, long, value_name = "FILE", required = true)]
    filename: Vec<PathBuf>,
    /// For kata-deploy: the Kata release, which is the chart's version [default: the values' image.tag]
    #[arg(long)]
    version: Option<String>,
    /// For a KataConfig: what `oc adm release info --image-for rhel-coreos-extensions` prints
    #[arg(long, value_name = "IMAGE")]
    extensions_image: Option<String>,
    #[command(flatten)]
    common: Common,
}

#[derive(Debug, Default, clap::Args)]
struct Common {
    /// The name of the extension and the pool [default: kata or gvisor]
    #[arg(long, value_parser = args::name)]
    name: Option<String>,
    /// The labels of the pool's nodes, as KEY=VALUE,... [default: sandbox=true, or the imported selection]
    #[arg(short = 'l', long, value_parser = labels)]
    selector: Option<LabelSelector>,
    /// The nodes' architectures [default: amd64, and for gVisor also arm64]
    #[arg(long, value_delimiter = ',')]
    arch: Vec<Arch>,
    /// A server laid out like the makers' own, for this command and for the nodes to download from
    #[arg(long, value_name = "URL")]
    mirror: Option<String>,
    /// More certificate authorities for the mirror, in PEM
    #[arg(long, value_name = "FILE")]
    ca_bundle: Option<PathBuf>,
}

impl Common {
    fn name(&self, usual: &str) -> String {
        self.name.clone().unwrap_or_else(|| usual.to_owned())
    }

    fn arches(&self, usual: &[Arch]) -> Vec<Arch> {
        let mut arches = if self.arch.is_empty() { usual.to_vec() } else { self.arch.clone() };
        arches.sort();
        arches.dedup();
        arches
    }

    fn network(&self) -> Result<Network> {
        if let Some(file) = &self.ca_bundle {
            file.metadata().with_context(|| format!("cannot read {}", file.display()))?;
        }
        let ca_bundles = self.ca_bundle.iter().cloned().collect();
        Ok(Network { ca_bundles, pull_secrets: Vec::new(), proxy: Proxy::from_env() })
    }
}

impl Downloads for Network {
    fn text(&self, url: &str) -> Result<String, sandbar_payload::Error> {
        sandbar_payload::fetch_text(url, self)
    }

    fn digest(&self, url: &str) -> Result<String, sandbar_payload::Error> {
        remark(&format!("Downloading {url} to work out its digest"));
        sandbar_payload::digest_of(url, self, Limits::default())
    }
}

pub fn init(args: &InitArgs, output: Output) -> Result<()> {
    print(&starter(args, &args.common.network()?)?.render(output.format)?)
}

pub fn import(args: &ImportArgs, output: Output) -> Result<()> {
    let bundle = import::convert(&manifest::read(&args.filename)?, args, &args.common.network()?)?;
    // On standard error, since the output usually goes straight into a file or into kubectl.
    remark(&bundle.notes.render());
    print(&bundle.render(output.format)?)
}

fn starter(args: &InitArgs, downloads: &dyn Downloads) -> Result<Bundle> {
    let (common, is_kata) = (&args.common, args.runtime == Product::Kata);
    let name = common.name(if is_kata { "kata" } else { "gvisor" });
    let arches = common.arches(if is_kata { &[Arch::Amd64] } else { &[Arch::Amd64, Arch::Arm64] });
    let release = Release::new(downloads, common.mirror.as_deref(), &arches)?;
    let mut bundle = if is_kata {
        let version = kata::Version::parse(&args.version)?;
        let usual = [format!("kata-{}", version.default_shim().0)];
        let mut handlers: Vec<&String> = Vec::new();
        for handler in if args.handler.is_empty() { &usual } else { &args.handler[..] } {
            if !handlers.contains(&handler) {
                handlers.push(handler);
            }
        }
        let shims = handlers.iter().map(|name| kata::Shim::of_handler(name)).collect::<Result<Vec<_>>>()?;
        let mut bundle = Bundle::of_archives(name, Runtime::Kata, &version.text, release.kata(&version, &shims)?);
        for (handler, shim) in handlers.into_iter().zip(shims) {
            bundle.extension.handlers.push(Handler { name: handler.clone(), ..Handler::default() });
            bundle.classes.push(Class { overhead: shim.overhead(), ..Class::of(handler) });
        }
        bundle
    } else {
        if !args.handler.is_empty() {
            bail!("--handler is for Kata; gVisor has the one handler runsc");
        }
        let version = releases::gvisor_version(&args.version)?;
        let mut bundle = Bundle::of_archives(name, Runtime::GVisor, version, release.gvisor(version)?);
        bundle.extension.handlers.push(Handler { name: "runsc".to_owned(), ..Handler::default() });
        bundle.classes.push(Class::of("runsc"));
        bundle
    };
    if let Some(first) = bundle.classes.first_mut() {
        first.name.clone_from(&bundle.name);
    }
    bundle.selector = common.selector.clone().map_or_else(|| labels("sandbox=true").map_err(anyhow::Error::msg), Ok)?;
    bundle.confine_to(&arches);
    Ok(bundle)
}

fn labels(text: &str) -> Result<LabelSelector, String> {
    let word = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte));
    let pair = |pair: &str| {
        let (key, value) = pair.trim().split_once('=')?;
        let value = value.strip_prefix('=').unwrap_or(value);
        (!key.is_empty() && word(key) && word(value)).then(|| (key.to_owned(), value.to_owned()))
    };
    let pairs: Option<BTreeMap<_, _>> = text.split(',').map(pair).collect();
    let pairs = pairs.ok_or("write KEY=VALUE, with commas between pairs; for more, edit the pool that is printed")?;
    Ok(LabelSelector { match_labels: Some(pairs), match_expressions: None })
}

#[cfg(test)]
mod tests {
    use super::releases::tests::Shelf;
    use super::*;

    fn printed(runtime: Product, version: &str, handlers: &[&str]) -> String {
        let handler = handlers.iter().map(ToString::to_string).collect();
        let args = InitArgs { runtime, version: version.to_owned(), handler, common: Common::default() };
        starter(&args, &Shelf::with_everything()).unwrap().render(None).unwrap()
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
    fn a_selector_that_is_not_plain_labels_is_refused_rather_than_misread() {
        assert!(["a!=b", "a", "", "a in (b)", "=b"].iter().all(|text| labels(text).is_err()));
        assert_eq!(labels("a==b, x.io/c=").unwrap(), labels("x.io/c=,a=b").unwrap());
    }
}
