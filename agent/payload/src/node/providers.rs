//! The kubelet's credential providers, by which nodes log in to ECR, Artifact Registry and ACR.

use std::path::{Path, PathBuf};

use sandbar_fetch::oci::{Keyring, Name, matches};
use sandbar_fetch::quoted;
use serde::Deserialize;
use serde_json::{Value, json};

use super::files::{self, Host, Program};

/// The kubelet's two `--image-credential-provider-*` flags.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Providers {
    /// A file, or a directory of them.
    pub config: PathBuf,
    pub bin_dir: PathBuf,
}

#[derive(Deserialize)]
struct Config {
    providers: Option<Vec<Provider>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Provider {
    name: String,
    match_images: Vec<String>,
    api_version: String,
    args: Option<Vec<String>>,
    env: Option<Vec<Variable>>,
    #[serde(default)]
    token_attributes: Value,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    value: Option<String>,
}

impl Providers {
    /// Nothing is cached: a node asks once for each image that it stages, and again only when a token has expired.
    pub(super) fn add_logins(&self, host: &dyn Host, image: &Name, keyring: &mut Keyring) {
        let is_config = |it: &PathBuf| it.extension().is_some_and(|end| end == "json" || end == "yaml" || end == "yml");
        let paths = match host.names(&self.config) {
            Some(names) => names.iter().map(|name| self.config.join(name)).filter(is_config).collect(),
            None => vec![self.config.clone()],
        };
        for path in paths {
            let Ok(Some(text)) = files::text(host, &path) else { continue };
            let Ok(Config { providers }) = serde_saphyr::from_str(&text) else {
                keyring.fault.get_or_insert(format!("the kubelet's {} is not valid; correct it", quoted(&path)));
                continue;
            };
            // One that needs a pod's token has nothing to say to the node itself.
            let serves = |provider: &Provider| {
                provider.token_attributes["requireServiceAccount"] != true
                    && provider.match_images.iter().any(|pattern| matches(pattern, image))
            };
            for provider in providers.into_iter().flatten().filter(serves) {
                let name = quoted(Path::new(&provider.name));
                match self.ask(host, provider, image) {
                    Ok(auth) => keyring.add_all(&auth),
                    Err(cause) => {
                        keyring.fault = Some(format!("the credential provider {name} {cause}; see the kubelet's log"));
                    }
                }
            }
        }
    }

    fn ask(&self, host: &dyn Host, provider: Provider, image: &Name) -> Result<Value, String> {
        if provider.name.contains('/') {
            return Err("has a path for a name".to_owned());
        }
        let request = json!({"apiVersion": provider.api_version, "kind": "CredentialProviderRequest", "image": image.to_string()});
        let program = Program {
            path: &self.bin_dir.join(&provider.name),
            arguments: &provider.args.unwrap_or_default(),
            environment: provider.env.into_iter().flatten().map(|it| (it.name, it.value.unwrap_or_default())).collect(),
            input: &format!("{request}\n"),
        };
        let output = host.run(&program).map_err(|error| format!("failed: {error}"))?;
        let response: Value = serde_json::from_str(&output).unwrap_or_default();
        let is_valid = response["kind"] == "CredentialProviderResponse"
            && response["apiVersion"] == *provider.api_version
            && ["Image", "Registry", "Global"].iter().any(|kind| response["cacheKeyType"] == *kind);
        if is_valid { Ok(response["auth"].clone()) } else { Err("gave no valid answer".to_owned()) }
    }
}
