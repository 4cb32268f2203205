//! Whether a file or a socket is in root's hands alone. What another user controls could make that user root.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::{getegid, geteuid};
use tokio::net::UnixStream;

/// MicroK8s gives these groups its configuration, and with it the node.
const ADMIN_GROUPS: [&str; 2] = ["microk8s", "snap_microk8s"];
const GROUP_WRITES: u32 = 0o020;
const OTHERS_WRITE: u32 = 0o002;
const STICKY: u32 = 0o1000;

/// The agent is root on a node. Elsewhere, its own user can gain nothing from it.
fn is_root(uid: u32) -> bool {
    uid == 0 || uid == geteuid().as_raw()
}

/// Checks the entries on the way to a path, one after the other.
pub(super) struct Walk<'a> {
    mount: &'a Path,
    /// Why the last entry will do only as the way to another: anyone can add to it, though not replace what is root's.
    sticky: Option<io::Error>,
}

impl<'a> Walk<'a> {
    pub fn new(mount: &'a Path) -> Self {
        Self { mount, sticky: None }
    }

    /// `real` is where this process finds the host's `path`. Says whether it may be a link.
    pub fn visit(&mut self, path: &Path, real: &Path) -> io::Result<bool> {
        let Ok(entry) = fs::symlink_metadata(real) else { return self.end().map(|()| true) };
        let path = path.display();
        self.sticky = None;
        if !is_root(entry.uid()) {
            return Err(refusal(format!("{path} belongs to uid {}; run `chown -h root {path}`", entry.uid())));
        }
        if !entry.is_symlink() && self.others_can_write(&entry, real) {
            self.sticky = Some(refusal(format!("users other than root can write to {path}; run `chmod go-w {path}`")));
            if !entry.is_dir() || entry.mode() & STICKY == 0 {
                self.end()?;
            }
        }
        Ok(entry.is_symlink())
    }

    pub fn end(&mut self) -> io::Result<()> {
        self.sticky.take().map_or(Ok(()), Err)
    }

    fn others_can_write(&self, entry: &Metadata, real: &Path) -> bool {
        // With an access control list, the group's bits are the most that anyone on the list may do.
        let has_list = || rustix::fs::lgetxattr(real, "system.posix_acl_access", &mut [0_u8; 0]).is_ok();
        entry.mode() & OTHERS_WRITE != 0
            || (entry.mode() & GROUP_WRITES != 0 && (has_list() || !self.is_admin_group(entry.gid())))
    }

    fn is_admin_group(&self, gid: u32) -> bool {
        let is_it = |line: &str| {
            let mut fields = line.split(':');
            fields.next().is_some_and(|name| ADMIN_GROUPS.contains(&name)) && fields.nth(1) == Some(&gid.to_string())
        };
        gid == 0
            || gid == getegid().as_raw()
            || fs::read_to_string(self.mount.join("etc/group")).is_ok_and(|groups| groups.lines().any(is_it))
    }
}

/// Connects to a socket that root listens on. The file's owner says nothing: a runtime may give it away.
pub(super) async fn connect(socket: &Path) -> io::Result<UnixStream> {
    let stream = UnixStream::connect(socket).await?;
    match stream.peer_cred()?.uid() {
        uid if is_root(uid) => Ok(stream),
        uid => Err(refusal(format!("uid {uid} listens on its socket, and not root"))),
    }
}

fn refusal(cause: String) -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, cause)
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::{PermissionsExt, lchown};

    use super::*;
    use crate::host::Root;

    const USER: u32 = 1001;

    /// What is wrong with `/link/file` and `/link/missing`, after a change to one entry of a tree that is root's.
    fn causes(entry: &str, mode: Option<u32>, uid: Option<u32>, gid: Option<u32>) -> [String; 2] {
        let dir = tempfile::tempdir().unwrap();
        let (root, entry) = (Root::new(dir.path()), dir.path().join(entry));
        root.write(Path::new("/srv/dir/file"), b"text".as_slice(), 0o644).unwrap();
        root.write(Path::new("/etc/group"), b"staff:x:50:\nmicrok8s:x:998:me\n".as_slice(), 0o644).unwrap();
        root.link(Path::new("/link"), Path::new("/srv/dir")).unwrap();
        lchown(&entry, uid, gid).unwrap();
        mode.inspect(|mode| fs::set_permissions(&entry, Permissions::from_mode(*mode)).unwrap());

        let [file, missing] = ["/link/file", "/link/missing"].map(Path::new);
        assert_eq!(root.read(file).is_ok(), root.check_trusted(file).is_ok());
        let causes = [file, missing].map(|path| root.check_trusted(path).err().map(|it| it.to_string()));
        assert_eq!(root.write(missing, b"".as_slice(), 0o644).is_ok(), causes[1].is_none());
        causes.map(|cause| cause.unwrap_or_default().split(';').next().unwrap().to_owned())
    }

    #[test]
    fn every_entry_on_the_way_must_be_roots_alone() {
        assert_eq!(causes("srv", None, Some(USER), None), ["/srv belongs to uid 1001"; 2]);
        assert_eq!(causes("link", None, Some(USER), None), ["/link belongs to uid 1001"; 2]);
        assert_eq!(causes("srv/dir/file", None, Some(USER), None), ["/srv/dir/file belongs to uid 1001", ""]);
        let writable = "users other than root can write to /srv/dir";
        assert_eq!(causes("srv/dir", Some(0o757), None, None), [writable; 2]);
        assert_eq!(causes("srv/dir", Some(0o775), None, Some(50)), [writable; 2]);
        assert_eq!(causes("srv/dir", Some(0o1777), None, None), ["", writable]);
    }

    #[test]
    fn groups_that_cannot_write_or_are_root_anyway_do_no_harm() {
        for (mode, gid) in [(0o755, 50), (0o775, 0), (0o770, 998)] {
            assert_eq!(causes("srv/dir", Some(mode), None, Some(gid)), [""; 2]);
        }
    }
}
