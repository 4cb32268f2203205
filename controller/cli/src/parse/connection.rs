//! kubectl's flags for reaching a cluster.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail};
use kube::Config;
use kube::config::{self, AuthInfo, KubeConfigOptions, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext};
use sandbar_api::text::some_of;

use super::args::{duration, name};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// For `pods` and `why pod/NAME`, the pods' namespace. Otherwise sandbar's [default: where its DaemonSet is]
    #[arg(short, long, global = true, value_name = "NAME", value_parser = name)]
    pub namespace: Option<String>,
    /// How long one request may take; 0 for no limit
    #[arg(long, global = true, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    pub request_timeout: Duration,
    /// The kubeconfig cluster to use
    #[arg(long, global = true, hide_short_help = true, value_name = "NAME")]
    cluster: Option<String>,
    /// The kubeconfig user to use
    #[arg(long, global = true, hide_short_help = true, value_name = "NAME")]
    user: Option<String>,
    /// The API server's address
    #[arg(short, long, global = true, hide_short_help = true, value_name = "URL")]
    server: Option<String>,
    /// A bearer token, in place of the kubeconfig's credentials
    #[arg(long, global = true, hide_short_help = true)]
    token: Option<String>,
    /// A user to impersonate
    #[arg(long = "as", global = true, hide_short_help = true, value_name = "USER")]
    as_user: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(long, global = true, hide_short_help = true, value_name = "GROUP")]
    as_group: Vec<String>,
    /// A UID to impersonate
    #[arg(long, global = true, hide_short_help = true, value_name = "UID")]
    as_uid: Option<String>,
    /// The certificate of the API server's authority
    #[arg(long, global = true, hide_short_help = true, value_name = "FILE")]
    certificate_authority: Option<String>,
    /// A client certificate
    #[arg(long, global = true, hide_short_help = true, value_name = "FILE")]
    client_certificate: Option<String>,
    /// The client certificate's key
    #[arg(long, global = true, hide_short_help = true, value_name = "FILE")]
    client_key: Option<String>,
    /// The name to expect in the API server's certificate
    #[arg(long, global = true, hide_short_help = true, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// Do not check the API server's certificate
    #[arg(long, global = true, hide_short_help = true, value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    insecure_skip_tls_verify: Option<bool>,
}

impl Connection {
    pub async fn config(&self) -> Result<Config> {
        match self.read_kubeconfig()? {
            None if self.server.is_none() => {
                let mut config = Config::incluster()
                    .map_err(|_| anyhow!("there is no kubeconfig; set KUBECONFIG, or give --kubeconfig or --server"))?;
                self.override_user(&mut config.auth_info);
                Ok(config)
            }
            file => {
                let chosen = self.choose(&file.unwrap_or_default())?;
                let loaded = Config::from_custom_kubeconfig(chosen, &KubeConfigOptions::default()).await;
                loaded.context("cannot use the kubeconfig")
            }
        }
    }

    /// Like kubectl, this passes over files in `KUBECONFIG` that do not exist.
    fn read_kubeconfig(&self) -> Result<Option<Kubeconfig>> {
        let mut paths: Vec<PathBuf> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => env::split_paths(&list).collect(),
            None => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
        };
        paths.retain(|path| path.exists());
        let mut merged: Option<Kubeconfig> = None;
        for path in self.kubeconfig.clone().map_or(paths, |path| vec![path]) {
            // A parser's message would quote the lines around the mistake, and they hold credentials.
            let next = Kubeconfig::read_from(&path).map_err(|error| match error {
                config::KubeconfigError::ReadConfig(cause, _) => anyhow!("cannot read {}: {cause}", path.display()),
                _ => anyhow!("{} is no valid kubeconfig; `kubectl config view` says why", path.display()),
            })?;
            merged = Some(merged.unwrap_or_default().merge(next)?);
        }
        Ok(merged)
    }

    /// A kubeconfig with just the chosen cluster and user, and the flags laid over them.
    fn choose(&self, file: &Kubeconfig) -> Result<Kubeconfig> {
        let context = self.context.as_ref().or(file.current_context.as_ref()).filter(|name| !name.is_empty());
        let context = entry("context", context, file.contexts.iter().map(|it| (&it.name, &it.context)))?;
        let cluster = self.cluster.as_ref().or(Some(&context.cluster).filter(|name| !name.is_empty()));
        let mut cluster = entry("cluster", cluster, file.clusters.iter().map(|it| (&it.name, &it.cluster)))?;
        let users = || file.auth_infos.iter().map(|it| (&it.name, &it.auth_info));
        let mut user = match &self.user {
            Some(name) => entry("user", Some(name), users())?,
            None => entry("user", context.user.as_ref(), users()).unwrap_or_default(),
        };
        self.override_cluster(&mut cluster);
        self.override_user(&mut user);
        if cluster.server.is_none() {
            bail!("the kubeconfig names no current cluster; give --context, or run `kubectl config use-context`");
        }

        let name = || "chosen".to_owned();
        let context = config::Context { cluster: name(), user: Some(name()), ..Default::default() };
        Ok(Kubeconfig {
            clusters: vec![NamedCluster { name: name(), cluster: Some(cluster), ..Default::default() }],
            auth_infos: vec![NamedAuthInfo { name: name(), auth_info: Some(user), ..Default::default() }],
            contexts: vec![NamedContext { name: name(), context: Some(context), ..Default::default() }],
            current_context: Some(name()),
            ..Default::default()
        })
    }

    fn override_cluster(&self, cluster: &mut config::Cluster) {
        if let Some(server) = &self.server {
            cluster.server = Some(if server.contains("://") { server.clone() } else { format!("https://{server}") });
        }
        if let Some(file) = &self.certificate_authority {
            (cluster.certificate_authority, cluster.certificate_authority_data) = (Some(file.clone()), None);
            cluster.insecure_skip_tls_verify = None;
        }
        cluster.insecure_skip_tls_verify = self.insecure_skip_tls_verify.or(cluster.insecure_skip_tls_verify);
        cluster.tls_server_name = self.tls_server_name.clone().or(cluster.tls_server_name.take());
    }

    fn override_user(&self, user: &mut AuthInfo) {
        if let Some(token) = &self.token {
            // The API server prefers a client certificate, so with one the token would be ignored.
            *user = AuthInfo { token: Some(token.clone().into()), ..Default::default() };
        }
        if let Some(file) = &self.client_certificate {
            (user.client_certificate, user.client_certificate_data) = (Some(file.clone()), None);
        }
        if let Some(file) = &self.client_key {
            (user.client_key, user.client_key_data) = (Some(file.clone()), None);
        }
        user.impersonate = self.as_user.clone().or(user.impersonate.take());
        user.impersonate_uid = self.as_uid.clone().or(user.impersonate_uid.take());
        if !self.as_group.is_empty() {
            user.impersonate_groups = Some(self.as_group.clone());
        }
    }
}

/// The entry of that name, or an empty one for no name.
fn entry<'a, T: Clone + Default + 'a>(
    what: &str,
    name: Option<&String>,
    entries: impl Iterator<Item = (&'a String, &'a Option<T>)>,
) -> Result<T> {
    let Some(name) = name else { return Ok(T::default()) };
    let mut others = Vec::new();
    for (other, content) in entries {
        if other == name {
            return Ok(content.clone().unwrap_or_default());
        }
        others.push(other);
    }
    let others = if others.is_empty() { "none".to_owned() } else { some_of(&others, 10) };
    bail!("the kubeconfig has no {what} \"{name}\"; it has {others}")
}
