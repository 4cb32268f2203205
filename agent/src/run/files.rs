//! Wakes the agent when one of the host's files that matter changes.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, InotifyEvent, WatchDescriptor};

use crate::host::Root;

/// Lets another tool finish writing before the file is judged.
const SETTLE: Duration = Duration::from_millis(200);
/// Stands for every name in a directory.
const ANY: &str = "/";

type Names = BTreeMap<WatchDescriptor, BTreeSet<OsString>>;

pub(super) struct FileWatch {
    root: Root,
    shared: Arc<(Inotify, Mutex<Names>)>,
}

impl FileWatch {
    pub fn start(root: Root, changed: impl Fn() + Send + 'static) -> io::Result<Self> {
        let shared = Arc::new((Inotify::init(InitFlags::IN_CLOEXEC)?, Mutex::new(Names::new())));
        let watch = Self { root, shared: Arc::clone(&shared) };
        std::thread::Builder::new().name("inotify".to_owned()).spawn(move || {
            loop {
                match shared.0.read_events() {
                    Ok(events) if any_matters(&events, &shared.1) => {
                        std::thread::sleep(SETTLE);
                        changed();
                    }
                    Ok(_) | Err(Errno::EINTR) => {}
                    Err(error) => return tracing::warn!(%error, "inotify failed, so drift is noticed later"),
                }
            }
        })?;
        Ok(watch)
    }

    /// Watches `paths` and nothing else. Says whether any is new, and so may have changed unseen.
    pub fn follow(&self, paths: &BTreeSet<PathBuf>) -> bool {
        use AddWatchFlags as On;
        let flags = On::IN_CLOSE_WRITE | On::IN_CREATE | On::IN_DELETE | On::IN_MOVE | On::IN_ATTRIB | On::IN_ONLYDIR;
        let mut names = Names::new();
        for (dir, name) in paths.iter().flat_map(|path| self.places(path)) {
            // A watch that cannot be had leaves its file to the periodic look.
            if let Ok(watch) = self.shared.0.add_watch(&dir, flags) {
                names.entry(watch).or_default().insert(name);
            }
        }
        let mut old = self.shared.1.lock().unwrap_or_else(PoisonError::into_inner);
        for &watch in old.keys().filter(|watch| !names.contains_key(watch)) {
            let _ = self.shared.0.rm_watch(watch);
        }
        let news = names.iter().any(|(watch, names)| old.get(watch).is_none_or(|old| !names.is_subset(old)));
        *old = names;
        news
    }

    /// A file is watched through the nearest directory that exists, both as it is named and behind its links.
    fn places(&self, path: &Path) -> Vec<(PathBuf, OsString)> {
        let entry_in_dir = |path: &Path| {
            path.ancestors().find_map(|entry| {
                let dir = self.root.locate(entry.parent()?).ok().filter(|dir| dir.is_dir())?;
                Some((dir, entry.file_name()?.to_owned()))
            })
        };
        let whole = self.root.locate(path).ok().filter(|real| real.is_dir()).map(|dir| (dir, ANY.into()));
        let behind_links = self.root.resolve(path).ok().and_then(|real| entry_in_dir(&real));
        [whole, entry_in_dir(path), behind_links].into_iter().flatten().collect()
    }
}

fn any_matters(events: &[InotifyEvent], names: &Mutex<Names>) -> bool {
    let names = names.lock().unwrap_or_else(PoisonError::into_inner);
    events.iter().any(|event| match (names.get(&event.wd), &event.name) {
        (Some(names), Some(name)) => names.contains(name) || names.contains(&OsString::from(ANY)),
        (Some(_), None) => true,
        (None, _) => event.mask.contains(AddWatchFlags::IN_Q_OVERFLOW),
    })
}
