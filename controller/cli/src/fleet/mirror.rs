//! A fleet that watches keep current, so that following a large cluster costs it no repeated lists.

use std::collections::BTreeMap;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use kube::Api;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use sandbar_api::keys::AGENT_SELECTOR;

use super::{Fleet, Named, key, named};
use crate::cluster::{Cluster, Kind};

pub struct Mirror {
    pub fleet: Fleet,
    /// Why a kind's watch is down.
    troubles: BTreeMap<String, String>,
}

/// Something that a watch has learnt.
pub type News = Box<dyn FnOnce(&mut Mirror) + Send>;

impl Mirror {
    pub fn start(cluster: &Cluster, fleet: Fleet) -> (Self, BoxStream<'static, News>) {
        let mut watches = vec![
            follow(cluster, "", |fleet| &mut fleet.pools),
            follow(cluster, "", |fleet| &mut fleet.extensions),
            follow(cluster, "", |fleet| &mut fleet.nodes),
            follow(cluster, "", |fleet| &mut fleet.reports),
        ];
        if fleet.agents.is_some() {
            watches.push(follow(cluster, AGENT_SELECTOR, |fleet| fleet.agents.get_or_insert_default()));
        }
        (Self { fleet, troubles: BTreeMap::new() }, stream::select_all(watches).boxed())
    }

    pub fn trouble(&self) -> Option<&String> {
        self.troubles.values().next()
    }
}

/// After an error the watch starts over, since only a finished list proves that it works again.
fn follow<K: Kind>(
    cluster: &Cluster,
    labels: &str,
    place: fn(&mut Fleet) -> &mut Named<K>,
) -> BoxStream<'static, News> {
    let (api, config) = (Api::<K>::all(cluster.client()), watcher::Config::default().labels(labels));
    let start = move || watcher(api.clone(), config.clone()).boxed();
    let events = stream::unfold((start(), start), |(mut events, start)| async move {
        let event = events.next().await?;
        let events = if event.is_ok() { events } else { start() };
        Some((event, (events, start)))
    });
    let mut listed = Vec::new();
    let news = move |event| -> Option<News> {
        let kind = K::plural(&()).into_owned();
        Some(match event {
            Ok(Event::Init) => return None,
            Ok(Event::InitApply(object)) => {
                listed.push(object);
                return None;
            }
            Ok(Event::InitDone) => {
                let all = named(listed.drain(..));
                Box::new(move |mirror| {
                    *place(&mut mirror.fleet) = all;
                    mirror.troubles.remove(&kind);
                })
            }
            Ok(Event::Apply(object)) => Box::new(move |it| drop(place(&mut it.fleet).insert(key(&object), object))),
            Ok(Event::Delete(object)) => Box::new(move |it| drop(place(&mut it.fleet).remove(&key(&object)))),
            Err(error) => {
                listed.clear();
                let cause = format!("cannot watch {kind}: {error}");
                Box::new(move |mirror| drop(mirror.troubles.insert(kind, cause)))
            }
        })
    };
    // `Init` comes before any request, and would reset the backoff.
    let events = events.filter(|event| std::future::ready(!matches!(event, Ok(Event::Init))));
    events.default_backoff().map(news).filter_map(std::future::ready).boxed()
}
