//! Kata's releases, each at `BASE/VERSION/FILE`, and what its version numbers and shim names imply.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use sandbar_api::kata::{CONFIGS, RUST, SHIM, Tee, Variant};
use sandbar_api::{Handler, Source};

use super::arch::Arch;
use super::server::Server;

pub const BASE: &str = "https://github.com/kata-containers/kata-containers/releases/download";
const INDEX: &str = "https://api.github.com/repos/kata-containers/kata-containers/releases";
const STEMS: [&str; 2] = ["kata-static", "kata-go-static"];

pub fn is_release_file(name: &str) -> bool {
    STEMS.iter().any(|stem| name.starts_with(stem))
}

pub fn sources(server: &Server, version: &Version, shims: &[Shim], arches: &[Arch]) -> Result<Vec<Source>> {
    let files = arches.iter().flat_map(|&arch| version.archives(shims, arch).into_iter().map(move |file| (file, arch)));
    let directory = format!("{}/{}", server.mirror.unwrap_or(BASE), version.text);
    server.assets(&format!("{INDEX}/tags/{}", version.text), &directory, files, "check --version and --arch")
}

#[derive(Clone, Debug)]
pub struct Version {
    pub text: String,
    numbers: (u32, u32, u32),
}

impl Version {
    /// A release's name, or `latest`.
    pub fn pin(server: &Server, typed: &str) -> Result<Self> {
        if typed.trim() != "latest" {
            return Self::parse(typed);
        }
        let pattern = if server.mirror.is_some() { r"\b(\d+\.\d+\.\d+)/" } else { r#""tag_name":\s*"([^"]+)""# };
        let listed = server.listed(&format!("{INDEX}/latest"), pattern)?;
        let newest = listed.iter().filter_map(|name| Self::parse(name).ok()).max_by_key(|version| version.numbers);
        newest.context("the server lists no Kata release from 3.0.0 on; give --version a release's name")
    }

    fn parse(typed: &str) -> Result<Self> {
        let text = typed.trim().trim_start_matches('v');
        let (numbers, suffix) = text.split_once('-').unwrap_or((text, ""));
        let numbers: Vec<Option<u32>> = numbers.split('.').map(|number| number.parse().ok()).collect();
        let is_plain = !text.contains('+') && suffix.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.');
        match numbers[..] {
            [Some(major @ 3..), Some(minor), Some(patch)] if is_plain => {
                Ok(Self { text: text.to_owned(), numbers: (major, minor, patch) })
            }
            _ => {
                bail!("\"{typed}\" is no Kata release from 3.0.0 on; give all three numbers, such as 4.1.0, or latest")
            }
        }
    }

    pub fn is_since(&self, major: u32, minor: u32) -> bool {
        self.numbers >= (major, minor, 0)
    }

    pub fn default_shim(&self) -> Shim {
        Shim(if self.numbers >= (4, 0, 0) { "qemu-runtime-rs" } else { "qemu" }.to_owned())
    }

    /// The release's files that hold these shims.
    fn archives(&self, shims: &[Shim], arch: Arch) -> Vec<String> {
        let packing = if self.numbers >= (3, 21, 0) { "zst" } else { "xz" };
        let arch = if self.numbers >= (3, 2, 0) { arch.name() } else { arch.machine() };
        // From 4.1 on, the Go shim has an archive of its own.
        let stem_of = |shim: &Shim| STEMS[usize::from(!shim.is_rust() && self.numbers >= (4, 1, 0))];
        let stems = STEMS.into_iter().filter(|stem| shims.iter().any(|shim| stem_of(shim) == *stem));
        stems.map(|stem| format!("{stem}-{}-{arch}.tar.{packing}", self.text)).collect()
    }
}

/// kata-deploy's name for a hypervisor on one of the two shims, such as `qemu-runtime-rs`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shim(pub String);

impl Shim {
    pub fn of_handler(handler: &str) -> Result<Self> {
        match handler.strip_prefix("kata-").map(|name| Self(name.to_owned())) {
            Some(shim) if shim.hypervisor().is_some() => Ok(shim),
            _ => bail!(
                "Kata has no handler \"{handler}\"; its usual ones are kata-qemu-runtime-rs, kata-clh-runtime-rs, \
                 kata-dragonball, kata-qemu, kata-clh, kata-fc, kata-qemu-snp, kata-qemu-tdx, kata-qemu-nvidia-gpu and \
                 kata-remote"
            ),
        }
    }

    /// A shim from the archive that the handler needs.
    pub fn serving(handler: &Handler, version: &Version) -> Self {
        let named = Self(handler.name.trim_start_matches("kata-").to_owned());
        match handler.shim.as_ref().or(handler.base_config.as_ref()) {
            Some(path) if path.contains(RUST) => Self(format!("qemu-{RUST}")),
            Some(_) if handler.shim.is_some() || !named.is_rust() => Self("qemu".to_owned()),
            _ if named.hypervisor().is_some() || named.is_rust() => named,
            _ => version.default_shim(),
        }
    }

    /// Its table under `[hypervisor]` in Kata's config.
    pub fn hypervisor(&self) -> Option<&'static str> {
        Some(self.variant().hypervisor?.table)
    }

    pub fn variant(&self) -> Variant<'_> {
        Variant::of_handler(&self.0)
    }

    /// Whether its guest gets no files from the node.
    pub fn pulls_in_guest(&self) -> bool {
        self.variant().is_confidential() || self.variant().is_remote()
    }

    pub fn has_part(&self, parts: &[&str]) -> bool {
        self.0.split('-').any(|part| parts.contains(&part))
    }

    pub fn is_rust(&self) -> bool {
        let variant = self.variant();
        variant.rust || variant.hypervisor.is_some_and(|it| it.rust)
    }

    /// The shim and its shipped config in the archive, for a handler whose name does not tell them.
    pub fn paths(&self) -> (String, String) {
        let directory = if self.is_rust() { format!("{RUST}/") } else { String::new() };
        (
            format!("opt/kata/{directory}bin/{SHIM}"),
            format!("opt/kata/{CONFIGS}/{directory}configuration-{}.toml", self.0),
        )
    }

    /// What Kata's own RuntimeClasses reserve for the virtual machine. The chart has the same table.
    pub fn overhead(&self) -> BTreeMap<String, String> {
        let variant = self.variant();
        let (cpu, memory) = match (variant.tee(), self.hypervisor()) {
            _ if variant.has_gpu() => ("1", "10240Mi"),
            (Some(Tee::SevSnp | Tee::Tdx), _) => ("1", "2048Mi"),
            (Some(Tee::SecureExecution), _) => ("1", "1024Mi"),
            (None, Some("remote")) => ("250m", "120Mi"),
            (None, Some("qemu")) => ("250m", "320Mi"),
            (None, _) => ("250m", "130Mi"),
        };
        [("cpu", cpu), ("memory", memory)].map(|(name, amount)| (name.to_owned(), amount.to_owned())).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::releases::server::tests::Shelf;

    #[test]
    fn the_latest_release_is_downloaded_only_where_no_digest_is_listed() {
        let (shelf, shims) = (Shelf::with_everything(), ["dragonball", "fc"].map(|name| Shim(name.to_owned())));
        let server = Server::new(&shelf, None).unwrap();
        sources(&server, &Version::pin(&server, "latest").unwrap(), &shims, &[Arch::Amd64]).unwrap();
        assert_eq!(shelf.downloaded.take(), [format!("{BASE}/4.1.0/kata-go-static-4.1.0-amd64.tar.zst")]);
    }

    #[test]
    fn each_series_has_its_file_names() {
        for (version, shims, files) in [
            ("3.1.3", "qemu", "kata-static-3.1.3-x86_64.tar.xz"),
            ("3.20.0", "qemu dragonball", "kata-static-3.20.0-amd64.tar.xz"),
            ("3.21.0", "qemu", "kata-static-3.21.0-amd64.tar.zst"),
            ("4.0.0", "qemu qemu-runtime-rs", "kata-static-4.0.0-amd64.tar.zst"),
            ("4.1.0", "dragonball", "kata-static-4.1.0-amd64.tar.zst"),
            ("4.1.0", "fc", "kata-go-static-4.1.0-amd64.tar.zst"),
            ("5.0.0", "clh clh-runtime-rs", "kata-static-5.0.0-amd64.tar.zst kata-go-static-5.0.0-amd64.tar.zst"),
        ] {
            let shims: Vec<_> = shims.split(' ').map(|name| Shim(name.to_owned())).collect();
            assert_eq!(Version::parse(version).unwrap().archives(&shims, Arch::Amd64).join(" "), files);
        }
    }

    #[test]
    fn a_version_is_never_more_than_a_version() {
        for typed in ["latest", "4.1", "2.5.2", "4.1.0-../x", "4.1.0?x", "+4.1.0", ""] {
            assert!(Version::parse(typed).is_err(), "{typed}");
        }
    }
}
