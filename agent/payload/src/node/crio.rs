//! CRI-O's mirrors, as containers-registries.conf(5) has them. OpenShift writes its mirror sets there.

use std::path::Path;

use sandbar_fetch::Result;
use sandbar_fetch::oci::{Endpoint, Name};
use toml_edit::{DocumentMut, Item};

use super::files::{self, Host};

const MAIN: &str = "/etc/containers/registries.conf";
const DROP_INS: &str = "/etc/containers/registries.conf.d";
const CERTIFICATES: [&str; 2] = ["/etc/containers/certs.d", "/etc/docker/certs.d"];

/// A registry, or a mirror of one.
#[derive(Clone, Copy)]
struct Registry<'a>(&'a Item);

impl<'a> Registry<'a> {
    fn all(parent: &'a Item, key: &str) -> impl Iterator<Item = Self> + use<'a> {
        let list = parent.get(key);
        (0..).map_while(move |index: usize| list?.get(index).map(Self))
    }

    fn text(self, key: &str) -> &'a str {
        self.0.get(key).and_then(Item::as_str).unwrap_or_default().trim_end_matches('/')
    }

    fn is(self, key: &str) -> bool {
        self.0.get(key).and_then(Item::as_bool) == Some(true)
    }

    fn prefix(self) -> &'a str {
        self.text(if self.text("prefix").is_empty() { "location" } else { "prefix" })
    }

    /// What is left of `image` after the prefix, if that matches.
    fn rest(self, image: &str) -> Option<&str> {
        let Some(domain) = self.prefix().strip_prefix('*') else {
            return image.strip_prefix(self.prefix()).filter(|rest| rest.is_empty() || rest.starts_with('/'));
        };
        let (host, rest) = image.split_at(image.find([':', '/'])?);
        host.ends_with(domain).then_some(rest)
    }
}

pub fn endpoints(host: &dyn Host, image: &Name) -> Result<Vec<Endpoint>> {
    let drop_ins = host.names(DROP_INS.as_ref()).unwrap_or_default().into_iter().map(|it| Path::new(DROP_INS).join(it));
    let mut documents = Vec::new();
    for path in [MAIN.into()].into_iter().chain(drop_ins.filter(|it| it.extension().is_some_and(|end| end == "conf"))) {
        let text = files::text(host, &path)?.unwrap_or_default();
        documents.push(text.parse::<DocumentMut>().map_err(|_| files::unusable(&path, "is not valid TOML"))?);
    }
    let registries = documents.iter().flat_map(|document| Registry::all(document.as_item(), "registry"));
    let name = image.to_string();
    // Of equal prefixes this gives the last, which is the one that holds.
    let matching = registries.filter_map(|registry| Some((registry, registry.rest(&name)?)));
    let Some((registry, rest)) = matching.max_by_key(|(registry, _)| registry.prefix().len()) else {
        return Ok(vec![endpoint(host, image, false)?]);
    };
    let mirrors = Registry::all(registry.0, "mirror").filter(|mirror| mirror.text("pull-from-mirror") != "tag-only");
    let at = |place: Registry| match place.text("location") {
        "" => endpoint(host, image, place.is("insecure")),
        location => {
            let invalid = |_| files::unusable(MAIN.as_ref(), "or a drop-in has a location that is no image's name");
            endpoint(host, &Name::parse(&format!("{location}{rest}")).map_err(invalid)?, place.is("insecure"))
        }
    };
    mirrors.chain((!registry.is("blocked")).then_some(registry)).map(at).collect()
}

fn endpoint(host: &dyn Host, image: &Name, insecure: bool) -> Result<Endpoint> {
    let mut endpoint = Endpoint::of(image);
    let dirs = CERTIFICATES.map(|root| Path::new(root).join(&image.registry));
    if let Some(dir) = dirs.iter().find(|dir| host.names(dir).is_some()) {
        endpoint.tls = files::certificates_in(host, dir)?;
    }
    endpoint.tls.skip_verify = insecure;
    endpoint.may_be_plain |= insecure;
    Ok(endpoint)
}
