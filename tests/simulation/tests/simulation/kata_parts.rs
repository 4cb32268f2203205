//! A node unpacks of a Kata release what its handlers need.

use std::path::Path;

use sandbar_simulation::objects::{self, digest, tar};
use sandbar_simulation::{Kind, Machine, World};
use serde_json::json;

use crate::support::{NODE, pass, standing, status, world};

const COMPONENTS: [(&str, &[&str]); 4] = [
    (
        "shim-v2-go",
        &[
            "bin/containerd-shim-kata-v2",
            "share/defaults/kata-containers/configuration-qemu.toml",
            "share/defaults/kata-containers/configuration-fc.toml",
        ],
    ),
    ("qemu", &["bin/qemu-system-x86_64"]),
    ("firecracker", &["bin/firecracker"]),
    ("kernel-nvidia-gpu", &["share/kata-containers/vmlinux-nvidia-gpu"]),
];

fn release(files: &[&str], content: &str) -> Vec<u8> {
    tar(files.iter().map(|path| format!("./opt/kata/{path}")), content)
}

fn kata_static(content: &str) -> Vec<u8> {
    release(&COMPONENTS.map(|(_, files)| files).concat(), content)
}

/// The files of kata-deploy's image.
fn kata_deploy(content: &str) -> Vec<u8> {
    let mut image = tar::Builder::new(Vec::new());
    for (name, files) in COMPONENTS {
        let (inner, mut header) = (zstd::encode_all(&*release(files, content), 1).unwrap(), tar::Header::new_gnu());
        header.set_size(inner.len() as u64);
        image
            .append_data(&mut header, format!("opt/kata-artifacts/tarballs/kata-static-{name}.tar.zst"), &*inner)
            .unwrap();
    }
    image.into_inner().unwrap()
}

/// Gives the names of the programs and kernels that the node has afterwards.
fn install(world: &mut World, machine: &Machine, archive: &[u8], handlers: &[&str]) -> String {
    machine.write("/srv/kata.tar", archive);
    for name in handlers {
        world.store().create(Kind::RuntimeClass, objects::runtime_class(name));
    }
    let handlers: Vec<_> = handlers.iter().map(|name| json!({"name": name, "verify": "Handler"})).collect();
    let install = json!({"archive": {"sources": [{"url": "file:///srv/kata.tar", "digest": digest(archive)}]}});
    world.set_extension(
        json!({"runtime": "Kata", "install": install, "requires": {"defaults": false}, "handlers": handlers}),
    );
    world.select(NODE, true);
    pass(world, 1);
    assert_eq!(standing(world), "Enabled AsExpected", "{}", status(world));
    let files = machine.snapshot().into_keys().filter(|it| it.contains("/files/opt/kata") && !it.contains("defaults"));
    let files = files.filter(|path| machine.root.is_file(Path::new(path)) && !path.contains("containerd-shim"));
    files.map(|path| path.rsplit('/').next().unwrap().to_owned()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_new_handler_adds_its_files_and_a_dropped_one_costs_no_download() {
    for archive in [kata_static("# 10 bytes"), kata_deploy("# 10 bytes")] {
        let (mut world, machine) = world("archive", &json!({}));
        assert_eq!(install(&mut world, &machine, &archive, &["kata-fc"]), "firecracker");
        let saved = status(&world)["diskSavedBytes"].as_u64().unwrap();
        assert!(saved == 20 || (saved > 100 && archive.len() != kata_static("# 10 bytes").len()), "{saved}");
        let both = "firecracker qemu-system-x86_64";
        assert_eq!(install(&mut world, &machine, &archive, &["kata-fc", "kata-qemu"]), both);
        let effects = machine.effects().len();
        assert_eq!(install(&mut world, &machine, &archive, &["kata-qemu"]), both);
        assert!(!format!("{:?}", &machine.effects()[effects..]).contains("partial"));
    }
}

#[test]
fn all_is_unpacked_if_a_shipped_config_names_what_was_left_out() {
    let (mut world, machine) = world("archive", &json!({}));
    let archive = kata_static("kernel = \"/opt/kata/share/kata-containers/vmlinux-nvidia-gpu\"\n");
    assert_eq!(
        install(&mut world, &machine, &archive, &["kata-fc"]),
        "firecracker qemu-system-x86_64 vmlinux-nvidia-gpu"
    );
    assert!(status(&world)["diskSavedBytes"].is_null());
}
