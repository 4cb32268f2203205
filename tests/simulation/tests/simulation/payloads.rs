//! Downloads that are cut, and files that a node cannot use as they come.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use rustix::fs::{XattrFlags, lgetxattr, lsetxattr};
use sandbar_simulation::objects::{self, extension};
use sandbar_simulation::{Fault, Kind, Machine};
use serde_json::{Value, json};

use crate::support::{NODE, pass, read, standing, status, world};

/// Gives these answers in turn. Returns its address, and the `Range` header of each request.
fn serve(answers: Vec<Vec<u8>>) -> (String, Receiver<String>) {
    let (listener, (sender, ranges)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}/one.tar", listener.local_addr().unwrap());
    thread::spawn(move || {
        for (answer, mut stream) in answers.into_iter().zip(listener.incoming().flatten()) {
            let head = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            sender.send(head.filter(|line| line.starts_with("range")).collect()).unwrap();
            stream.write_all(&answer).unwrap();
        }
    });
    (url, ranges)
}

fn payloads(machine: &Machine) -> Vec<String> {
    machine.root.names(Path::new("/var/lib/sandbar/payloads")).unwrap()
}

#[test]
fn a_download_waits_as_long_as_it_is_asked_to_and_outlives_its_agent() {
    let (mut world, machine) = world("archive", &json!({}));
    let archive = read(&machine, "/srv/one.tar").unwrap();
    let (length, busy) = (archive.len(), b"HTTP/1.1 429 No\r\nRetry-After: 1200\r\nContent-Length: 0\r\n\r\n");
    let rest = format!("HTTP/1.1 206 Part\r\nContent-Range: bytes 1000-{}/{length}\r\n\r\n", length - 1);
    let (url, ranges) = serve(vec![
        [format!("HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n").as_bytes(), &archive[..1000]].concat(),
        busy.to_vec(),
        busy.to_vec(),
        [rest.as_bytes(), &archive[1000..]].concat(),
    ]);
    let mut spec = extension("archive", "one");
    spec["install"]["archive"]["sources"][0]["url"] = url.into();
    world.set_extension(spec);
    world.select(NODE, true);
    pass(&mut world, 1);
    let requests_within = |world: &mut sandbar_simulation::World, minutes: u64| {
        world.clock.pass(Duration::from_mins(minutes));
        pass(world, 1);
        ranges.try_iter().collect::<Vec<_>>()
    };
    assert_eq!(requests_within(&mut world, 17), ["", "range: bytes=1000-"]);
    assert_eq!(requests_within(&mut world, 8), ["range: bytes=1000-"]);
    assert_eq!(standing(&world), "Failed DownloadFailed");
    world.nodes.get_mut(NODE).unwrap().kill(Fault::Crash);
    assert_eq!(requests_within(&mut world, 0), ["range: bytes=1000-"]);
    assert_eq!((standing(&world), payloads(&machine).len()), ("Enabled AsExpected".to_owned(), 1));
}

#[test]
fn a_program_for_another_machine_is_refused_before_any_grant() {
    let arm64 = [&b"\x7fELF\x02\x01"[..], &[0; 12], &[183, 0]].concat();
    for (method, program) in
        [("preinstalled", "containerd-shim-runsc-v1"), ("preinstalled", "runsc"), ("archive", "runsc")]
    {
        let (mut world, machine) = world(method, &json!({}));
        let (mut spec, path) = (extension(method, "one"), format!("/opt/preinstalled/{program}"));
        machine.write(&path, &arm64);
        if let Some(Value::Array(sources)) = spec.pointer_mut("/install/archive/sources") {
            machine.write("/srv/containerd-shim-runsc-v1", "#!");
            sources[0] = json!({"url": "file:///srv/containerd-shim-runsc-v1", "digest": objects::digest(b"#!")});
            sources.push(json!({"url": format!("file://{path}"), "digest": objects::digest(&arm64)}));
        }
        spec["handlers"][0]["verify"] = "Handler".into();
        world.set_extension(spec);
        world.select(NODE, true);
        pass(&mut world, 1);
        let message = status(&world)["next"]["message"].to_string();
        assert!(message.contains(&format!("{program} is built for arm64, and this node is amd64")), "{message}");
        assert!(world.get(Kind::SandboxNode, NODE)["spec"]["desired"].is_null());
    }
}

#[test]
fn katas_files_get_selinux_labels_and_get_them_again_after_a_relabel() {
    let (mut world, machine) = world("archive", &json!({}));
    machine.write("/sys/fs/selinux/enforce", "1");
    machine.write("/srv/configuration.toml", "[hypervisor.qemu]");
    let mut spec = extension("archive", "one");
    (spec["runtime"], spec["requires"]) = ("Kata".into(), json!({"defaults": false}));
    spec["handlers"] =
        json!([{"name": "runsc", "shim": "containerd-shim-runsc-v1", "baseConfig": "/srv/configuration.toml"}]);
    world.set_extension(spec);
    world.select(NODE, true);
    pass(&mut world, 1);

    let files = format!("/var/lib/sandbar/payloads/{}/files", payloads(&machine)[0]);
    let paths = [format!("{files}/usr/bin/runsc"), files, "/var/lib/sandbar/active/runsc/config.toml".into()];
    let paths = paths.map(|path| machine.root.locate(Path::new(&path)).unwrap());
    let types = || {
        paths.each_ref().map(|path| {
            let mut label = [0; 64];
            lgetxattr(path, "security.selinux", &mut label).unwrap();
            String::from_utf8_lossy(&label).split(':').nth(2).unwrap().to_owned()
        })
    };
    assert_eq!(types(), ["bin_t", "usr_t", "usr_t"]);
    for relabelled in [&paths[..2], &paths[2..]] {
        for path in relabelled {
            lsetxattr(path, "security.selinux", b"system_u:object_r:var_lib_t:s0\0", XattrFlags::empty()).unwrap();
        }
        pass(&mut world, 1);
        assert_eq!(types(), ["bin_t", "usr_t", "usr_t"]);
        assert_eq!(standing(&world), "Enabled AsExpected");
    }
}

#[test]
fn a_probe_waits_for_the_guest_image_and_quotes_its_failure() {
    for (minutes, succeeds) in [(3, true), (15, true), (3, false)] {
        let (mut world, machine) = world("archive", &json!({}));
        machine.build_guest_image(Duration::from_mins(minutes), succeeds);
        world.select(NODE, true);
        pass(&mut world, 3);
        assert_eq!(standing(&world), if succeeds { "Enabled AsExpected" } else { "Failed ProbeFailed" });
        let journal = status(&world)["lastFailure"]["logTail"].to_string();
        assert_eq!(journal.contains("no space left\\nkata-osbuilder-generate.service failed"), !succeeds, "{journal}");
    }
}
