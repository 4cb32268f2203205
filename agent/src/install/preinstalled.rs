//! Files that the node's image has already.

use sandbar_api::Install;

use super::Method;

pub struct Preinstalled;

impl Method for Preinstalled {
    fn is_for(&self, install: &Install) -> bool {
        install.preinstalled.is_some()
    }
}
