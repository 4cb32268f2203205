//! The file by which a node asks kured, or a person, for a reboot.

use std::path::Path;

use crate::host::Root;
use crate::model::{Requester, Result};

pub const FILE: &str = "/run/reboot-required";
/// Tells our request from someone else's, which must stay.
const CONTENT: &str = "sandbar has staged a deployment\n";

pub fn requester(root: &Root) -> Option<Requester> {
    match root.read(Path::new(FILE)) {
        Ok(None) => None,
        Ok(Some(content)) if content == CONTENT.as_bytes() => Some(Requester::Us),
        _ => Some(Requester::Other),
    }
}

pub fn leave(root: &Root) -> Result<()> {
    if root.exists(Path::new(FILE)) { Ok(()) } else { root.write(Path::new(FILE), CONTENT.as_bytes(), 0o644) }
}
