//! Images, from a stand-in registry that follows the OCI distribution specification.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicUsize, Ordering};

use sandbar_payload::ErrorKind::{ArchiveInvalid, DigestMismatch, Download};
use sandbar_payload::{Progress, Shape, Source};
use serde_json::{Value, json};
use tar::EntryType;

use crate::fixtures::{Host, assert_fails, dir, file, gzip, link, noise, sha256, tar, zstd};
use crate::server::{Authority, Head, Server, ranged, redirect, reply};

pub const LOGIN: &str = "Basic dXNlcjpzZWNyZXQ=";

#[derive(Clone, Default)]
pub struct Registry {
    /// By the path under the repository.
    pub content: HashMap<String, Vec<u8>>,
}

impl Registry {
    pub fn add(&mut self, kind: &str, bytes: &[u8]) -> String {
        self.content.insert(format!("{kind}/{}", sha256(bytes)), bytes.to_vec());
        sha256(bytes)
    }

    pub fn manifest(&mut self, document: &Value) -> String {
        self.add("manifests", document.to_string().as_bytes())
    }

    pub fn image(&mut self, arch: &str, layers: &[Vec<u8>]) -> String {
        let config = self.add("blobs", json!({"os": "linux", "architecture": arch}).to_string().as_bytes());
        let config = json!({"mediaType": "application/vnd.docker.container.image.v1+json", "digest": config});
        let layers: Vec<_> =
            layers.iter().map(|layer| json!({"digest": self.add("blobs", layer), "size": layer.len()})).collect();
        self.manifest(&json!({"schemaVersion": 2, "config": config, "layers": layers}))
    }

    pub fn answer(&self, head: &Head) -> Vec<u8> {
        let path = head.target().split('?').next().unwrap().split_once("/kata/").unwrap().1;
        let acceptable = path.starts_with("blobs") || head.header("accept").unwrap().contains("image.index.v1+json");
        match self.content.get(path).filter(|_| acceptable) {
            Some(bytes) => ranged(head, bytes),
            None => reply("404 Not Found", b""),
        }
    }

    pub fn serve(self) -> Server {
        Server::plain(move |head| self.answer(head))
    }
}

pub fn one_file() -> (Registry, String) {
    let mut registry = Registry::default();
    let digest = registry.image("amd64", &[gzip(&tar(&[file("a", "x")]))]);
    (registry, digest)
}

/// Lays a Secret out as the kubelet mounts it.
fn mount_secret(host: &mut Host, name: &str, content: &str) {
    let secrets = host.root.path().join("secrets");
    let mount = secrets.join(name);
    fs::create_dir_all(mount.join("..data")).unwrap();
    fs::write(mount.join("..data/.dockerconfigjson"), content).unwrap();
    symlink("..data/.dockerconfigjson", mount.join(".dockerconfigjson")).unwrap();
    host.network.pull_secrets = vec![host.root.path().join("absent"), secrets];
}

fn secret(server: &Server, password: &str) -> String {
    json!({"auths": {server.address.to_string(): {"username": "user", "password": password}}}).to_string()
}

#[test]
fn whiteouts_hide_only_what_lies_below() {
    let lower = tar(&[
        file("gone/a", "1"),
        file("opaque/old", "1"),
        file("opaque/sub/old", "1"),
        file("again", "1"),
        file("target/kept", "1"),
        link("was-link", "target"),
        (EntryType::Char, "dev/null", ""),
    ]);
    let upper = tar(&[
        file(".wh.gone", ""),
        file("opaque/sub/new", "2"),
        file("opaque/.wh..wh..opq", ""),
        file("again", "2"),
        file(".wh.again", ""),
        dir("was-link"),
        file("was-link/.wh..wh..opq", ""),
        link("/usr/bin/kept", "/target/kept"),
    ]);
    let mut registry = Registry::default();
    let digest = registry.image("amd64", &[gzip(&lower), tar(&[]), zstd(&upper)]);
    let host = Host::new(Shape::Tree);
    host.stage(&[registry.serve().image(&digest)]).unwrap();
    assert_eq!(host.listing(), ["again=2", "opaque/sub/new=2", "target/kept=1", "usr/bin/kept->../../target/kept"]);
}

#[test]
fn an_extensions_image_gives_the_rpms_of_its_last_layer() {
    let mut registry = Registry::default();
    let lower = tar(&[file("usr/share/old.rpm", "1"), file("usr/bin/sh", "1")]);
    let digest =
        registry.image("amd64", &[lower, tar(&[file("usr/share/.wh.old.rpm", ""), file("usr/share/new.rpm", "2")])]);
    let host = Host::new(Shape::Rpms);
    host.stage(&[registry.serve().image(&digest)]).unwrap();
    assert_eq!(host.listing(), ["new.rpm=2"]);
}

#[test]
fn an_index_gives_the_image_for_the_node() {
    let mut registry = Registry::default();
    let platforms = [("linux", "arm64", None), ("windows", "amd64", None), ("linux", "amd64", Some("v3"))];
    let entries: Vec<_> = (platforms.into_iter().chain([("linux", "amd64", None)]))
        .map(|(os, arch, variant)| {
            let digest = registry.image(arch, &[tar(&[file("for", &format!("{os} {arch} {variant:?}"))])]);
            json!({"digest": digest, "platform": {"os": os, "architecture": arch, "variant": variant}})
        })
        .collect();
    let index = registry.manifest(&json!({"manifests": entries}));
    let foreign = registry.manifest(&json!({"manifests": entries[..2]}));
    let ancient = registry.manifest(&json!({"schemaVersion": 1, "fsLayers": []}));
    let server = registry.serve();
    let host = Host::new(Shape::Tree);
    host.stage(&[server.image(&index)]).unwrap();
    assert_eq!(host.listing(), ["for=linux amd64 None"]);
    assert_fails(host.stage(&[server.image(&foreign)]), ArchiveInvalid, "built for linux/arm64, windows/amd64");
    assert_fails(host.stage(&[server.image(entries[0]["digest"].as_str().unwrap())]), ArchiveInvalid, "for arm64");
    assert_fails(host.stage(&[server.image(&ancient)]), ArchiveInvalid, "OCI or Docker v2");
    assert_fails(host.stage(&[server.image(&sha256(b"absent"))]), Download, "404");
    let reference = format!("user:secret@{}/team/kata@{index}", server.address);
    assert!(
        !assert_fails(host.stage(&[Source::Image { reference, public_key: None }]), Download, "pinned")
            .contains("secret")
    );
}

#[test]
fn every_blob_is_verified() {
    let (mut registry, image) = one_file();
    let index = registry.manifest(&json!({"manifests": [{"digest": image}]}));
    let host = Host::new(Shape::Tree);
    assert_eq!(registry.content.len(), 4);
    for path in registry.content.keys() {
        let mut altered = registry.clone();
        altered.content.get_mut(path).unwrap().push(b' ');
        assert_fails(host.stage(&[altered.serve().image(&index)]), DigestMismatch, path.split_once('/').unwrap().1);
    }
}

#[test]
fn basic_logins_come_from_pull_secrets_and_do_not_follow_redirects() {
    let (registry, digest) = one_file();
    let storage = registry.serve();
    let base = storage.url("");
    let authority = Authority::new();
    let server = Server::tls(&authority, move |head| match head.header("authorization") {
        Some(LOGIN) => redirect(&format!("{base}{}", head.target())),
        _ => reply("401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"registry\"", b""),
    });
    let source = [server.image(&digest)];
    let mut host = Host::new(Shape::Tree);
    assert_fails(host.stage(&source), Download, "unknown authority");
    host.network.ca_bundles.push(authority.bundle());
    assert_fails(host.stage(&source), Download, "add a pull secret");
    mount_secret(&mut host, "a", "{\"auths\": hunter2");
    assert!(!assert_fails(host.stage(&source), Download, "not valid JSON").contains("hunter2"));
    mount_secret(&mut host, "b", &secret(&server, "stale"));
    assert_fails(host.stage(&source), Download, "refused every login");
    let working = json!({"auths": {format!("https://{}", server.address): {"auth": LOGIN.strip_prefix("Basic ")}}});
    mount_secret(&mut host, "c", &format!("\u{feff}{working}\r\n"));
    host.stage(&source).unwrap();
    assert_eq!(storage.seen().iter().map(|head| head.header("authorization")).collect::<Vec<_>>(), [None; 3]);
}

#[test]
fn bearer_tokens_are_fetched_and_renewed() {
    let (registry, digest) = one_file();
    let issued = AtomicUsize::new(0);
    let tokens = Server::plain(move |head| match head.header("authorization") {
        Some(LOGIN) => {
            let token = issued.fetch_add(1, Ordering::SeqCst).to_string();
            reply("200 OK", json!({"access_token": token}).to_string().as_bytes())
        }
        _ => reply("401 Unauthorized", b""),
    });
    let challenge = format!("401 No\r\nWWW-Authenticate: Bearer realm=\"{}\",service=\"a b\"", tokens.url("/token"));
    let answered = AtomicUsize::new(0);
    // Each token serves two requests.
    let server = Server::plain(move |head| {
        if head.header("authorization") != Some(&format!("Bearer {}", answered.load(Ordering::SeqCst) / 2)) {
            return reply(&challenge, b"");
        }
        answered.fetch_add(1, Ordering::SeqCst);
        registry.answer(head)
    });
    let mut host = Host::new(Shape::Tree);
    mount_secret(&mut host, "a", &secret(&server, "secret"));
    host.stage(&[server.image(&digest)]).unwrap();
    let asked = tokens.seen();
    assert_eq!(
        asked.iter().map(Head::target).collect::<Vec<_>>(),
        ["/token?service=a%20b&scope=repository%3Ateam%2Fkata%3Apull"; 2]
    );
}

#[test]
fn a_password_goes_neither_where_a_stranger_says_nor_over_plain_http() {
    let tokens = Server::plain(|_| reply("200 OK", b"{}"));
    let challenge = reply(&format!("401 No\r\nWWW-Authenticate: Bearer realm=\"{}\"", tokens.url("/")), b"");
    let authority = Authority::new();
    let answer = challenge.clone();
    let secure = Server::tls(&authority, move |_| answer.clone());
    let stranger = Server::plain(move |_| challenge.clone());
    let location = stranger.url("/");
    let redirecting = Server::plain(move |_| redirect(&location));
    let mut host = Host::new(Shape::Tree);
    host.network.ca_bundles.push(authority.bundle());
    mount_secret(&mut host, "a", &secret(&secure, "secret"));
    mount_secret(&mut host, "b", &secret(&redirecting, "secret"));
    assert_fails(host.stage(&[secure.image(&sha256(b""))]), Download, "no https address");
    assert_fails(host.stage(&[redirecting.image(&sha256(b""))]), Download, "401");
    assert!(tokens.seen().is_empty());
}

#[test]
fn an_identity_token_is_posted_with_the_scope_that_the_challenge_names() {
    let (registry, digest) = one_file();
    let form =
        "service=acr&scope=repository%3Aother%3Apull&grant_type=refresh_token&refresh_token=a%2Bb&client_id=sandbar";
    let tokens = Server::raw(None, move |head, connection| {
        let mut body = vec![0; head.header("content-length").map_or(0, |length| length.parse().unwrap())];
        connection.read_exact(&mut body).unwrap();
        let is_right = head.0.starts_with("POST /token ") && body == form.as_bytes();
        let answer = if is_right { reply("200 OK", br#"{"access_token": "t"}"#) } else { reply("401 No", b"") };
        connection.write_all(&answer).unwrap();
    });
    let realm = tokens.url("/token");
    let challenge =
        format!("401 No\r\nWWW-Authenticate: Bearer realm=\"{realm}\",service=acr,scope=\"repository:other:pull\"");
    let server = Server::plain(move |head| match head.header("authorization") {
        Some("Bearer t") => registry.answer(head),
        _ => reply(&challenge, b""),
    });
    let mut host = Host::new(Shape::Tree);
    assert_fails(host.stage(&[server.image(&digest)]), Download, "wants a login");
    assert_eq!(tokens.seen()[0].target(), "/token?service=acr&scope=repository%3Aother%3Apull");
    // `az acr login` writes a user of zeros with no password beside the token.
    let login = json!({"auth": "MDAwMDAwMDA6", "identitytoken": "a+b"});
    mount_secret(&mut host, "a", &json!({"auths": {server.address.to_string(): login}}).to_string());
    host.stage(&[server.image(&digest)]).unwrap();
}

#[test]
fn files_that_oras_pushed_are_taken_like_urls_of_their_names() {
    let disk = [vec![0; 1024], b"superblock".to_vec()].concat();
    let stage = |shape, files: &[(&str, &[u8])]| {
        let mut registry = Registry::default();
        let layers: Vec<_> = (files.iter())
            .map(|(title, bytes)| {
                json!({"digest": registry.add("blobs", bytes), "annotations": {"org.opencontainers.image.title": title}})
            })
            .collect();
        let digest = registry.manifest(&json!({"layers": layers}));
        let (host, server) = (Host::new(shape), registry.serve());
        host.stage(&[server.image(&digest)])?;
        assert!(sandbar_payload::is_named_for(&host.dir(), &[server.image(&digest)]));
        Ok(host.listing())
    };
    let programs = [("runsc", &b"#!1"[..]), ("more.tar", &tar(&[file("a", "2")])), ("shim.gz", &gzip(b"#!3"))];
    assert_eq!(stage(Shape::Tree, &programs).unwrap(), ["a=2", "runsc=#!1", "shim=#!3"]);
    assert_eq!(stage(Shape::Rpms, &[("kata.rpm", b"1")]).unwrap(), ["kata.rpm=1"]);
    assert!(stage(Shape::Sysext, &[("kata.raw", &disk)]).unwrap()[0].starts_with("image.raw=\0"));
    assert_fails(stage(Shape::Tree, &[("../runsc", b"#!")]), ArchiveInvalid, "\"../runsc\"");
}

#[test]
fn a_layer_goes_on_where_it_was_cut_and_finished_ones_are_kept() {
    let mut registry = Registry::default();
    let layers = [tar(&[file("a", "x")]), tar(&[file("b", &noise(1, 90_000))])];
    let digest = registry.image("amd64", &layers);
    let (first, second) = (sha256(&layers[0]), sha256(&layers[1]));
    let asked = AtomicUsize::new(0);
    let server = Server::plain(move |head| {
        let fails = head.target().ends_with(&second) && asked.fetch_add(1, Ordering::SeqCst) == 1;
        if fails {
            reply("503 Service Unavailable", b"")
        } else {
            registry.answer(head).into_iter().take(40_000).collect()
        }
    });
    let host = Host::new(Shape::Tree);
    assert_fails(host.stage(&[server.image(&digest)]), Download, "layer 2: the server answered 503");
    host.stage(&[server.image(&digest)]).unwrap();
    assert_eq!(server.seen().iter().filter(|head| head.target().ends_with(&first)).count(), 1);
    let total = (layers[0].len() + layers[1].len()) as u64;
    assert_eq!(host.progress.borrow().last(), Some(&Progress { bytes: total, total: Some(total) }));
}
