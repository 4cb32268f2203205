//! Tells whether the container runtime's files still say what it loaded. No runtime reports all of its config.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use jiff::Timestamp;
use sandbar_api::short_hash;
use sandbar_runtime_config::OthersConfig;

use crate::host::Root;
use crate::model::{CriStatus, LoadedConfig, PendingEdit};

#[derive(Default)]
pub(super) struct ConfigHistory {
    /// The digest at the last look, and since when the files have had it.
    seen: Option<(String, Option<Timestamp>)>,
    pub loaded: Option<LoadedConfig>,
}

impl ConfigHistory {
    /// `stored` is what an earlier agent knew.
    pub fn pending_edit(
        &mut self,
        root: &Root,
        cri: &CriStatus,
        others: OthersConfig,
        stored: Option<&LoadedConfig>,
    ) -> Option<PendingEdit> {
        // Not the time of modification, which `cp -p` and package managers carry over.
        let changed = |path: &PathBuf| {
            let file = root.metadata(path)?;
            Timestamp::new(file.ctime(), file.ctime_nsec().try_into().ok()?).ok()
        };
        let is_later = |time: Option<Timestamp>| time.zip(cri.started).is_some_and(|(time, started)| time > started);
        let digest = short_hash(&others.meaning, 32);
        self.seen.take_if(|(seen, _)| *seen != digest);
        let since = self.seen.get_or_insert_with(|| (digest.clone(), others.files.iter().filter_map(changed).max())).1;

        let on_disk = LoadedConfig { invocation: cri.invocation.clone(), digest };
        let known = self.loaded.iter().chain(stored).find(|it| it.invocation == cri.invocation).cloned();
        self.loaded = known.or_else(|| (!is_later(since)).then(|| on_disk.clone()));
        (self.loaded != Some(on_disk)).then(|| PendingEdit {
            files: others.files.into_iter().filter(|path| is_later(changed(path))).collect(),
            fatal: others.fatal.map(Into::into),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn only_an_edit_of_meaning_since_the_start_is_pending() {
        let dir = tempfile::tempdir().unwrap();
        let (root, file) = (Root::new(dir.path()), Path::new("/config"));
        root.write(file, b"".as_slice(), 0o644).unwrap();
        let look = |history: &mut ConfigHistory, started: Timestamp, meaning: &str, stored: Option<&LoadedConfig>| {
            let cri = CriStatus { invocation: "1".into(), started: Some(started), ..CriStatus::default() };
            let others = OthersConfig { meaning: meaning.into(), files: vec![file.into()], fatal: None };
            history.pending_edit(&root, &cri, others, stored).map(|edit| edit.files.len())
        };
        let (before_the_write, after_it) = (Timestamp::MIN, Timestamp::MAX);
        assert_eq!(look(&mut <_>::default(), before_the_write, "a", None), Some(1));

        let history = &mut ConfigHistory::default();
        assert_eq!(look(history, after_it, "a", None), None);
        assert_eq!(look(history, after_it, "a file was deleted", None), Some(0));
        assert_eq!(look(history, before_the_write, "b", None), Some(1));
        assert_eq!(look(history, before_the_write, "a", None), None);
        assert_eq!(look(&mut <_>::default(), before_the_write, "a", history.loaded.as_ref()), None);
    }
}
