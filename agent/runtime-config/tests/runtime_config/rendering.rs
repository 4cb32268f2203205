//! The registrations and the shims' files, byte for byte. Hosts keep these, so a change here can restart runtimes.

use std::path::Path;

use insta::assert_snapshot;
use sandbar_runtime_config::{Error, Flavor, Handler, ShimConfig, ShimFile, ShimKind, render_shim_config};

use crate::host::{Host, IMPORTS, MAIN, config, kata, runsc, wasm};

const KATA_GO: &str = r#"# Defaults for QEMU.
[hypervisor.qemu]
path = "/opt/kata/bin/qemu-system-x86_64"
valid_hypervisor_paths = ["/opt/kata/bin/qemu-system-x86_64"]
kernel = "/opt/kata/share/kata-containers/vmlinux.container"
image = "/opt/kata/share/kata-containers/kata-containers.img"
virtio_fs_daemon = "/opt/kata/libexec/virtiofsd"
default_vcpus = 1.0
default_memory = 2048

[agent.kata]

[runtime]
experimental = []
"#;

const KATA_RUST: &str = r#"[hypervisor.clh]
path = "/opt/kata/bin/cloud-hypervisor"
valid_hypervisor_paths = ['/opt/kata/bin/*']
kernel = "/opt/kata/share/kata-containers/vmlinux.container"

[runtime]
name = "virt_container"
hypervisor_name = "clh"
"#;

fn shim(kind: ShimKind, base: Option<&'static str>, overlay: Option<&'static str>) -> ShimConfig<'static> {
    ShimConfig {
        kind,
        base,
        overlay,
        dir: Path::new("/opt/sandbar/v7/handler"),
        shim: Path::new("/opt/sandbar/v7/files/containerd-shim"),
        kata_prefix: Some(Path::new("/opt/sandbar/v7/files/opt/kata")),
        systemd_cgroup: true,
        crio: false,
        guest_pull: false,
    }
}

fn rendered(config: &ShimConfig) -> String {
    let show = |file: ShimFile| {
        let mode = if file.executable { " (executable)" } else { "" };
        format!("==> {}{mode}\n{}", file.path.display(), String::from_utf8(file.content).unwrap())
    };
    render_shim_config(config).unwrap().into_iter().map(show).collect::<Vec<_>>().join("\n")
}

#[test]
fn registrations() {
    let with_snapshotter = [Handler { snapshotter: Some("devmapper".into()), ..kata() }, runsc(), wasm()];
    assert_snapshot!("containerd_1", Host::containerd("1.7.27", "").without(MAIN).having(&with_snapshotter).listing());
    assert_snapshot!("containerd_2", Host::containerd("2.3.1", config(4, IMPORTS)).having(&with_snapshotter).listing());
    let crio = Host::new(Flavor::CriO, "/etc/crio/crio.conf", "1.37.0");
    assert_snapshot!("crio", crio.having(&[kata(), runsc(), wasm()]).listing());
    let k3s = Host::new(Flavor::K3s, "/k3s/config-v3.toml.tmpl", "2.0.4-k3s2").with("/k3s/config.toml", config(3, ""));
    assert_snapshot!("k3s", k3s.having(&[runsc()]).text("/k3s/config-v3.toml.tmpl"));
}

#[test]
fn kata_go() {
    let overlay = "[hypervisor.qemu]\ndefault_memory = 4096\nfirmware = '/opt/kata/share/ovmf/OVMF.fd'\n\
                   path = '/opt/kata/bin/qemu-system-x86_64-snp-experimental'\n";
    assert_snapshot!(rendered(&shim(ShimKind::Kata, Some(KATA_GO), Some(overlay))));
}

#[test]
fn kata_rust() {
    let overlay = "\u{feff}[hypervisor.clh]\r\nkernel = '/srv/opt/kata/vmlinux'\r\nimage = '/opt/kata-images/root.img'\r\n\
                   virtio_fs_extra_args = ['--log=/opt/kata/log']\r\n";
    assert_snapshot!(rendered(&shim(ShimKind::Kata, Some(KATA_RUST), Some(overlay))));
}

#[test]
fn kata_that_is_where_it_was_built_to_be_keeps_its_paths() {
    for kata_prefix in [None, Some(Path::new("/opt/kata"))] {
        let text = rendered(&ShimConfig { kata_prefix, ..shim(ShimKind::Kata, Some(KATA_GO), None) });
        assert!(text.contains("path = \"/opt/kata/bin/qemu-system-x86_64\"") && !text.contains("/opt/sandbar"));
    }
}

#[test]
fn gvisor() {
    let plain = shim(ShimKind::GVisor, None, None);
    assert_snapshot!("gvisor_systemd", rendered(&plain));
    assert_snapshot!("gvisor_cgroupfs", rendered(&ShimConfig { systemd_cgroup: false, ..plain }));
    let overlay = Some("log_level = 'debug'\n[runsc_config]\nplatform = 'kvm'\ndebug = true\nnum-network-channels = 2");
    assert_snapshot!("gvisor_crio_with_config", rendered(&ShimConfig { crio: true, overlay, ..plain }));
}

#[test]
fn custom() {
    assert_eq!(rendered(&shim(ShimKind::Custom, None, None)), "");
    assert_eq!(rendered(&shim(ShimKind::Custom, Some("not: toml\n"), None)), "==> config.toml\nnot: toml\n");
    let base = "root = '/opt/kata'\n[limits]\nmemory = 64\ncpus = 1\n[[mounts]]\npath = '/a'\n";
    assert_snapshot!(rendered(&shim(ShimKind::Custom, Some(base), Some("limits.memory = 128"))));
}

#[test]
fn a_bad_config_is_refused_and_never_quoted() {
    for (config, cause) in [
        (shim(ShimKind::Kata, None, None), "needs a configuration"),
        (shim(ShimKind::Kata, Some(KATA_GO), Some("\ntoken = hunter2")), "config, line 2"),
        (shim(ShimKind::Custom, Some("hunter2"), Some("")), "baseConfig, line 1"),
        (shim(ShimKind::GVisor, None, Some("runsc_config = 'hunter2'")), "must be a table"),
        (shim(ShimKind::GVisor, None, Some("runsc_config.debug = ['hunter2']")), "runsc_config.debug"),
    ] {
        let Err(Error::InvalidConfig(message)) = render_shim_config(&config) else { panic!("{cause}") };
        assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn kernel_parameters_are_added_to_the_shipped_ones() {
    let base = "[hypervisor.qemu]\nkernel_params = 'cgroup_no_v1=all'";
    for (overlay, expected) in [
        ("hypervisor.qemu.extra_kernel_params = 'a=1 b'", "cgroup_no_v1=all a=1 b"),
        ("[hypervisor.qemu]\r\nkernel_params = 'c'\r\nextra_kernel_params = 'a'", "c a"),
        ("[hypervisor.qemu]\nkernel_params = ''\nextra_kernel_params = 'a'", "a"),
    ] {
        let text = rendered(&shim(ShimKind::Kata, Some(base), Some(overlay)));
        assert!(text.contains(&format!("kernel_params = {expected:?}")) && !text.contains("extra_"), "{text}");
    }
    let list = shim(ShimKind::Kata, Some(base), Some("hypervisor.qemu.extra_kernel_params = ['a']"));
    assert!(render_shim_config(&list).unwrap_err().to_string().contains("must be one string"));
}

#[test]
fn each_of_katas_shims_is_told_in_its_own_way_to_pull_in_the_guest() {
    let text = |base, overlay, crio| {
        rendered(&ShimConfig { guest_pull: true, crio, ..shim(ShimKind::Kata, Some(base), overlay) })
    };
    assert!(text(KATA_GO, None, false).contains("experimental_force_guest_pull = true"));
    let rust = text(KATA_RUST, Some("runtime.experimental = ['other']"), false);
    assert!(rust.contains(r#"experimental = ["other", "force_guest_pull"]"#), "{rust}");
    assert!(!text(KATA_GO, None, true).contains("guest_pull"));
}
