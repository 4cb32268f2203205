//! Follows the Node's annotation that asks for debug logs until some time.

use jiff::Timestamp;
use sandbar_api::keys::DEBUG_ANNOTATION;
use sandbar_service::Logs;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::waker::Waker;
use crate::host::Root;
use crate::install::debug;
use crate::model::NodeView;

pub(super) struct Debugging {
    root: Root,
    logs: Logs,
    waker: Waker,
    runtime: Handle,
    /// With what wakes the agent then.
    until: Option<(Timestamp, JoinHandle<()>)>,
}

impl Debugging {
    pub fn new(root: Root, logs: Logs, waker: Waker) -> Self {
        Self { root, logs, waker, runtime: Handle::current(), until: None }
    }

    /// A host on which nothing is installed stays untouched.
    pub fn follow(&mut self, node: &NodeView, is_installed: bool) {
        let now = Timestamp::now();
        let until = node.annotations.get(DEBUG_ANNOTATION).and_then(|it| it.parse().ok()).filter(|until| now < *until);
        let is_news = until != self.until.as_ref().map(|(until, _)| *until);
        if let Err(error) = debug::set(&self.root, until.filter(|_| is_installed))
            && is_news
        {
            tracing::warn!(cause = error.message, "cannot switch the sandbox runtimes' debug logs");
        }
        if is_news {
            self.logs.set_debug(until.is_some());
            let timer = |until: Timestamp| {
                let (wake, left) = (self.waker.callback(), until.duration_since(now).unsigned_abs());
                let timer = self.runtime.spawn(async move {
                    tokio::time::sleep(left).await;
                    wake();
                });
                (until, timer)
            };
            let new = until.map(timer);
            std::mem::replace(&mut self.until, new).inspect(|(_, old)| old.abort());
        }
    }
}
