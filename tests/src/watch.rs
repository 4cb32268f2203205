//! Recording every state that objects pass through, for rules that must hold at each moment.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Instant;

use futures::StreamExt;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{Config, Event, watcher};
use tokio::task::JoinHandle;

use crate::api::to_json;
use crate::network::RUNTIME;
use crate::wait::patience;
use crate::{Cluster, Object, Value, wait_until};

#[derive(Clone, Debug)]
pub struct Change {
    pub at: Instant,
    pub deleted: bool,
    pub object: Value,
}

/// A watch runs a little behind a read: before judging it, [`Recording::wait_for`] the last state you expect.
pub struct Recording {
    changes: Arc<Mutex<Vec<Change>>>,
    task: JoinHandle<()>,
}

impl Cluster {
    /// Records a kind in all namespaces, beginning with the objects as they are now.
    pub fn record(&self, kind: &str) -> Recording {
        let changes = Arc::new(Mutex::new(Vec::new()));
        let (listed, is_listed) = mpsc::channel();
        let (api, recorded) = (self.api(kind, None), Arc::clone(&changes));
        let task = RUNTIME.spawn(async move {
            let mut events = watcher(api, Config::default()).default_backoff().boxed();
            while let Some(event) = events.next().await {
                let (deleted, object) = match event {
                    Ok(Event::Apply(object) | Event::InitApply(object)) => (false, object),
                    Ok(Event::Delete(object)) => (true, object),
                    Ok(Event::InitDone) => {
                        let _ = listed.send(()); // Only the first list is waited for.
                        continue;
                    }
                    Ok(Event::Init) | Err(_) => continue,
                };
                let change = Change { at: Instant::now(), deleted, object: to_json(&object) };
                recorded.lock().unwrap_or_else(PoisonError::into_inner).push(change);
            }
        });
        is_listed.recv_timeout(patience()).expect("a watch to start");
        Recording { changes, task }
    }
}

impl Recording {
    pub fn changes(&self) -> Vec<Change> {
        self.changes.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Each state of one object, oldest first.
    pub fn states(&self, name: &str) -> Vec<Value> {
        self.changes().into_iter().map(|change| change.object).filter(|object| object.full_name() == name).collect()
    }

    /// The values that a text field of one object went through, without repeats or gaps.
    pub fn history(&self, name: &str, pointer: &str) -> Vec<String> {
        let mut values: Vec<_> = self.states(name).iter().map(|state| state.text(pointer).to_owned()).collect();
        values.retain(|value| !value.is_empty());
        values.dedup();
        values
    }

    /// All objects by name, as they stood after each change.
    pub fn moments(&self) -> Vec<BTreeMap<String, Value>> {
        let mut objects = BTreeMap::new();
        let after = |change: Change| {
            if change.deleted {
                objects.remove(&change.object.full_name());
            } else {
                objects.insert(change.object.full_name(), change.object);
            }
            objects.clone()
        };
        self.changes().into_iter().map(after).collect()
    }

    /// Waits until the newest recorded state of an object passes the check.
    #[track_caller]
    pub fn wait_for(&self, name: &str, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        wait_until(&format!("the recording of {name}: {what}"), || {
            let newest = self.states(name).pop().unwrap_or_default();
            if check(&newest) { Ok(newest) } else { Err(newest.summary()) }
        })
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.task.abort();
    }
}
