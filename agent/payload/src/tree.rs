//! The tree being built. Every write goes to a path whose links were resolved here first, and never through an
//! existing file. Nobody else writes to the tree, so what was resolved stays true.

use std::fs::{self, File, Permissions};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sandbar_fetch::{CHUNK, Error, Result, quoted, size};

use crate::disk::{Disk, Writer};
use crate::paths::{self, Destination};
use crate::request::Rules;

/// All that is kept of an entry's metadata. Owners, setuid bits and extended attributes are not.
#[derive(Clone, Copy)]
pub struct Attributes {
    pub executable: bool,
    pub mtime: u64,
}

pub struct Tree<'a> {
    root: PathBuf,
    pub rules: Rules<'a>,
    pub skipped_bytes: u64,
    disk: &'a Disk,
    bytes: u64,
    entries: u64,
    /// The last directory written to, as named and as resolved. Archives list a directory's files together.
    last_parent: Option<(PathBuf, PathBuf)>,
    buffer: Vec<u8>,
}

impl<'a> Tree<'a> {
    pub fn create(root: PathBuf, rules: Rules<'a>, disk: &'a Disk) -> Result<Self> {
        create_dir(&root)?;
        Ok(Self {
            root,
            rules,
            skipped_bytes: 0,
            disk,
            bytes: 0,
            entries: 0,
            last_parent: None,
            buffer: vec![0; CHUNK],
        })
    }

    pub fn is_only_counting(&self) -> bool {
        self.disk.is_full()
    }

    pub fn count_entry(&mut self) -> Result<()> {
        Error::unless_cancelled(self.rules.cancelled)?;
        self.entries += 1;
        let limit = self.rules.limits.entries;
        if self.entries > limit {
            return Err(Error::too_large(format!("it has more entries than the limit of {limit}; pack fewer files")));
        }
        Ok(())
    }

    /// Refuses a stated size before any of it is written.
    pub fn expect_bytes(&self, bytes: u64) -> Result<()> {
        let limit = self.rules.limits.unpacked_bytes;
        if self.bytes.saturating_add(bytes) > limit { Err(too_many_bytes(limit)) } else { Ok(()) }
    }

    pub fn add_directory(&mut self, path: &Path) -> Result<()> {
        let Some(full) = self.place(path)?.map(|real| self.root.join(real)) else { return Ok(()) };
        if paths::lookup(&full)?.is_some_and(|stat| stat.is_dir()) {
            return Ok(());
        }
        self.remove(&full)?;
        create_dir(&full)
    }

    /// Returns the file's length.
    pub fn add_file(&mut self, path: &Path, attributes: Attributes, content: &mut dyn Read) -> Result<u64> {
        let Some(full) = self.place(path)?.map(|real| self.root.join(real)) else {
            return self.copy(content, &mut self.disk.counter());
        };
        let file = match File::create_new(&full) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                self.remove(&full)?;
                File::create_new(&full)
            }
            created => created,
        }
        .map_err(Error::host)?;
        let mut writer = self.disk.writer(&file, 0);
        let length = self.copy(content, &mut writer)?;
        writer.finish()?;
        let mode = if attributes.executable { 0o755 } else { 0o644 };
        file.set_permissions(Permissions::from_mode(mode)).map_err(Error::host)?;
        // Every filesystem can store a time up to 2038.
        let mtime = Duration::from_secs(attributes.mtime.min(u64::from(i32::MAX.unsigned_abs())));
        file.set_modified(SystemTime::UNIX_EPOCH + mtime).map_err(Error::host)?;
        Ok(length)
    }

    fn copy(&mut self, content: &mut dyn Read, writer: &mut Writer) -> Result<u64> {
        let before = self.bytes;
        loop {
            Error::unless_cancelled(self.rules.cancelled)?;
            let count = content.read(&mut self.buffer).map_err(Error::unreadable)?;
            if count == 0 {
                return Ok(self.bytes - before);
            }
            self.expect_bytes(count as u64)?;
            self.bytes += count as u64;
            writer.append(&self.buffer[..count])?;
        }
    }

    /// With `rebase`, the absolute `target` is taken to start at the top of the tree, and is made relative.
    pub fn add_symlink(&mut self, path: &Path, target: &Path, rebase: bool) -> Result<()> {
        paths::storable(target)?;
        let Some(real) = self.place(path)? else { return Ok(()) };
        let parent = real.parent().unwrap_or(Path::new(""));
        let target = if rebase { paths::relative(parent, target) } else { target.to_owned() };
        let full = self.root.join(real);
        self.remove(&full)?;
        self.last_parent = None;
        symlink(target, full).map_err(Error::host)
    }

    /// Returns false if `target` is not a file or a link in the tree.
    pub fn add_hard_link(&mut self, path: &Path, target: &Path) -> Result<bool> {
        let original = self.find(target)?;
        let Some(full) = self.place(path)?.map(|real| self.root.join(real)) else { return Ok(true) };
        let Some(original) = original else { return Ok(false) };
        if full == original {
            return Ok(true);
        }
        if original.starts_with(&full) {
            return Ok(false);
        }
        self.remove(&full)?;
        self.last_parent = None;
        fs::hard_link(original, full).map_err(Error::host)?;
        Ok(true)
    }

    /// Removes `name` from `directory`, or everything in it. Links are not followed: a layer that replaces a link
    /// with a directory says nothing about the link's target.
    pub fn white_out(&mut self, directory: &Path, name: Option<&Path>) -> Result<()> {
        let full = self.root.join(directory);
        if paths::resolve(&self.root, directory)? != Destination::Inside(directory.to_owned())
            || !paths::lookup(&full)?.is_some_and(|stat| stat.is_dir())
        {
            return Ok(());
        }
        if let Some(name) = name {
            return self.remove(&full.join(name));
        }
        for entry in fs::read_dir(full).map_err(Error::host)? {
            self.remove(&entry.map_err(Error::host)?.path())?;
        }
        Ok(())
    }

    /// A later entry can change where an earlier link leads, so links are judged when a source is complete.
    pub fn refuse_escaping_links(&self, allow_absolute: bool) -> Result<()> {
        paths::walk(&self.root, &mut |path, entry| {
            Error::unless_cancelled(self.rules.cancelled)?;
            if !entry.file_type().map_err(Error::host)?.is_symlink() {
                return Ok(());
            }
            match paths::resolve(&self.root, path)? {
                Destination::Inside(_) | Destination::Loop => Ok(()),
                Destination::Absolute if allow_absolute => Ok(()),
                _ => Err(escaping_link(path, &fs::read_link(entry.path()).map_err(Error::host)?)),
            }
        })
    }

    fn find(&self, path: &Path) -> Result<Option<PathBuf>> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(None) };
        let Destination::Inside(parent) = paths::resolve(&self.root, parent)? else { return Ok(None) };
        let real = parent.join(name);
        paths::storable(&real)?;
        let full = self.root.join(real);
        Ok(paths::lookup(&full)?.filter(|stat| !stat.is_dir()).map(|_| full))
    }

    /// Makes the directories above `path`, and returns where it really lies, or `None` once the disk is full.
    fn place(&mut self, path: &Path) -> Result<Option<PathBuf>> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(Error::invalid("a file or link has no name; give it one"));
        };
        if !self.disk.claim_entry()? {
            return Ok(None);
        }
        let real = match &self.last_parent {
            Some((named, real)) if named == parent => real.join(name),
            _ => {
                let real = self.make_parent(parent, path)?;
                self.last_parent = Some((parent.to_owned(), real.clone()));
                real.join(name)
            }
        };
        paths::storable(&real)?;
        Ok(Some(real))
    }

    fn make_parent(&mut self, parent: &Path, entry: &Path) -> Result<PathBuf> {
        let refuse = |cause| Error::invalid(format!("{} lies under {cause}; pack it at its real path", quoted(entry)));
        let real = match paths::resolve(&self.root, parent)? {
            Destination::Inside(real) => real,
            Destination::Outside | Destination::Absolute => return Err(refuse("a link that leaves the archive")),
            Destination::Loop => return Err(refuse("a loop of links")),
        };
        let mut full = self.root.clone();
        for name in &real {
            full.push(name);
            match paths::lookup(&full)? {
                Some(stat) if stat.is_dir() => {}
                Some(_) => return Err(refuse("a file")),
                None => {
                    self.count_entry()?;
                    self.disk.claim_entry()?;
                    create_dir(&full)?;
                }
            }
        }
        Ok(real)
    }

    fn remove(&mut self, full: &Path) -> Result<()> {
        let Some(stat) = paths::lookup(full)? else { return Ok(()) };
        self.last_parent = None;
        if stat.is_dir() { fs::remove_dir_all(full) } else { fs::remove_file(full) }.map_err(Error::host)
    }
}

/// Open to all, whatever the umask: runsc runs parts of itself unprivileged.
pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir(path).and_then(|()| fs::set_permissions(path, Permissions::from_mode(0o755))).map_err(Error::host)
}

pub fn escaping_link(path: &Path, target: &Path) -> Error {
    Error::invalid(format!(
        "the link {} points to {}, outside the archive; remove it, or make it relative and keep it inside",
        quoted(path),
        quoted(target)
    ))
}

pub fn too_many_bytes(limit: u64) -> Error {
    Error::too_large(format!("it unpacks to more than the limit of {}; pack fewer or smaller files", size(limit)))
}
