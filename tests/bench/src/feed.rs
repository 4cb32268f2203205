//! Times an object's changes by watch, which polling would blur.

use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use futures::StreamExt;
use kube::Resource;
use sandbar_service::watch::{Change, Scope, watch};
use sandbar_tests::{Cluster, Object, Value};
use tokio::task::AbortHandle;

/// A saturated API server can keep a watch behind for as long as a rollout lasts.
const PATIENCE: Duration = Duration::from_mins(25);

pub struct Feed {
    changes: Receiver<(Instant, Value)>,
    task: AbortHandle,
    /// Each state that a wait has looked at, and when it came.
    pub seen: Vec<(Instant, Value)>,
}

impl Feed {
    pub fn of<K: Resource<DynamicType = ()> + 'static>(cluster: &Cluster, name: &str) -> Self {
        let (sender, changes) = channel();
        let mut watch = watch::<K, Value>(cluster.client(), &Scope::named(name));
        let forward = async move {
            while let Some(change) = watch.next().await {
                if let Change::Applied(object) = change {
                    let _ = sender.send((Instant::now(), object.content.unwrap_or_default()));
                }
            }
        };
        let task = cluster.block_on(async { tokio::spawn(forward).abort_handle() });
        Self { changes, task, seen: Vec::new() }
    }

    pub fn last(&self) -> &Value {
        self.seen.last().map_or(&Value::Null, |(_, object)| object)
    }

    /// How long after `since` the object first passed the check.
    pub fn time(&mut self, since: Instant, what: &str, check: impl Fn(&Value) -> bool) -> Result<Duration> {
        self.time_while(since, what, check, || Ok(()))
    }

    /// `is_possible` is asked whenever the object has been still for a while, and its error ends the wait.
    pub fn time_while(
        &mut self,
        since: Instant,
        what: &str,
        check: impl Fn(&Value) -> bool,
        mut is_possible: impl FnMut() -> Result<()>,
    ) -> Result<Duration> {
        while since.elapsed() < PATIENCE {
            let Ok((at, object)) = self.changes.recv_timeout(Duration::from_secs(10)) else {
                is_possible()?;
                continue;
            };
            self.seen.push((at, object));
            if at >= since && check(self.last()) {
                return Ok(at - since);
            }
        }
        bail!("waited {PATIENCE:?} for {what}; last seen: {}", self.last().summary())
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.task.abort();
    }
}
