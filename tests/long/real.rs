//! `make test-real`: programs that the caller supplies, on the virtual machine. `tests/lab/README.md` has the variables.

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use sandbar_tests::{Cluster, Release};

/// A guest under a guest under software emulation takes minutes to boot.
const KATA_CONFIG: &str = "[hypervisor.qemu]\ndefault_memory = 1024\n\
                           [agent.kata]\ndial_timeout_ms = 1000\nreconnect_timeout_ms = 600000\n";

fn main() -> ExitCode {
    let setting = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let [crio, gvisor, kata] = ["CRIO", "GVISOR", "KATA"].map(|name| setting(name).map(PathBuf::from));
    if gvisor.is_some() == kata.is_some() {
        eprintln!("Give one release archive, as KATA=FILE or GVISOR=FILE, and CRIO=DIRECTORY to run it under CRI-O.");
        return ExitCode::from(2);
    }
    let programs = crio.iter().flat_map(|directory| ["crio", "pinns", "conmon"].map(|name| directory.join(name)));
    if let Some(missing) = programs.chain(gvisor.clone()).chain(kata.clone()).find(|path| !path.is_file()) {
        eprintln!("There is no file {}.", missing.display());
        return ExitCode::from(2);
    }

    let cluster = Cluster::with_nodes(&["2.1"]);
    cluster.install_for_vm();
    let (vm, unit) = match &crio {
        Some(programs) => (cluster.start_crio_vm(programs), "crio"),
        None => (cluster.start_vm("max"), "containerd"),
    };
    let runtime = vm.object()["status"]["nodeInfo"]["containerRuntimeVersion"].take();
    println!("The virtual machine is Ready, with {runtime}.");
    let selinux = vm.enforces_selinux();
    for archive in gvisor.iter().map(|file| cluster.publish(file)) {
        Release::gvisor(archive, &setting("CONFIG").unwrap_or_default()).assert_lives_on(&vm, unit);
    }
    for archive in kata.iter().map(|file| cluster.publish(file)) {
        let handler = setting("HANDLER").unwrap_or_else(|| "kata-qemu-runtime-rs".to_owned());
        let config = setting("CONFIG").unwrap_or_else(|| KATA_CONFIG.to_owned());
        Release::kata(archive, &handler, &config).assert_lives_on(&vm, unit);
    }
    if selinux {
        vm.assert_selinux_denied_nothing_of_ours();
    }
    println!("It was enabled, upgraded under a sandbox, rolled back and disabled.");
    ExitCode::SUCCESS
}
