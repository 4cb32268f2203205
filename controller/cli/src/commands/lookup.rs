//! From what the user named to the cluster and its objects.

use anyhow::{Result, bail};
use k8s_openapi::api::core::v1::Node;
use sandbar_api::SandboxPool;
use serde_json::Value;

use crate::cluster::{Cluster, Kind};
use crate::parse::args::Noun;
use crate::parse::{Connection, names};

pub async fn connect(flags: &Connection) -> Result<Cluster> {
    Cluster::new(flags.config().await?, flags.namespace.clone(), flags.request_timeout)
}

/// An object as it is stored. A missing one is an error that suggests other names.
pub async fn get<K: Kind>(cluster: &Cluster, what: &str, name: &str) -> Result<Value> {
    match cluster.find_json::<K>(name).await? {
        Some(object) => Ok(object),
        None => Err(names::unknown(what, name, &cluster.names::<K>().await?)),
    }
}

/// Whether a name is a pool's or a node's.
pub async fn resolve(cluster: &Cluster, noun: Option<Noun>, name: &str) -> Result<Noun> {
    match noun {
        Some(Noun::Pool) => get::<SandboxPool>(cluster, "pool", name).await.map(|_| Noun::Pool),
        Some(Noun::Node) => get::<Node>(cluster, "node", name).await.map(|_| Noun::Node),
        None => match (cluster.find_json::<SandboxPool>(name).await?, cluster.find_json::<Node>(name).await?) {
            (Some(_), None) => Ok(Noun::Pool),
            (None, Some(_)) => Ok(Noun::Node),
            (Some(_), Some(_)) => {
                bail!("both a pool and a node are named \"{name}\"; write pool/{name} or node/{name}")
            }
            (None, None) => {
                let known = [cluster.names::<SandboxPool>().await?, cluster.names::<Node>().await?].concat();
                Err(names::unknown("pool or node", name, &known))
            }
        },
    }
}
