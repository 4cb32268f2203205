//! Lets one process at a time change the host.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{Flock, FlockArg, OFlag};

use super::Root;
use crate::model::layout::LOCK_FILE;

/// The kernel frees the lock when its holder dies. A holder that ends in peace also removes the file.
pub struct HostLock {
    path: PathBuf,
    _held: Flock<File>,
}

impl HostLock {
    /// `None` while another process holds it.
    pub fn try_take(root: &Root) -> io::Result<Option<Self>> {
        let path = root.locate_entry(Path::new(LOCK_FILE))?;
        let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
        loop {
            // Whoever can open the file can hold the lock.
            let file = File::options().create(true).append(true).mode(0o600).custom_flags(flags.bits()).open(&path)?;
            root.check_trusted(Path::new(LOCK_FILE))?;
            match Flock::lock(file, FlockArg::LockExclusiveNonblock) {
                // The last holder removed this file after we opened it.
                Ok(held) if held.metadata()?.nlink() == 0 => {}
                Ok(held) => return Ok(Some(Self { path, _held: held })),
                Err((_, Errno::EWOULDBLOCK)) => return Ok(None),
                Err((_, errno)) => return Err(errno.into()),
            }
        }
    }
}

impl Drop for HostLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_holder_at_a_time_and_nothing_left() {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("run")).unwrap();
        let root = Root::new(dir.path());
        let first = HostLock::try_take(&root).unwrap().unwrap();
        assert!(HostLock::try_take(&root).unwrap().is_none());
        drop(first);
        assert!(!root.exists(Path::new(LOCK_FILE)));
        assert!(HostLock::try_take(&root).unwrap().is_some());
    }
}
