//! containerd's mirrors. k3s and RKE2 turn their `registries.yaml` into these same settings.

use std::path::{Path, PathBuf};

use regex_lite::Regex;
use sandbar_fetch::oci::{Endpoint, Login, Name};
use sandbar_fetch::{Result, Tls};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, TableLike};

use super::files::{self, Host};

/// `registry` is that table of the configuration.
pub fn endpoints(host: &dyn Host, registry: &Value, image: &Name) -> Result<Vec<Endpoint>> {
    let mut endpoints = match registry["config_path"].as_str().filter(|paths| !paths.is_empty()) {
        Some(paths) => from_directories(host, paths, image)?,
        None => from_table(host, registry, image)?,
    };
    for endpoint in &mut endpoints {
        let name = endpoint.host().unwrap_or_default();
        endpoint.login = Login::parse(&registry["configs"][&name]["auth"]);
        endpoint.namespace = (name != image.api_host()).then(|| image.registry.clone());
    }
    Ok(endpoints)
}

fn from_directories(host: &dyn Host, paths: &str, image: &Name) -> Result<Vec<Endpoint>> {
    let with_underscores = image.registry.rsplit_once(':').map(|(name, port)| format!("{name}_{port}_"));
    let names: Vec<_> = with_underscores.into_iter().chain([image.registry.clone(), "_default".into()]).collect();
    let mut dirs = paths.split(':').flat_map(|root| names.iter().map(move |name| Path::new(root).join(name)));
    let Some(dir) = dirs.find(|dir| host.names(dir).is_some()) else { return Ok(vec![Endpoint::of(image)]) };
    // containerd passes over a file that it cannot parse, too.
    let Some(document) = files::text(host, &dir.join("hosts.toml"))?.and_then(|it| it.parse::<DocumentMut>().ok())
    else {
        return Ok(vec![Endpoint { tls: files::certificates_in(host, &dir)?, ..Endpoint::of(image) }]);
    };
    let mirrors = table(document.as_table(), "host").filter_map(|(url, item)| Some((url, item.as_table_like()?)));
    let server = (document.get("server").and_then(Item::as_str).unwrap_or_default(), document.as_table() as _);
    let can_pull = |settings: &dyn TableLike| {
        let capabilities = texts(settings.get("capabilities"));
        capabilities.is_empty() || capabilities.iter().any(|it| it.eq_ignore_ascii_case("pull"))
    };
    let usable = mirrors.chain([server]).filter(|(_, settings)| can_pull(*settings));
    usable.map(|(url, settings)| from_hosts_file(host, &dir, url, settings, image)).collect()
}

fn from_hosts_file(host: &dyn Host, dir: &Path, url: &str, settings: &dyn TableLike, image: &Name) -> Result<Endpoint> {
    let is_set = |key| settings.get(key).and_then(Item::as_bool) == Some(true);
    let read = |paths: Vec<&str>| -> Result<Vec<_>> {
        paths.iter().filter(|path| !path.is_empty()).map(|path| files::certificate(host, dir.join(path))).collect()
    };
    // A client is one file, or a list of files or of pairs. The first is used.
    let client = settings.get("client");
    let first_client = client.and_then(|it| it.get(0)).or(client);
    let tls = Tls {
        authorities: read(texts(settings.get("ca")))?,
        identity: read(texts(first_client))?,
        skip_verify: is_set("skip_verify"),
    };
    let headers = table(settings, "header")
        .flat_map(|(name, values)| texts(Some(values)).into_iter().map(|value| (name.to_owned(), value.to_owned())));
    // Only the containerd of k3s and RKE2 knows this table.
    let rewritten = table(settings, "rewrite").find_map(|(pattern, replacement)| {
        let pattern = Regex::new(pattern).ok().filter(|pattern| pattern.is_match(&image.repository))?;
        Some(pattern.replace_all(&image.repository, replacement.as_str()?).into_owned())
    });
    let mut endpoint = Endpoint { tls, headers: headers.collect(), ..at(url, is_set("override_path"), image) };
    endpoint.repository = rewritten.unwrap_or(endpoint.repository);
    Ok(endpoint)
}

/// The older settings, which hold only without `config_path`.
fn from_table(host: &dyn Host, registry: &Value, image: &Name) -> Result<Vec<Endpoint>> {
    let mirrors = [&*image.registry, "*"].into_iter().find_map(|name| registry["mirrors"][name]["endpoint"].as_array());
    let urls = mirrors.into_iter().flatten().filter_map(Value::as_str);
    let has_path = |url: &str| url.rsplit("://").next().is_some_and(|rest| rest.trim_end_matches('/').contains('/'));
    let mut endpoints: Vec<_> = urls.map(|url| at(url, has_path(url), image)).collect();
    if endpoints.iter().all(|endpoint| endpoint.host().as_deref() != Some(image.api_host())) {
        endpoints.push(Endpoint::of(image));
    }
    for endpoint in &mut endpoints {
        let tls = &registry["configs"][endpoint.host().unwrap_or_default()]["tls"];
        let read = |keys: &[&str]| -> Result<Vec<_>> {
            let paths = keys.iter().filter_map(|key| tls[key].as_str()).filter(|path| !path.is_empty());
            paths.map(|path| files::certificate(host, PathBuf::from(path))).collect()
        };
        let skip_verify = tls["insecure_skip_verify"] == true;
        endpoint.tls =
            Tls { authorities: read(&["ca_file"])?, identity: read(&["cert_file", "key_file"])?, skip_verify };
    }
    Ok(endpoints)
}

/// An empty `url` means the registry itself.
fn at(url: &str, is_api_root: bool, image: &Name) -> Endpoint {
    let url = url.trim_end_matches('/');
    if url.is_empty() {
        return Endpoint::of(image);
    }
    let scheme = if url.contains("://") { "" } else { "https://" };
    let root = if is_api_root || url.ends_with("/v2") { "" } else { "/v2" };
    Endpoint { url: format!("{scheme}{url}{root}"), repository: image.repository.clone(), ..Endpoint::default() }
}

fn table<'a>(parent: &'a dyn TableLike, key: &str) -> impl Iterator<Item = (&'a str, &'a Item)> + use<'a> {
    parent.get(key).and_then(Item::as_table_like).into_iter().flat_map(TableLike::iter)
}

/// One string, or a list of them.
fn texts(item: Option<&Item>) -> Vec<&str> {
    let listed = item.and_then(Item::as_array).into_iter().flatten().filter_map(|value| value.as_str());
    item.and_then(Item::as_str).into_iter().chain(listed).collect()
}
