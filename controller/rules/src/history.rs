//! What a pool's nodes have shown about its versions.

use std::sync::Arc;

use sandbar_api::{SandboxPoolStatus, Target};

#[derive(Debug, Default)]
pub struct History {
    pub last_verified: Option<Arc<Target>>,
    /// The last version that a node failed. It is remembered, or new nodes that fell back would try it again.
    pub(crate) failed: Option<String>,
}

impl History {
    pub fn new(status: Option<&SandboxPoolStatus>) -> Self {
        Self { last_verified: status.and_then(|status| status.last_verified.clone()).map(Arc::new), failed: None }
    }

    /// Returns whether it is news.
    pub(crate) fn learn(&mut self, target: &Arc<Target>, is_verified: bool, has_failed: bool) -> bool {
        let verified = Some(target).filter(|target| target.is_enabled());
        if (is_verified || verified.is_none()) && self.last_verified.as_ref() != verified {
            self.last_verified = verified.cloned();
        } else if has_failed && self.failed.as_ref() != Some(&target.config_version) {
            self.failed = Some(target.config_version.clone());
        } else {
            return false;
        }
        true
    }
}
