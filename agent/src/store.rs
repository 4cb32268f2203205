//! Keeps the [`Record`] in memory and on the host in step.

use std::path::Path;

use crate::host::Root;
use crate::layout::STATE_FILE;
use crate::problem::Result;
use crate::record::{self, Record};

#[derive(Default)]
pub struct Store {
    record: Record,
    /// What the file held when it was last read or written.
    on_disk: Option<Vec<u8>>,
    unsaved: bool,
}

impl Store {
    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn has_file(&self) -> bool {
        self.on_disk.is_some()
    }

    /// Takes over what the guard or a person did to the file.
    pub fn refresh(&mut self, root: &Root) -> Result<()> {
        let bytes = root.read(Path::new(STATE_FILE)).map_err(|problem| record::unreadable(&problem.message))?;
        if bytes != self.on_disk {
            let record = bytes.as_deref().map_or_else(|| Ok(Record::default()), Record::parse)?;
            *self = Self { record, on_disk: bytes, unsaved: false };
        }
        Ok(())
    }

    /// An edit that cannot be saved does not happen, except in a rollback, which no broken disk may stop.
    pub fn update(&mut self, root: &Root, edit: impl FnOnce(&mut Record)) -> Result<()> {
        // The guard may have stepped in during a long step. A file that cannot be read is not written over.
        self.refresh(root).or_else(|problem| if self.record.is_rolling_back() { Ok(()) } else { Err(problem) })?;
        let mut edited = self.record.clone();
        edit(&mut edited);
        if edited == self.record {
            return Ok(());
        }
        let old = std::mem::replace(&mut self.record, edited);
        let was_unsaved = std::mem::replace(&mut self.unsaved, true);
        match self.flush(root) {
            Err(problem) if old.is_rolling_back() || self.record.is_rolling_back() => {
                tracing::warn!(cause = problem.message, "going on without saving the state");
                Ok(())
            }
            Err(problem) => {
                (self.record, self.unsaved) = (old, was_unsaved);
                Err(problem)
            }
            Ok(()) => Ok(()),
        }
    }

    /// Saves what a rollback could not.
    pub fn flush(&mut self, root: &Root) -> Result<()> {
        if self.unsaved {
            let bytes = self.record.to_bytes()?;
            // Private, since backups may hold registry passwords.
            root.write(Path::new(STATE_FILE), bytes.as_slice(), 0o600)?;
            (self.on_disk, self.unsaved) = (Some(bytes), false);
        }
        Ok(())
    }

    /// Notes the directories that a write of `path` is about to make, so that they go again.
    pub fn track_parents(&mut self, root: &Root, path: &Path) -> Result<()> {
        self.update(root, |record| record.created.extend(root.missing_parents(path)))
    }

    /// The last outcome stays in memory, as it may not have been reported yet.
    pub fn remove_file(&mut self, root: &Root) -> Result<()> {
        root.remove(Path::new(STATE_FILE))?;
        let record = Record { outcome: self.record.outcome.take(), ..Record::default() };
        *self = Self { record, on_disk: None, unsaved: false };
        Ok(())
    }
}
