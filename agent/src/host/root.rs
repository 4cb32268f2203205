//! The host's files, by their host paths, and the one way to write them.
//!
//! Links are resolved inside the root, so the host's absolute links never lead into the agent's own
//! file system. It is done by hand because `openat2` needs a newer kernel than RHEL 8 has.
//! Nothing is written where another user than root could redirect or change it.

use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown, symlink};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use nix::errno::Errno;
use nix::fcntl::readlink;
use nix::sys::statvfs::{Statvfs, statvfs};
use nix::unistd::{AccessFlags, access};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags, StatxAttributes, StatxFlags, openat2, statx};
use sandbar_runtime_config::{DirEntry, Files};

use super::trust::Walk;
use crate::model::{Error, Result};

const MOST_LINKS: usize = 40;
/// Nothing that is read whole, a config or the state, comes near this.
const READ_LIMIT: u64 = 16 << 20;
const TEMPORARY: &str = ".sandbar-tmp";

/// Runs before every change to the file system, and may refuse it.
pub type WriteHook = Arc<dyn Fn(&Path) -> io::Result<()> + Send + Sync>;

#[derive(Clone)]
pub struct Root {
    mount: PathBuf,
    hook: Option<WriteHook>,
}

impl Root {
    pub fn new(mount: impl Into<PathBuf>) -> Self {
        Self { mount: mount.into(), hook: None }
    }

    /// Lets a simulation fail or stop the agent at any write.
    pub fn with_hook(self, hook: WriteHook) -> Self {
        Self { hook: Some(hook), ..self }
    }

    /// The host path with every link followed. Missing parts stay as they are.
    pub fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let plain = self.open_without_links(path, OFlags::PATH).map(|(plain, _)| plain);
        plain.map_or_else(|| self.follow(path, |_, _| Ok(true)), Ok)
    }

    /// Most paths have no link, which a newer kernel tells in one call, where a walk takes one for each part.
    /// Gives the path in its plain form too.
    fn open_without_links(&self, path: &Path, flags: OFlags) -> Option<(PathBuf, io::Result<File>)> {
        use rustix::io::Errno;
        let mut plain = PathBuf::with_capacity(path.as_os_str().len() + 1);
        plain.push("/");
        for part in path.components() {
            match part {
                Component::Normal(name) => plain.push(name),
                Component::ParentDir => return None,
                _ => {}
            }
        }
        let opened =
            openat2(CWD, self.mounted(&plain), flags | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS);
        matches!(opened, Ok(_) | Err(Errno::NOENT | Errno::NOTDIR))
            .then(|| (plain, opened.map(File::from).map_err(Into::into)))
    }

    fn open_with(&self, path: &Path, flags: OFlags) -> io::Result<File> {
        if let Some((_, opened)) = self.open_without_links(path, flags) {
            return opened;
        }
        let real = if flags.contains(OFlags::NOFOLLOW) { self.locate_entry(path) } else { self.locate(path) }?;
        Ok(rustix::fs::open(real, flags | OFlags::CLOEXEC, Mode::empty())?.into())
    }

    /// A link at the end is not followed.
    fn entry(&self, path: &Path) -> Option<File> {
        self.open_with(path, OFlags::PATH | OFlags::NOFOLLOW).ok()
    }

    /// Fails, with the cause and the remedy, if another user than root could change what `path` leads to, or make it.
    pub fn check_trusted(&self, path: &Path) -> io::Result<()> {
        let mut walk = Walk::new(&self.mount);
        walk.visit(Path::new("/"), &self.mount.join("."))?;
        self.follow(path, |entry, real| walk.visit(entry, real))?;
        walk.end()
    }

    /// `visit` gets each entry on the way, by its host path and by ours, and says whether it may be a link.
    fn follow(&self, path: &Path, mut visit: impl FnMut(&Path, &Path) -> io::Result<bool>) -> io::Result<PathBuf> {
        let mut resolved = PathBuf::from("/");
        let mut rest = parts_reversed(path);
        let mut links = 0;
        while let Some(part) = rest.pop() {
            if part == ".." {
                resolved.pop();
                continue;
            }
            resolved.push(part);
            let real = self.mounted(&resolved);
            if !visit(&resolved, &real)? {
                continue;
            }
            match readlink(&real) {
                Ok(_) if links == MOST_LINKS => return Err(Errno::ELOOP.into()),
                Ok(target) => {
                    links += 1;
                    resolved.pop();
                    if Path::new(&target).is_absolute() {
                        resolved = PathBuf::from("/");
                    }
                    rest.extend(parts_reversed(Path::new(&target)));
                }
                Err(Errno::EINVAL | Errno::ENOENT | Errno::ENOTDIR) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(resolved)
    }

    /// Where this process finds the host's `path`, with every link followed.
    pub fn locate(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(self.mounted(&self.resolve(path)?))
    }

    /// As [`Self::locate`], but a link at the end is not followed.
    pub(super) fn locate_entry(&self, path: &Path) -> io::Result<PathBuf> {
        match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => Ok(self.locate(parent)?.join(name)),
            _ => self.locate(path),
        }
    }

    /// `path` is absolute.
    fn mounted(&self, path: &Path) -> PathBuf {
        let (mount, path) = (self.mount.as_os_str().as_bytes(), path.as_os_str().as_bytes());
        OsString::from_vec([mount.strip_suffix(b"/").unwrap_or(mount), path].concat()).into()
    }

    /// Opens a regular file. A FIFO or a device would hang the agent.
    pub fn open(&self, path: &Path) -> io::Result<File> {
        let file = self.open_with(path, OFlags::RDONLY | OFlags::NONBLOCK)?;
        if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a regular file")) }
    }

    /// Reads a file that is to be believed, so it must be root's alone.
    pub fn read(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let trusted = |bytes| self.check_trusted(path).map(|()| bytes);
        Files::read(self, path)
            .and_then(|bytes| bytes.map(trusted).transpose())
            .map_err(|error| Error::io("read", path, &error))
    }

    pub fn read_text(&self, path: &Path) -> Result<Option<String>> {
        let invalid = |_| Error::io("read", path, &io::Error::other("it is not UTF-8"));
        self.read(path)?.map(|bytes| String::from_utf8(bytes).map_err(invalid)).transpose()
    }

    /// The names in a directory, sorted; none if it is missing.
    pub fn names(&self, dir: &Path) -> Result<Vec<String>> {
        self.sorted_names(dir).map_err(|error| Error::io("list", dir, &error))
    }

    fn sorted_names(&self, dir: &Path) -> io::Result<Vec<String>> {
        let entries = unless_missing(fs::read_dir(self.locate(dir)?))?.into_iter().flatten();
        let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        names.sort();
        Ok(names)
    }

    /// Follows links.
    pub fn metadata(&self, path: &Path) -> Option<Metadata> {
        self.open_with(path, OFlags::PATH).ok()?.metadata().ok()
    }

    pub fn is_file(&self, path: &Path) -> bool {
        self.metadata(path).is_some_and(|metadata| metadata.is_file())
    }

    pub fn is_program(&self, path: &Path) -> bool {
        self.metadata(path).is_some_and(|metadata| metadata.is_file() && metadata.mode() & 0o100 != 0)
    }

    /// A directory itself, not a link to one.
    pub fn is_dir(&self, path: &Path) -> bool {
        self.entry(path).is_some_and(|entry| entry.metadata().is_ok_and(|metadata| metadata.is_dir()))
    }

    /// A dangling link exists too.
    pub fn exists(&self, path: &Path) -> bool {
        self.entry(path).is_some()
    }

    /// When a link itself was made.
    pub fn linked_at(&self, link: &Path) -> Option<SystemTime> {
        self.entry(link)?.metadata().ok()?.modified().ok()
    }

    pub fn link_target(&self, path: &Path) -> Option<PathBuf> {
        let target = rustix::fs::readlinkat(self.entry(path)?, "", Vec::new()).ok()?;
        Some(OsString::from_vec(target.into_bytes()).into())
    }

    /// The file system that holds `path`, or would once it is made.
    pub fn file_system(&self, path: &Path) -> Option<Statvfs> {
        self.locate(path).ok()?.ancestors().find_map(|existing| statvfs(existing).ok())
    }

    /// Writes a file of ours in place of whatever is there.
    pub fn write(&self, path: &Path, mut content: impl Read, mode: u32) -> Result<()> {
        self.replace(path, |temporary| write_synced(temporary, &mut content, mode, None))
    }

    /// Writes someone else's file: through its links, and keeping its mode and owner. `mode` is for a new one.
    pub fn rewrite(&self, path: &Path, mut content: &[u8], mode: u32) -> Result<()> {
        let real = self.resolve(path).map_err(|error| Error::io("resolve", path, &error))?;
        let old = self.metadata(&real);
        let mode = old.as_ref().map_or(mode, |old| old.mode() & 0o7777);
        self.replace(&real, |temporary| write_synced(temporary, &mut content, mode, old.as_ref()))
    }

    pub fn link(&self, path: &Path, target: &Path) -> Result<()> {
        self.replace(path, |temporary| symlink(target, temporary))
    }

    /// Gives `existing` a second name.
    pub fn hard_link(&self, path: &Path, existing: &Path) -> Result<()> {
        let inode = |path| self.metadata(path).map(|it| (it.dev(), it.ino()));
        if inode(path).is_some() && inode(path) == inode(existing) {
            return Ok(());
        }
        self.replace(path, |temporary| fs::hard_link(self.locate(existing)?, temporary))
    }

    /// A file that only takes room.
    pub fn allocate(&self, path: &Path, bytes: u64) -> Result<()> {
        self.replace(path, |temporary| {
            let file = File::options().write(true).create_new(true).mode(0o600).open(temporary)?;
            Ok(nix::fcntl::posix_fallocate(&file, 0, bytes.try_into().unwrap_or_default())?)
        })
    }

    fn replace(&self, path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        self.make_dirs(path.parent().unwrap_or(path))?;
        self.change("write", path, |real| {
            let temporary = temporary_for(real);
            remove_any(&temporary)?;
            let result = make(&temporary).and_then(|()| self.allow(path)).and_then(|()| fs::rename(&temporary, real));
            if result.is_err() {
                let _ = remove_any(&temporary);
            }
            result
        })
    }

    /// Takes the right to write to a directory of ours from everyone else, as a new tmpfs gives it to all.
    /// What they have put there stays theirs, and so untrusted.
    pub fn make_private(&self, dir: &Path) {
        let open = self.metadata(dir).filter(|it| self.is_dir(dir) && it.uid() == 0 && it.mode() & 0o022 != 0);
        if let (Some(open), Ok(real)) = (open, self.locate_entry(dir)) {
            let _ = fs::set_permissions(real, Permissions::from_mode(open.mode() & 0o755));
        }
    }

    /// Whether a write of `path` was cut short.
    pub fn has_temporary(&self, path: &Path) -> bool {
        self.locate_entry(path).and_then(|real| fs::symlink_metadata(temporary_for(&real))).is_ok()
    }

    /// Removes what a write of `path` that was cut short left behind.
    pub fn discard_temporary(&self, path: &Path) -> Result<()> {
        if !self.has_temporary(path) {
            return Ok(());
        }
        self.change("clean up beside", path, |real| remove_any(&temporary_for(real)))
    }

    pub fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.change("write", to, |real| fs::rename(self.locate_entry(from)?, real))
    }

    /// Swaps two entries, with no moment in which either is missing.
    pub fn exchange(&self, one: &Path, other: &Path) -> Result<()> {
        let exchange = rustix::fs::RenameFlags::EXCHANGE;
        self.change("write", other, |real| {
            Ok(rustix::fs::renameat_with(CWD, self.locate_entry(one)?, CWD, real, exchange)?)
        })
    }

    /// Removes a file, a link or a whole tree. What is missing counts as removed.
    pub fn remove(&self, path: &Path) -> Result<()> {
        self.discard_temporary(path)?;
        if self.exists(path) { self.change("remove", path, remove_any) } else { Ok(()) }
    }

    /// A mount point cannot go, and counts as removed once it is empty.
    pub fn remove_if_empty(&self, dir: &Path) -> Result<()> {
        if self.is_removable_dir(dir) { self.change("remove", dir, |real| fs::remove_dir(real)) } else { Ok(()) }
    }

    pub fn is_removable_dir(&self, dir: &Path) -> bool {
        self.is_dir(dir)
            && self.locate(dir).is_ok_and(|real| {
                fs::read_dir(&real).is_ok_and(|mut entries| entries.next().is_none()) && !is_mount_point(&real)
            })
    }

    /// The ancestors of `path` that a write would create.
    pub fn missing_parents(&self, path: &Path) -> Vec<PathBuf> {
        path.ancestors().skip(1).take_while(|dir| self.metadata(dir).is_none()).map(Path::to_owned).collect()
    }

    pub fn make_dirs(&self, dir: &Path) -> Result<()> {
        let dir = self.resolve(dir).map_err(|error| Error::io("resolve", dir, &error))?;
        self.missing_parents(&dir.join("entry")).iter().rev().try_for_each(|missing| {
            self.change("create", missing, |real| {
                fs::create_dir(real)?;
                fs::set_permissions(real, Permissions::from_mode(0o755))
            })
        })
    }

    fn change(&self, action: &str, path: &Path, change: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let attempt = || {
            self.allow(path)?;
            self.check_trusted(path.parent().unwrap_or(path))?;
            let real = self.locate_entry(path)?;
            change(&real)?;
            unless_missing(File::open(real.parent().unwrap_or(&real)))?.map_or(Ok(()), |dir| dir.sync_all())
        };
        attempt().map_err(|error| Error::io(action, path, &error))
    }

    fn allow(&self, path: &Path) -> io::Result<()> {
        self.hook.as_ref().map_or(Ok(()), |hook| hook(path))
    }
}

impl Files for Root {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let Some(file) = unless_missing(self.open(path))? else { return Ok(None) };
        let mut bytes = Vec::with_capacity(8 << 10);
        if file.take(READ_LIMIT + 1).read_to_end(&mut bytes)? as u64 > READ_LIMIT {
            return Err(io::Error::other(format!("it is larger than {} MiB", READ_LIMIT >> 20)));
        }
        bytes.shrink_to_fit();
        Ok(Some(bytes))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>> {
        let is_dir = |name: &str| self.metadata(&dir.join(name)).is_some_and(|metadata| metadata.is_dir());
        Ok(self.sorted_names(dir)?.into_iter().map(|name| DirEntry { is_dir: is_dir(&name), name }).collect())
    }

    fn check_trusted(&self, path: &Path) -> io::Result<()> {
        Root::check_trusted(self, path)
    }

    /// Root is stopped by a read-only mount and by `chattr +i`, and nothing can be renamed onto a mount point.
    fn is_writable(&self, path: &Path) -> bool {
        let Ok(real) = self.locate(path) else { return false };
        let is_locked = |path: &Path| matches!(access(path, AccessFlags::W_OK), Err(Errno::EROFS | Errno::EPERM));
        let is_mounted = statx(CWD, &real, AtFlags::empty(), StatxFlags::empty())
            .is_ok_and(|it| it.stx_attributes.contains(StatxAttributes::MOUNT_ROOT));
        !is_mounted && !is_locked(&real) && !real.ancestors().skip(1).find(|dir| dir.exists()).is_some_and(is_locked)
    }

    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        Root::resolve(self, path)
    }
}

fn parts_reversed(path: &Path) -> Vec<OsString> {
    let parts = path.components().rev().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
    parts.map(|part| part.as_os_str().to_owned()).collect()
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}

/// CRI-O and Kata read every file in their `.d` directories, whatever its name, so a half-written one
/// waits outside.
fn temporary_for(real: &Path) -> PathBuf {
    let read_whole = |dir: &Path| dir.extension().is_some_and(|extension| extension == "d") && !is_mount_point(dir);
    real.ancestors().skip(1).find(|dir| !read_whole(dir)).unwrap_or(real).join(TEMPORARY)
}

/// Nothing can be renamed out of a mount, bind mounts included, and the kernel checks that before it looks
/// for the file. So this rename of a file that does not exist tells them apart and changes nothing.
fn is_mount_point(dir: &Path) -> bool {
    let absent = ".sandbar-absent";
    fs::rename(dir.join(absent), dir.with_file_name(absent)).is_err_and(|it| it.kind() == io::ErrorKind::CrossesDevices)
}

fn write_synced(path: &Path, content: &mut dyn Read, mode: u32, owner: Option<&Metadata>) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    io::copy(content, &mut file)?;
    if let Some(owner) = owner {
        fchown(&file, Some(owner.uid()), Some(owner.gid()))?;
    }
    file.set_permissions(Permissions::from_mode(mode))?;
    file.sync_all()
}

fn remove_any(real: &Path) -> io::Result<()> {
    match unless_missing(fs::symlink_metadata(real))? {
        Some(metadata) if metadata.is_dir() => fs::remove_dir_all(real),
        Some(_) => fs::remove_file(real),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn root() -> (tempfile::TempDir, Root) {
        let dir = tempfile::tempdir().unwrap();
        let root = Root::new(dir.path());
        (dir, root)
    }

    #[test]
    fn links_never_lead_out_of_the_root() {
        let (dir, root) = root();
        symlink("/var/opt", dir.path().join("opt")).unwrap();
        symlink("../../../..", dir.path().join("up")).unwrap();
        symlink("loop", dir.path().join("loop")).unwrap();
        root.write(Path::new("/up/opt/file"), b"text".as_slice(), 0o644).unwrap();
        assert_eq!(fs::read(dir.path().join("var/opt/file")).unwrap(), b"text");
        assert!(root.read(Path::new("/loop/file")).unwrap_err().message.contains("/loop/file"));
    }

    #[test]
    fn the_quick_way_to_resolve_agrees_with_the_walk() {
        let (_dir, root) = root();
        root.write(Path::new("/dir/file"), b"".as_slice(), 0o644).unwrap();
        for (link, target) in [("/link", "/dir"), ("/dir/link", "file"), ("/dangling", "/missing")] {
            root.link(Path::new(link), Path::new(target)).unwrap();
        }
        let parts = ["", ".", "..", "dir", "file", "link", "dangling", "missing"];
        for (a, b, c) in parts.iter().flat_map(|a| parts.iter().flat_map(move |b| parts.map(|c| (a, b, c)))) {
            let path = PathBuf::from(format!("{a}/{b}/{c}"));
            let walked = root.follow(&path, |_, _| Ok(true)).unwrap();
            assert_eq!(root.resolve(&path).unwrap().as_os_str(), walked.as_os_str(), "{path:?}");

            let (end, entry) = (root.mounted(&walked), root.locate_entry(&path).unwrap());
            let inode = |metadata: Metadata| metadata.ino();
            assert_eq!(root.metadata(&path).map(inode), end.metadata().ok().map(inode), "{path:?}");
            assert_eq!(root.open(&path).is_ok(), end.is_file(), "{path:?}");
            assert_eq!(root.exists(&path), entry.symlink_metadata().is_ok(), "{path:?}");
            assert_eq!(root.is_dir(&path), entry.is_dir() && !entry.is_symlink(), "{path:?}");
            assert_eq!(root.link_target(&path), entry.read_link().ok(), "{path:?}");
        }
    }

    #[test]
    fn rewriting_keeps_the_link_and_the_mode() {
        let (dir, root) = root();
        root.write(Path::new("/srv/real.toml"), b"old".as_slice(), 0o600).unwrap();
        root.link(Path::new("/etc/config.toml"), Path::new("/srv/real.toml")).unwrap();
        root.rewrite(Path::new("/etc/config.toml"), b"new", 0o644).unwrap();
        assert_eq!(root.link_target(Path::new("/etc/config.toml")).unwrap(), Path::new("/srv/real.toml"));
        assert_eq!(fs::read(dir.path().join("srv/real.toml")).unwrap(), b"new");
        assert_eq!(root.metadata(Path::new("/srv/real.toml")).unwrap().mode() & 0o777, 0o600);
    }

    #[test]
    fn no_half_written_file_is_ever_in_a_drop_in_directory() {
        let (dir, root) = root();
        let drop_ins = dir.path().join("etc/crio/crio.conf.d");
        fs::create_dir_all(&drop_ins).unwrap();
        let root = root.with_hook(Arc::new(move |_| {
            assert_eq!(fs::read_dir(&drop_ins)?.count(), 0);
            Ok(())
        }));
        root.rewrite(Path::new("/etc/crio/crio.conf.d/99-sandbar"), b"text", 0o644).unwrap();
        assert_eq!(root.names(Path::new("/etc/crio")).unwrap(), ["crio.conf.d"]);
    }

    #[test]
    fn a_fifo_is_refused_at_once() {
        let (dir, root) = root();
        nix::unistd::mkfifo(&dir.path().join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        assert_eq!(root.read(Path::new("/pipe")).unwrap_err().message, "cannot read /pipe: not a regular file");
    }
}
