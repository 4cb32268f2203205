//! Finding the kubelet's runtime among a host's processes.

use sandbar_runtime_config::{Overrides, Process, Runtime, detect, is_relevant};

use crate::host::{Disk, MAIN, show};

const CONTAINERD: &str = "Containerd containerd.service /run/containerd/containerd.sock /etc/containerd/config.toml";
const CRIO: &str = "CriO crio.service /var/run/crio/crio.sock /etc/crio/crio.conf";
const DOCKERS_CONFIG: (&str, &str) = (MAIN, "disabled_plugins = ['cri']");

pub fn process(pid: i32, parent: i32, unit: &str, command: &str) -> Process {
    let command: Vec<String> = command.split(' ').map(String::from).collect();
    Process { pid, parent, exe: Some((&command[0]).into()), command, cwd: None, unit: Some(unit.into()) }
}

fn containerd() -> Process {
    process(10, 1, "containerd.service", "/usr/bin/containerd")
}

fn crio() -> Process {
    process(11, 1, "crio.service", "/usr/bin/crio")
}

fn kubelet(flags: &str) -> Process {
    process(20, 1, "kubelet.service", &format!("/usr/bin/kubelet {flags}"))
}

/// The runtime, or the refusal, on one line.
fn found_with(processes: &[Process], files: &[(&str, &str)], overrides: &Overrides) -> String {
    match detect(processes, &Disk::of(files), overrides) {
        Ok(Runtime { flavor, unit, socket, config, .. }) => {
            format!("{flavor:?} {unit} {} {}", socket.display(), config.display())
        }
        Err(error) => show(&error),
    }
}

fn found(processes: &[Process], files: &[(&str, &str)]) -> String {
    found_with(processes, files, &Overrides::default())
}

#[test]
fn the_kubelets_flag_wins_over_its_drop_ins_and_those_over_its_file() {
    let files = [
        (
            "/k/config.yaml",
            "\u{feff}kind: KubeletConfiguration\r\ncontainerRuntimeEndpoint: unix:///run/crio/crio.sock\r\n",
        ),
        ("/k/d/10.conf", r#"{"containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock"}"#),
        ("/k/d/20.conf.bak", "containerRuntimeEndpoint: /run/gone.sock"),
    ];
    for (flags, expected) in [
        ("--v=2", CONTAINERD),
        ("--config /k/config.yaml", CRIO),
        ("--config=/k/config.yaml --config-dir=/k/d", CONTAINERD),
        ("--config-dir=/k/d --container-runtime-endpoint /var/run/crio/crio.sock", CRIO),
    ] {
        assert_eq!(found(&[containerd(), crio(), kubelet(flags)], &files), expected, "{flags}");
    }
}

#[test]
fn the_file_and_the_socket_are_those_that_the_daemon_uses() {
    let second = Process { cwd: Some("/srv".into()), ..process(12, 1, "cri.service", "containerd -c ./cri.toml") };
    let processes = [containerd(), second, kubelet("--container-runtime-endpoint=unix:///run/cri.sock")];
    for config in [
        "[grpc]\naddress = '/run/cri.sock'\nbroken",
        "plugins.'io.containerd.server.v1.grpc'.address = '/run/cri.sock'",
    ] {
        assert_eq!(
            found(&processes, &[("/srv/cri.toml", config)]),
            "Containerd cri.service /run/cri.sock /srv/cri.toml"
        );
    }
}

#[test]
fn without_a_kubelet_only_one_runtime_may_serve_the_cri() {
    assert_eq!(found(&[containerd(), crio()], &[DOCKERS_CONFIG]), CRIO);
    assert!(found(&[containerd(), crio()], &[]).starts_with("RuntimeNotFound: several"));
    assert!(found(&[containerd()], &[DOCKERS_CONFIG]).starts_with("RuntimeNotFound: no containerd"));
}

#[test]
fn nested_clusters_and_passing_commands_are_not_the_runtime() {
    let processes = [
        process(2, 900, "containerd.service", "/usr/local/bin/containerd"),
        process(3, 900, "kubelet.service", "kubelet --container-runtime-endpoint=/run/nested.sock"),
        process(4, 1, "check.service", "containerd config dump"),
        containerd(),
        kubelet(""),
    ];
    let runtime = |processes: &[Process]| detect(processes, &Disk::default(), &Overrides::default()).unwrap();
    assert_eq!(runtime(&processes), runtime(&[containerd()]));
    for command in ["crio --config-dir /etc/crio/crio.conf.d config", "crio wipe", "crio status info"] {
        assert_eq!(found(&[process(4, 1, "check.service", command), crio()], &[]), CRIO, "{command}");
    }
}

#[test]
fn what_cannot_be_managed_is_named() {
    let using = |socket| found(&[containerd(), kubelet(&format!("--container-runtime-endpoint={socket}"))], &[]);
    assert!(using("/run/cri-dockerd.sock").starts_with("RuntimeUnsupported: the kubelet uses Docker"));
    assert!(using("/run/other.sock").starts_with("RuntimeNotFound: the kubelet uses /run/other.sock"));
    assert!(found(&[process(10, 1, "session-3.scope", "containerd")], &[]).contains("--runtime-unit"));
}

#[test]
fn the_kubelet_may_reach_its_runtime_through_a_link_of_any_name() {
    let processes = [crio(), containerd(), kubelet("--container-runtime-endpoint=unix:///run/dockershim.sock")];
    assert_eq!(found(&processes, &[("/run/dockershim.sock", "-> /run/containerd/containerd.sock")]), CONTAINERD);
}

#[test]
fn a_runtime_that_reads_our_copy_is_known_by_the_original() {
    let redirected =
        process(10, 1, "containerd.service", "containerd --config /etc/sandbar/etc/containerd/config.toml");
    assert_eq!(found(&[redirected], &[]), CONTAINERD);
}

#[test]
fn sealed_operating_systems_are_refused_by_name() {
    for (release, name) in [("NAME=x\nID=bottlerocket\n", "Bottlerocket"), ("ID=\"talos\"\r\n", "Talos")] {
        let refusal = found(&[containerd()], &[("/etc/os-release", release)]);
        assert!(refusal.starts_with(&format!("RuntimeUnsupported: {name} is not supported")), "{refusal}");
    }
}

#[test]
fn overrides_choose_a_runtime_and_correct_it() {
    let both = [containerd(), crio(), kubelet("")];
    let by_unit = Overrides { unit: Some("crio".into()), ..Overrides::default() };
    let by_socket = Overrides { socket: Some("unix:///var/run/crio/crio.sock".into()), ..Overrides::default() };
    assert_eq!(found_with(&both, &[], &by_unit), CRIO);
    assert_eq!(found_with(&both, &[], &by_socket), CRIO);

    let all = Overrides {
        socket: Some("/run/link.sock".into()),
        unit: Some("cri".into()),
        config: Some("/srv/c.toml".into()),
    };
    let linked = [containerd(), kubelet("--container-runtime-endpoint=/run/link.sock")];
    assert_eq!(found_with(&linked, &[], &all), "Containerd cri.service /run/link.sock /srv/c.toml");
}

#[test]
fn k3s_is_found_by_its_padded_title_beside_dockers_containerd() {
    let titled = |title: &str, process| Process { command: vec![format!("{title}    "), String::new()], ..process };
    let processes = [
        containerd(),
        titled("/usr/local/bin/k3s agent", process(30, 1, "k3s-agent.service", "k3s")),
        titled("containerd", process(31, 30, "k3s-agent.service", "/srv/k3s/data/0a1b/bin/k3s")),
    ];
    for (rendered, template) in [("version = 2", "config.toml.tmpl"), ("version = 3", "config-v3.toml.tmpl")] {
        assert_eq!(
            found(&processes, &[DOCKERS_CONFIG, ("/srv/k3s/agent/etc/containerd/config.toml", rendered)]),
            format!(
                "K3s k3s-agent.service /run/k3s/containerd/containerd.sock /srv/k3s/agent/etc/containerd/{template}"
            )
        );
    }
}

#[test]
fn k3s_can_use_another_runtime() {
    let processes = [containerd(), crio(), process(30, 1, "k3s.service", "k3s server")];
    let drop_in = "/etc/rancher/k3s/config.yaml.d/cri.yaml";
    assert_eq!(found(&processes, &[(drop_in, "container-runtime-endpoint: /run/crio/crio.sock")]), CRIO);
    assert!(found(&processes, &[(drop_in, "docker: true")]).contains("uses Docker"));
}

#[test]
fn rke2_is_restarted_by_its_own_unit() {
    let dir = "/var/lib/rancher/rke2/agent/etc/containerd";
    let processes = [
        process(30, 1, "rke2-server.service", "/usr/bin/rke2 server"),
        process(31, 30, "rke2-server.service", &format!("containerd -c {dir}/config.toml")),
        process(
            32,
            30,
            "rke2-server.service",
            "kubelet --container-runtime-endpoint=/run/k3s/containerd/containerd.sock",
        ),
    ];
    assert_eq!(
        found(&processes, &[(&format!("{dir}/config.toml.tmpl"), "")]),
        format!("Rke2 rke2-server.service /run/k3s/containerd/containerd.sock {dir}/config.toml.tmpl")
    );
}

#[test]
fn k0s_is_plain_containerd_once_its_main_file_is_taken_over() {
    let main = "/etc/k0s/containerd.toml";
    let processes = [
        process(30, 1, "k0sworker.service", "/usr/local/bin/k0s worker"),
        process(31, 30, "k0sworker.service", &format!("containerd --address=/run/k0s/containerd.sock --config={main}")),
    ];
    let rest = "k0sworker.service /run/k0s/containerd.sock /etc/k0s/containerd";
    assert_eq!(found(&processes, &[(main, "# k0s_managed=true\n")]), format!("K0s {rest}.d"));
    assert_eq!(found(&processes, &[(main, "version = 2\n")]), format!("Containerd {rest}.toml"));
}

#[test]
fn microk8s_is_found_through_kubelite_and_outlives_its_revision() {
    let (snap, unit) = ("/var/snap/microk8s", "snap.microk8s.daemon-containerd.service");
    let processes = [
        containerd(),
        process(30, 1, unit, &format!("containerd --config {snap}/81/args/containerd.toml")),
        process(31, 1, "snap.microk8s.daemon-kubelite.service", "kubelite --kubelet-args-file=/args"),
    ];
    assert_eq!(
        found(&processes, &[("/args", "--container-runtime-endpoint=\"${SNAP_COMMON}/run/containerd.sock\"\n")]),
        format!("MicroK8s {unit} {snap}/common/run/containerd.sock {snap}/current/args/containerd-template.toml")
    );
}

#[test]
fn the_check_runs_the_daemons_binary_on_the_daemons_files() {
    for (command, check) in [
        ("containerd --config /c.toml", "/bin/new --config /c.toml config dump"),
        ("crio", "/bin/new --config-dir /etc/crio/crio.conf.d config"),
        ("crio -c /c.conf -d /d", "/bin/new --config /c.conf --config-dir /d config"),
    ] {
        let upgraded = Process { exe: Some("/bin/new".into()), ..process(10, 1, "cri.service", command) };
        let runtime = detect(&[upgraded], &Disk::default(), &Overrides::default()).unwrap();
        assert_eq!(runtime.check_command(&Disk::default()).unwrap().join(" "), check);
    }
}

#[test]
fn there_is_no_check_with_a_users_binary_or_without_a_file() {
    let check = |binary, disk: &Disk| {
        detect(&[process(10, 1, "cri.service", binary)], disk, &Overrides::default()).unwrap().check_command(disk)
    };
    assert!(check("/usr/bin/containerd", &Disk::of(&[(MAIN, "")])).is_some());
    assert_eq!(check("/home/containerd", &Disk::of(&[(MAIN, "")])), None);
    assert_eq!(check("/usr/bin/containerd", &Disk::default()), None);
}

#[test]
fn only_runtimes_kubelets_and_their_supervisors_are_relevant() {
    assert!(["containerd", "crio", "kubelet", "kubelite", "k3s-server", "rke2", "k0s"].into_iter().all(is_relevant));
    assert!(!["containerd-shim", "dockerd", "k3sup", ""].into_iter().any(is_relevant));
}
