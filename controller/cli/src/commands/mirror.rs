//! `mirror`. It changes nothing in the cluster, and needs none when it is given a file.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, anyhow};
use sandbar_api::{SandboxExtension, Source};
use sandbar_fetch::oci::{self, Endpoint, Image, Keyring, Name, Pulls, Repository};
use sandbar_fetch::{Client, Digest, Network, Proxy, PublicKey, last_segment, redacted};
use serde_json::{Value, json};

use super::{lookup, upgrade};
use crate::cluster::{Cluster, typed};
use crate::output::{Output, remark};
use crate::parse::{args, manifest};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The SandboxExtension
    #[arg(value_name = "EXTENSION", value_parser = args::extension)]
    extension: String,
    /// A registry, perhaps with a path, such as registry.example/sandboxes. The extension's name is added
    #[arg(value_name = "REGISTRY")]
    registry: String,
    /// Take the extension from this file, not from the cluster; - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: Option<PathBuf>,
    /// More certificate authorities, in PEM
    #[arg(long, value_name = "FILE")]
    ca_bundle: Option<PathBuf>,
    /// The registry speaks plain HTTP
    #[arg(long)]
    plain_http: bool,
}

pub async fn run(cluster: impl Future<Output = Result<Cluster>>, args: &Args, output: Output) -> Result<()> {
    let name = &args.extension;
    let place = format!("{}/{name}", args.registry.trim_end_matches('/'));
    // A first part with no dot or port would silently mean Docker Hub.
    let target = Name::parse(&place).ok().filter(|target| place.to_lowercase().starts_with(&target.registry));
    let target = target.context("write the registry as host/path in lower case, with no scheme, tag or password")?;
    let object = match &args.filename {
        Some(file) => from_file(file, name)?,
        None => lookup::get::<SandboxExtension>(&cluster.await?, "extension", name).await?,
    };
    let sources = typed::<SandboxExtension>(&object)?.spec.install.sources().to_vec();
    if let Some(file) = &args.ca_bundle {
        file.metadata().with_context(|| format!("cannot read {}", file.display()))?;
    }
    let ca_bundles = args.ca_bundle.iter().cloned().collect();
    let network = Network { ca_bundles, proxy: Proxy::from_env(), ..Network::default() };
    let (client, scratch) = (Client::new(&network), tempfile::tempdir().context("cannot make a temporary directory")?);
    let mut endpoint = Endpoint::of(&target);
    endpoint.may_be_plain |= args.plain_http;
    let mut repository = Repository::new(&target, endpoint, &client, &Docker, scratch.path())?;

    let mut copies = Vec::new();
    for source in &sources {
        let digest = copy(source, &mut repository, &client)?;
        copies.push(digest.map_or_else(|| source.clone(), |digest| pinned(source, format!("{target}@{digest}"))));
    }
    if sources.iter().zip(&copies).any(|(old, new)| old.content_digest() != new.content_digest()) {
        remark("Files became images, which have other digests, so nodes will take this for a new version.");
    }
    let mut spec = object["spec"].clone();
    let methods = spec["install"].as_object_mut().into_iter().flatten();
    for listed in methods.filter_map(|(_, method)| method.get_mut("sources")) {
        *listed = json!(copies);
    }
    output.data(&upgrade::manifest(&object, &spec))
}

fn from_file(file: &Path, name: &str) -> Result<Value> {
    let objects = manifest::read(&[file.to_owned()])?.into_iter().map(|document| document.value);
    let mut named = objects.filter(|it| it["kind"] == "SandboxExtension" && it["metadata"]["name"] == name);
    named.next_back().ok_or_else(|| anyhow!("{} holds no SandboxExtension named {name}", file.display()))
}

/// `None` for a file on the nodes, which stays there.
fn copy(source: &Source, repository: &mut Repository, client: &Client) -> Result<Option<Digest>> {
    let key = source.signature.as_ref().map(|signature| PublicKey::parse(&signature.public_key)).transpose()?;
    let name =
        source.image.as_deref().map_or_else(|| redacted(source.url.as_deref().unwrap_or_default()), oci::redacted);
    if name.starts_with("file:") {
        return Ok(None);
    }
    remark(&format!("Copying {name}"));
    let mut copy = || {
        if let Some(reference) = &source.image {
            let mut image = Image::new(reference, client, &Docker)?;
            key.as_ref().map(|key| image.verify(key)).transpose()?;
            return repository.copy_image(&mut image);
        }
        let url = source.url.as_deref().unwrap_or_default();
        let title = source.file.clone().unwrap_or_else(|| last_segment(url).to_string_lossy().into_owned());
        let file = repository.fetch(client.download(url, 0)?, &Digest::parse(&source.content_digest())?)?;
        if let Some((key, url)) = key.as_ref().zip(source.signature.as_ref().and_then(|it| it.url.as_ref())) {
            key.verify_blob(&file.sha256, &client.download(url, 0)?.into_bytes(1 << 20)?)?;
            remark("Its signature is good. The copy is pinned by digest, and has none until you sign it.");
        }
        repository.put_file(&file, &title)
    };
    Ok(Some(copy().with_context(|| format!("cannot copy {name}"))?))
}

fn pinned(source: &Source, image: String) -> Source {
    let signature = source.signature.clone().filter(|_| source.image.is_some());
    Source { url: None, digest: None, file: None, image: Some(image), signature, ..source.clone() }
}

/// The logins that `docker login`, `oras login` and their kin have stored.
struct Docker;

impl Pulls for Docker {
    fn add_logins(&self, image: &Name, keyring: &mut Keyring) {
        let dir = env::var_os("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".docker")));
        let path = dir.unwrap_or_default().join("config.json");
        let config = fs::read(&path).unwrap_or_else(|_| b"{}".into());
        keyring.add_config(&path, &config);
        keyring.fault.get_or_insert(format!("{} has none for it; run `docker login`", path.display()));
        let config: Value = serde_json::from_slice(&config).unwrap_or_default();
        let helper = config["credHelpers"][&image.registry].as_str().or(config["credsStore"].as_str());
        if let Some(login) = helper.and_then(|helper| ask_helper(helper, &image.registry)) {
            keyring.add_all(&json!({&image.registry: login}));
        }
    }
}

fn ask_helper(helper: &str, registry: &str) -> Option<Value> {
    let mut command = Command::new(format!("docker-credential-{helper}"));
    let mut child = command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()?;
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    // If it has ended already, its output says so.
    let _ = child.stdin.take()?.write_all(server.as_bytes());
    let answer: Value = serde_json::from_slice(&child.wait_with_output().ok()?.stdout).ok()?;
    Some(match answer["Username"].as_str()? {
        "<token>" => json!({"identitytoken": answer["Secret"]}),
        user => json!({"username": user, "password": answer["Secret"]}),
    })
}
