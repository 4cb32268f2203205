//! SELinux labels for Kata's files. Its hypervisor runs confined, and may use nothing with the label of `/var/lib`.
//! They get the labels that they would have under `/usr`.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{XattrFlags, lgetxattr, lsetxattr};
use sandbar_api::Runtime;

use crate::host::Host;
use crate::model::{Error, InstallMethod, Payload, Resolved, Result};

const ATTRIBUTE: &str = "security.selinux";
const PROGRAM: &str = "system_u:object_r:bin_t:s0";
const DATA: &str = "system_u:object_r:usr_t:s0";

/// The first place that lacks its labels, as after a relabel of the host. Of a payload only the top is looked at,
/// which gets its label last.
pub fn first_missing(host: Host, resolved: &Resolved) -> Option<PathBuf> {
    let (payloads, handlers) = places(host, resolved);
    let lacks =
        |dir: &PathBuf, look: &dyn Fn(&Path) -> io::Result<()>| host.root.locate(dir).and_then(|it| look(&it)).is_err();
    let payload = payloads.into_iter().find(|dir| lacks(dir, &check));
    payload.or_else(|| handlers.into_iter().find(|dir| lacks(dir, &|real| walk(real, &check))))
}

pub fn apply(host: Host, resolved: &Resolved) -> Result<()> {
    let (payloads, handlers) = places(host, resolved);
    payloads.iter().chain(&handlers).try_for_each(|dir| apply_to(host, dir))
}

pub fn apply_to(host: Host, dir: &Path) -> Result<()> {
    let set = |path: &Path| {
        check(path).or_else(|_| {
            Ok(lsetxattr(path, ATTRIBUTE, format!("{}\0", wanted(path)?).as_bytes(), XattrFlags::empty())?)
        })
    };
    let labelled = if has_selinux(host) { host.root.locate(dir).and_then(|real| walk(&real, &set)) } else { Ok(()) };
    labelled.map_err(|error| Error::io("set SELinux labels in", dir, &error))
}

fn has_selinux(host: Host) -> bool {
    host.root.exists(Path::new("/sys/fs/selinux/enforce"))
}

/// The payloads' directories, and the handlers'.
fn places(host: Host, resolved: &Resolved) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let kata = resolved.extensions.iter().filter(|it| it.runtime == Runtime::Kata);
    let kata: Vec<_> = kata.filter(|_| has_selinux(host)).collect();
    let payloads = kata.iter().filter(|it| it.method == InstallMethod::Archive).filter_map(|it| it.payload.as_ref());
    let version = host.layout.version(resolved.version());
    let handlers = kata.iter().flat_map(|it| &it.handlers).map(|handler| version.join(&handler.name));
    (payloads.map(Payload::files).collect(), handlers.collect())
}

fn wanted(path: &Path) -> io::Result<&'static str> {
    let stat = fs::symlink_metadata(path)?;
    Ok(if stat.is_file() && stat.mode() & 0o111 != 0 { PROGRAM } else { DATA })
}

/// Any label but that of a place will do, since an administrator may have given the files rules of their own.
fn check(path: &Path) -> io::Result<()> {
    let mut label = [0; 256];
    let length = lgetxattr(path, ATTRIBUTE, &mut label)?;
    let label = String::from_utf8_lossy(&label[..length]);
    match label.split(':').nth(2) {
        Some("var_lib_t" | "var_t" | "default_t" | "unlabeled_t") => Err(io::ErrorKind::InvalidData.into()),
        _ => Ok(()),
    }
}

/// A directory comes after its content.
fn walk(path: &Path, visit: &dyn Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    if fs::symlink_metadata(path)?.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| walk(&entry?.path(), visit))?;
    }
    visit(path)
}
