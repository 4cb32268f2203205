//! The node's mirrors, certificates, logins and credential providers.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use sandbar_fetch::oci::{Name, Pulls};
use sandbar_payload::ErrorKind::Download;
use sandbar_payload::node::{self, Node, Program, Providers, Registries};
use sandbar_payload::{EnterNetwork, Error, Shape, Source};
use serde_json::{Value, json};

use crate::fixtures::{Host, assert_fails};
use crate::images::{LOGIN, Registry, one_file};
use crate::server::{Authority, Head, Server, reply};

#[derive(Default)]
struct Files {
    content: BTreeMap<PathBuf, String>,
    /// What every program prints. With `None` it fails.
    output: Option<Value>,
    ran: RefCell<Vec<Value>>,
}

impl node::Host for Files {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        Ok(self.content.get(path).map(|text| text.clone().into()))
    }

    fn names(&self, dir: &Path) -> Option<Vec<String>> {
        let below = self.content.keys().filter_map(|path| path.strip_prefix(dir).ok()?.iter().next()?.to_str());
        let names: BTreeSet<_> = below.map(str::to_owned).collect();
        (!names.is_empty()).then(|| names.into_iter().collect())
    }

    fn run(&self, program: &Program) -> io::Result<String> {
        let input: Value = serde_json::from_str(program.input)?;
        self.ran.borrow_mut().push(json!([program.path, program.arguments, program.environment, input]));
        self.output.as_ref().map(Value::to_string).ok_or_else(|| io::Error::other("exit status 1"))
    }

    fn network(&self) -> Option<EnterNetwork> {
        None
    }
}

fn files(content: &[(&str, &str)]) -> Files {
    Files {
        content: content.iter().map(|(path, text)| (path.into(), (*text).to_owned())).collect(),
        ..Files::default()
    }
}

fn certs_d() -> Registries {
    Registries::Containerd(json!({"config_path": "/absent:/certs.d"}))
}

fn node(host: &Files, registries: Registries) -> Node<'_> {
    let providers = Some(Providers { config: "/providers".into(), bin_dir: "/bin".into() });
    Node { host, registries, kubelet_dir: "/kubelet".into(), providers }
}

fn endpoints(host: &Files, registries: Registries, image: &str) -> Vec<String> {
    let all = node(host, registries).endpoints(&Name::parse(image).unwrap()).unwrap();
    all.iter()
        .map(|it| format!("{}/{}{}", it.url, it.repository, if it.tls.skip_verify { " insecure" } else { "" }))
        .collect()
}

fn pull(host: &Files, registries: Registries, source: Source) -> Result<(), Error> {
    let place = Host::new(Shape::Tree);
    place.stage_in(place.root.path(), &[source], &node(host, registries))
}

fn behind_login(registry: Registry) -> impl Fn(&Head) -> Vec<u8> {
    move |head| match head.header("authorization") {
        Some(LOGIN) => registry.answer(head),
        _ => reply("401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"registry\"", b""),
    }
}

#[test]
fn containerds_hosts_files_give_mirrors_in_order_and_then_the_server() {
    let hosts = "\u{feff}server = 'https://upstream.test'\r\n\
        [host.'z.test']\n\
        [host.'https://push.test']\ncapabilities = ['push', 'resolve']\n\
        [host.'http://a.test:5000/cache/']\nskip_verify = true\ncapabilities = ['pull']\n\
        [host.'https://ecr.test/v2/hub']\noverride_path = true\n\
        [host.'https://k3s.test/v2']\n[host.'https://k3s.test/v2'.rewrite]\n'^x' = 'no'\n'^library/(.*)' = 'ours/$1'\n";
    let host = files(&[
        ("/certs.d/docker.io/hosts.toml", hosts),
        ("/certs.d/port.test_5000_/hosts.toml", "[host.'https://first.test']"),
        ("/certs.d/port.test:5000/hosts.toml", "[host.'https://second.test']"),
        ("/certs.d/broken.test/hosts.toml", "[host"),
        ("/certs.d/_default/hosts.toml", "[host.'https://all.test']"),
    ]);
    let found = |image| endpoints(&host, certs_d(), image);
    assert_eq!(
        found("kata"),
        [
            "https://z.test/v2/library/kata",
            "http://a.test:5000/cache/v2/library/kata insecure",
            "https://ecr.test/v2/hub/library/kata",
            "https://k3s.test/v2/ours/kata",
            "https://upstream.test/v2/library/kata"
        ]
    );
    assert_eq!(found("port.test:5000/a"), ["https://first.test/v2/a", "https://port.test:5000/v2/a"]);
    assert_eq!(found("other.test/a"), ["https://all.test/v2/a", "https://other.test/v2/a"]);
    assert_eq!(found("broken.test/a"), ["https://broken.test/v2/a"]);
}

#[test]
fn containerds_older_table_holds_only_without_a_config_path() {
    let mut table = json!({
        "mirrors": {"docker.io": {"endpoint": ["https://m.test", "http://n.test/api"]}, "*": {"endpoint": ["all.test"]}},
        "configs": {"m.test": {"tls": {"insecure_skip_verify": true}}},
    });
    let found = |table: &Value, image| endpoints(&files(&[]), Registries::Containerd(table.clone()), image);
    assert_eq!(
        found(&table, "a/b"),
        ["https://m.test/v2/a/b insecure", "http://n.test/api/a/b", "https://registry-1.docker.io/v2/a/b"]
    );
    assert_eq!(found(&table, "q.test/b"), ["https://all.test/v2/b", "https://q.test/v2/b"]);
    table["config_path"] = json!("/certs.d");
    assert_eq!(found(&table, "q.test/b"), ["https://q.test/v2/b"]);
}

#[test]
fn cri_o_takes_the_longest_prefix_and_the_last_file() {
    let main = "[[registry]]\nlocation = 'quay.test'\nmirror = [{location = 'all.test/quay'}]\n\
        [[registry]]\nprefix = ''\nlocation = 'quay.test/release'\nblocked = true\n\
        [[registry.mirror]]\nlocation = 'tags.test/r'\npull-from-mirror = 'tag-only'\n\
        [[registry.mirror]]\nlocation = 'ours.test:5000/r'\npull-from-mirror = 'digest-only'\ninsecure = true\n\
        [[registry]]\nprefix = '*.wild.test'\nmirror = [{location = 'tame.test'}]\n\
        [[registry]]\nprefix = 'moved.test'\nlocation = 'old.test'\n";
    let host = files(&[
        ("/etc/containers/registries.conf", main),
        ("/etc/containers/registries.conf.d/1.conf", "[[registry]]\nprefix = 'moved.test'\nlocation = 'new.test/x'"),
        ("/etc/containers/registries.conf.d/2.conf.bak", "["),
    ]);
    let found = |image| endpoints(&host, Registries::CriO, image);
    assert_eq!(found("quay.test/release/os"), ["https://ours.test:5000/v2/r/os insecure"]);
    assert_eq!(found("quay.test/released"), ["https://all.test/v2/quay/released", "https://quay.test/v2/released"]);
    assert_eq!(found("a.b.wild.test/c"), ["https://tame.test/v2/c", "https://a.b.wild.test/v2/c"]);
    assert_eq!(found("moved.test/a"), ["https://new.test/v2/x/a"]);
    assert_eq!(found("quay.test:5000/a"), ["https://quay.test:5000/v2/a"]);
}

#[test]
fn the_first_mirror_with_the_image_serves_it_and_a_dead_one_is_asked_once() {
    let (registry, digest) = one_file();
    let authority = Authority::new();
    let (dead, empty) = (Server::plain(|_| Vec::new()), Registry::default().serve());
    let (mirror, origin) = (Server::tls(&authority, behind_login(registry)), Server::plain(|_| reply("500 Oops", b"")));
    let (secure, dir) = (format!("https://{}", mirror.address), format!("/certs.d/{}", origin.address));
    let hosts = format!(
        "[host.'{}']\n[host.'{}']\n[host.'{secure}']\nca = 'our.pem'\nheader = {{X-Upstream = ['a']}}",
        dead.url(""),
        empty.url("")
    );
    let pem = fs::read_to_string(authority.bundle()).unwrap();
    let host = files(&[(&format!("{dir}/hosts.toml"), &hosts), (&format!("{dir}/our.pem"), &pem)]);

    let message = assert_fails(pull(&host, certs_d(), origin.image(&digest)), Download, "wants a login");
    for (role, server) in [("mirror", &dead), ("mirror", &empty), ("mirror", &mirror), ("registry", &origin)] {
        assert!(message.contains(&format!("the {role} {}: ", server.address)), "{message}");
    }
    let login = json!({"auth": {"username": "user", "password": "secret"}});
    let table = json!({"config_path": "/certs.d", "configs": {mirror.address.to_string(): login}});
    pull(&host, Registries::Containerd(table), origin.image(&digest)).unwrap();
    assert_eq!((dead.seen().len(), origin.seen().len()), (2, 1));
    let last = mirror.seen().pop().unwrap();
    assert!(last.target().ends_with(&format!("?ns=127.0.0.1%3A{}", origin.address.port())));
    assert_eq!(last.header("x-upstream"), Some("a"));
}

#[test]
fn under_cri_o_a_mirror_gets_only_its_own_login_and_a_blocked_source_is_never_asked() {
    let (registry, digest) = one_file();
    let authority = Authority::new();
    let (mirror, origin) = (Server::tls(&authority, behind_login(registry.clone())), registry.serve());
    let blocked = format!("[[registry]]\nlocation = '{}'\nblocked = true\n", origin.address);
    let mirrored = format!("{blocked}[[registry.mirror]]\nlocation = '{}'", mirror.address);
    let pem = fs::read_to_string(authority.bundle()).unwrap();
    let pull = |config: &str, authority_at: &str, login_for: &Server| {
        let logins = json!({"auths": {login_for.address.to_string(): {"auth": &LOGIN[6..]}}}).to_string();
        let host = files(&[
            ("/etc/containers/registries.conf", config),
            (authority_at, &pem),
            ("/kubelet/config.json", &logins),
        ]);
        pull(&host, Registries::CriO, origin.image(&digest))
    };
    let own = format!("/etc/containers/certs.d/{}/ca.crt", mirror.address);
    assert_fails(pull(&blocked, &own, &mirror), Download, "allow no pull");
    assert_fails(pull(&mirrored, "/elsewhere", &mirror), Download, "unknown authority");
    assert_fails(pull(&mirrored, &own, &origin), Download, "wants a login");
    pull(&mirrored, &own, &mirror).unwrap();
    pull(&mirrored, "/etc/pki/tls/certs/ca-bundle.crt", &mirror).unwrap();
    assert!(origin.seen().is_empty());
}

#[test]
fn credential_providers_are_asked_as_the_kubelet_asks_them() {
    const VERSION: &str = "credentialprovider.kubelet.k8s.io/v1";
    let (registry, digest) = one_file();
    let (public, private) = (registry.clone().serve(), Server::plain(behind_login(registry)));
    let provider = |name: &str, port: u16, rest: &str| {
        format!("- {{name: {name}, apiVersion: {VERSION}, matchImages: ['127.*.0.1:{port}'], {rest}}}\n")
    };
    let config = [
        "providers:\n".to_owned(),
        provider("unneeded", public.address.port(), "args: []"),
        provider("for-pods", private.address.port(), "tokenAttributes: {requireServiceAccount: true}"),
        provider("ecr", private.address.port(), "args: [get], env: [{name: PROFILE, value: a}]"),
    ];
    let mut host = files(&[("/providers/cloud.yaml", &config.concat()), ("/providers/README", "[")]);
    pull(&host, certs_d(), public.image(&digest)).unwrap();
    assert_fails(pull(&host, certs_d(), private.image(&digest)), Download, "provider \"ecr\" failed: exit status 1");
    let request = json!({"apiVersion": VERSION, "kind": "CredentialProviderRequest", "image": format!("{}/team/kata", private.address)});
    assert_eq!(*host.ran.borrow(), [json!(["/bin/ecr", ["get"], [["PROFILE", "a"]], request])]);

    let auth = json!({private.address.to_string(): {"username": "user", "password": "secret"}});
    let answer =
        |key| json!({"apiVersion": VERSION, "kind": "CredentialProviderResponse", "cacheKeyType": key, "auth": auth});
    host.output = Some(answer("Other"));
    assert!(
        !assert_fails(pull(&host, certs_d(), private.image(&digest)), Download, "no valid answer").contains("secret")
    );
    host.output = Some(answer("Registry"));
    pull(&host, certs_d(), private.image(&digest)).unwrap();
}
