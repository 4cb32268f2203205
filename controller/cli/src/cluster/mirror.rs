//! A fleet that watches keep current, so that following a large cluster costs it no repeated lists.

use std::collections::BTreeMap;
use std::future::ready;
use std::mem::take;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use sandbar_api::keys::AGENT_SELECTOR;
use sandbar_service::watch::{Change, Object, Scope, watch};
use tokio::time::{Instant, timeout_at};

use super::client::{Cluster, Kind};
use super::fleet::{Fleet, Named};

pub struct Mirror {
    pub fleet: Fleet,
    /// Why a kind's watch is down.
    troubles: BTreeMap<String, String>,
    updates: BoxStream<'static, Update>,
}

/// Something that a watch has learnt.
type Update = Box<dyn FnOnce(&mut Mirror) + Send>;

impl Mirror {
    pub fn start(cluster: &Cluster, fleet: Fleet) -> Self {
        let mut watches = vec![
            follow(cluster, "", |fleet| &mut fleet.pools),
            follow(cluster, "", |fleet| &mut fleet.extensions),
            follow(cluster, "", |fleet| &mut fleet.nodes),
            follow(cluster, "", |fleet| &mut fleet.reports),
        ];
        watches.extend(fleet.classes.as_ref().map(|_| follow(cluster, "", |it| it.classes.get_or_insert_default())));
        watches.extend(
            fleet.agents.as_ref().map(|_| follow(cluster, AGENT_SELECTOR, |it| it.agents.get_or_insert_default())),
        );
        Self { fleet, troubles: BTreeMap::new(), updates: stream::select_all(watches).boxed() }
    }

    /// Takes in what happens for so long.
    pub async fn follow_for(&mut self, duration: Duration) {
        let end = Instant::now() + duration;
        while let Ok(Some(update)) = timeout_at(end, self.updates.next()).await {
            update(self);
        }
    }

    pub fn trouble(&self) -> Option<&String> {
        self.troubles.values().next()
    }
}

/// A list replaces what is known only once it is complete.
fn follow<K: Kind>(
    cluster: &Cluster,
    labels: &str,
    place: fn(&mut Fleet) -> &mut Named<K>,
) -> BoxStream<'static, Update> {
    let mut listing: Option<Named<K>> = None;
    let update = move |change| -> Option<Update> {
        let kind = K::plural(&()).into_owned();
        Some(match (change, &mut listing) {
            (Change::Listing, _) => return listing.replace(Named::new()).and(None),
            (Change::Applied(Object { name, content }), Some(all)) => return all.insert(name, content.ok()?).and(None),
            (Change::Applied(Object { name, content: Ok(object) }), None) => {
                Box::new(move |mirror| drop(place(&mut mirror.fleet).insert(name, object)))
            }
            (Change::Applied(Object { name, .. }) | Change::Deleted(Object { name, .. }), _) => {
                Box::new(move |mirror| drop(place(&mut mirror.fleet).remove(&name)))
            }
            (Change::Listed, _) => {
                let all = take(&mut listing)?;
                Box::new(move |mirror| {
                    *place(&mut mirror.fleet) = all;
                    mirror.troubles.remove(&kind);
                })
            }
            (Change::Lost(why), _) => {
                let cause = format!("cannot watch {kind}: {why}");
                Box::new(move |mirror| drop(mirror.troubles.insert(kind, cause)))
            }
        })
    };
    let scope = Scope { labels: Some(labels.to_owned()), ..Scope::default() };
    watch::<K, K>(cluster.client(), &scope).map(update).filter_map(ready).boxed()
}
