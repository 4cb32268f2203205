//! Which parts of a Kata release a node's handlers need. Whole, it unpacks to several GB.
//!
//! A file belongs to a part by a word in its path. What has no known word is kept, so a new release loses nothing.

use std::collections::BTreeSet;
use std::path::Path;

use sandbar_api::Handler;
use sandbar_api::kata::{PREFIX, SHIM, Tee, Variant};
use serde::{Deserialize, Serialize};

/// Where kata-deploy's image keeps a tarball for each component.
pub const TARBALLS: &str = "opt/kata-artifacts/tarballs";
const GO: &str = "go";
const GUEST: &str = "guest";
/// Each part with its words. Hosts store the parts' names.
const PARTS: [(&str, &[&str]); 15] = [
    (GO, &["go"]),
    (GUEST, &["kernel", "rootfs", "ovmf", "boot"]),
    ("qemu", &["qemu"]),
    ("cloud-hypervisor", &["cloud"]),
    ("firecracker", &["firecracker", "jailer"]),
    ("dragonball", &["dragonball"]),
    ("stratovirt", &["stratovirt"]),
    ("openvmm", &["openvmm"]),
    ("nvidia", &["nvidia", "shared"]),
    ("confidential", &["confidential", "coco"]),
    ("snp", &["snp", "sev", "amdsev"]),
    ("tdx", &["tdx", "inteltdx"]),
    ("se", &["se"]),
    ("mariner", &["mariner"]),
    ("debug", &["debug"]),
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KataParts(BTreeSet<String>);

impl KataParts {
    pub fn all() -> Self {
        Self(PARTS.map(|(part, _)| part.to_owned()).into())
    }

    pub fn for_handlers(handlers: &[Handler]) -> Self {
        let each: Option<Vec<_>> = handlers.iter().map(of_handler).collect();
        each.map_or_else(Self::all, |each| Self(each.into_iter().flatten().map(str::to_owned).collect()))
    }

    pub fn and(&self, other: &Self) -> Self {
        Self(&self.0 | &other.0)
    }

    pub fn first_not_in<'a>(&'a self, other: &'a Self) -> Option<&'a String> {
        self.0.difference(&other.0).next()
    }

    /// `path` is inside a payload.
    pub fn include(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        let parts = match path.strip_prefix(TARBALLS) {
            Some(name) if name.starts_with("/kata-static-") => named_in(name),
            // The installer's own programs.
            Some(_) => return false,
            None => path.rsplit_once("opt/kata/").map(|(_, within)| of_file(within)).unwrap_or_default(),
        };
        parts.into_iter().all(|part| self.0.contains(part))
    }
}

fn named_in(text: &str) -> Vec<&'static str> {
    let has = |word: &&str| text.split(|c: char| !c.is_ascii_alphanumeric()).any(|it| it.eq_ignore_ascii_case(word));
    PARTS.into_iter().filter(|(_, words)| words.iter().any(has)).map(|(part, _)| part).collect()
}

/// `path` is below the release's prefix.
fn of_file(path: &str) -> Vec<&'static str> {
    match path.split_once('/') {
        Some(("bin", SHIM | "kata-runtime" | "kata-monitor")) => vec![GO],
        Some(("share", rest)) if rest.starts_with("defaults/") => Vec::new(),
        Some(("share", rest)) if rest.starts_with("kata-containers/") => [named_in(rest), vec![GUEST]].concat(),
        // QEMU's own files are named after what they emulate.
        Some(("share" | "lib", rest)) if rest.starts_with("kata-qemu") => {
            named_in(rest.split('/').next().unwrap_or(rest))
        }
        _ => named_in(path),
    }
}

/// `None` if it cannot be told.
fn of_handler(handler: &Handler) -> Option<Vec<&'static str>> {
    let variant = Variant::of(handler);
    let is_shipped = |path: &String| path.rsplit('/').next().is_some_and(|name| name.starts_with("configuration-"));
    if handler.base_config.as_ref().is_some_and(|path| !is_shipped(path) || variant.hypervisor.is_none()) {
        return None;
    }
    let hypervisor = match variant.hypervisor.map_or("qemu", |it| it.table) {
        "clh" => "cloud-hypervisor",
        table => table,
    };
    let is_rust = handler.shim.is_none() && (variant.rust || matches!(hypervisor, "dragonball" | "openvmm"));
    let by_name = [
        (hypervisor, !variant.is_remote()),
        (GUEST, !variant.is_remote()),
        (GO, !is_rust),
        ("nvidia", variant.has("nvidia")),
        ("confidential", variant.is_confidential()),
        ("snp", variant.tee() == Some(Tee::SevSnp)),
        ("tdx", variant.tee() == Some(Tee::Tdx)),
        ("se", variant.tee() == Some(Tee::SecureExecution)),
        ("mariner", variant.has("azure")),
    ];
    let written = handler.config.iter().flat_map(|config| config.split(PREFIX).skip(1));
    let written = written.filter_map(|rest| rest.strip_prefix('/')?.split(['"', '\'', ' ', '\n']).next());
    Some(
        by_name
            .into_iter()
            .filter(|(_, is_needed)| *is_needed)
            .map(|(part, _)| part)
            .chain(written.flat_map(of_file))
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Names as Kata 4.1 has them.
    const FILES: [&str; 14] = [
        "bin/containerd-shim-kata-v2",
        "bin/qemu-system-x86_64",
        "bin/qemu-system-x86_64-snp-experimental",
        "bin/cloud-hypervisor",
        "bin/jailer",
        "share/kata-qemu/qemu/linuxboot_dma.bin",
        "share/kata-containers/vmlinux-6.18.35-197",
        "share/kata-containers/vmlinux-6.18.35-197-debug",
        "share/kata-containers/vmlinux-6.18.35-197-nvidia-gpu",
        "share/kata-containers/kata-ubuntu-noble-confidential.image",
        "share/ovmf/AMDSEV.fd",
        "share/ovmf/OVMF.inteltdx.fd",
        "share/defaults/kata-containers/configuration-qemu-tdx.toml",
        "libexec/something-new",
    ];

    fn kept(name: &str, config: &str) -> Vec<usize> {
        let parts =
            KataParts::for_handlers(&[Handler { name: name.into(), config: Some(config.into()), ..<_>::default() }]);
        (0..FILES.len()).filter(|index| parts.include(&Path::new("opt/kata").join(FILES[*index]))).collect()
    }

    #[test]
    fn a_handler_gets_its_own_files_and_all_that_are_not_known() {
        assert_eq!(kept("kata", ""), [0, 1, 5, 6, 12, 13]);
        assert_eq!(kept("kata-clh-runtime-rs", ""), [3, 6, 12, 13]);
        assert_eq!(kept("kata-fc", "enable_debug = true"), [0, 4, 6, 12, 13]);
        assert_eq!(
            kept("kata-fc", "kernel = '/opt/kata/share/kata-containers/vmlinux-debug.container'"),
            [0, 4, 6, 7, 12, 13]
        );
        assert_eq!(kept("kata-qemu-tdx", ""), [0, 1, 5, 6, 9, 11, 12, 13]);
        assert_eq!(kept("kata-qemu-nvidia-gpu-snp-runtime-rs", ""), [1, 2, 5, 6, 8, 9, 10, 12, 13]);
        assert_eq!(kept("kata-remote", ""), [0, 12, 13]);
    }

    #[test]
    fn a_config_of_the_users_own_gets_everything() {
        let handler = Handler { name: "kata-fc".into(), base_config: Some("/etc/mine.toml".into()), ..<_>::default() };
        assert_eq!(KataParts::for_handlers(&[handler]), KataParts::all());
    }

    #[test]
    fn a_components_tarball_is_told_by_its_name() {
        let parts = KataParts::for_handlers(&[Handler { name: "kata-qemu-runtime-rs".into(), ..<_>::default() }]);
        let all = "shim-v2-go shim-v2-rust qemu qemu-no-shared-fs virtiofsd kernel kernel-debug rootfs-image \
                   rootfs-image-coco-extension rootfs-image-mariner ovmf-sev cloud-hypervisor boot-image-se";
        let is_kept = |name: &&str| parts.include(&Path::new(TARBALLS).join(format!("kata-static-{name}.tar.zst")));
        let kept: Vec<_> = all.split_whitespace().filter(is_kept).collect();
        assert_eq!(kept, ["shim-v2-rust", "qemu", "virtiofsd", "kernel", "rootfs-image"]);
    }
}
