//! Keeps the [`State`] in memory and on the host in step.

use std::path::Path;

use sandbar_api::Reason;

use super::root::Root;
use crate::model::layout::STATE_FILE;
use crate::model::{Error, Event, Result, State};

pub struct Store {
    root: Root,
    state: State,
    /// What the file held when it was last read or written.
    on_disk: Option<Vec<u8>>,
    unsaved: bool,
}

impl Store {
    pub fn new(root: Root) -> Self {
        Self { root, state: State::default(), on_disk: None, unsaved: false }
    }

    /// In memory only, for a host whose own file cannot be read.
    pub fn provisional(root: Root, event: Event) -> Option<Self> {
        let mut store = Self::new(root);
        store.state.apply(event).then_some(store)
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn has_file(&self) -> bool {
        self.on_disk.is_some()
    }

    /// Takes over what the guard or a person did to the file.
    pub fn refresh(&mut self) -> Result<()> {
        let bytes = self.root.read(Path::new(STATE_FILE)).map_err(|error| State::unreadable(&error.message))?;
        if bytes != self.on_disk {
            self.state = bytes.as_deref().map_or_else(|| Ok(State::default()), State::parse)?;
            (self.on_disk, self.unsaved) = (bytes, false);
        }
        Ok(())
    }

    /// An event that cannot be saved does not happen, except in a rollback, which no broken disk may stop.
    pub fn commit(&mut self, event: Event) -> Result<()> {
        // The guard may have stepped in during a long step. A file that cannot be read is not written over.
        self.refresh().or_else(|error| if self.state.is_rolling_back() { Ok(()) } else { Err(error) })?;
        let mut edited = self.state.clone();
        if !edited.apply(event) {
            return Err(Error::new(Reason::NodeBusy, "the guard or a person has changed the state meanwhile"));
        }
        if edited == self.state {
            return Ok(());
        }
        let old = std::mem::replace(&mut self.state, edited);
        let was_unsaved = std::mem::replace(&mut self.unsaved, true);
        match self.flush() {
            Err(error) if old.is_rolling_back() || self.state.is_rolling_back() => {
                tracing::warn!(cause = error.message, "going on without saving the state");
                Ok(())
            }
            result => result.inspect_err(|_| (self.state, self.unsaved) = (old, was_unsaved)),
        }
    }

    /// Saves what a rollback could not.
    pub fn flush(&mut self) -> Result<()> {
        if self.unsaved {
            let bytes = self.state.to_bytes()?;
            // Private, since backups may hold registry passwords.
            self.root.write(Path::new(STATE_FILE), bytes.as_slice(), 0o600)?;
            (self.on_disk, self.unsaved) = (Some(bytes), false);
        }
        Ok(())
    }

    /// Notes the directories that a write of `path` is about to make, so that they go again.
    pub fn track_parents(&mut self, path: &Path) -> Result<()> {
        self.commit(Event::Created(self.root.missing_parents(path)))
    }

    pub fn remove_file(&mut self) -> Result<()> {
        self.root.remove(Path::new(STATE_FILE))?;
        (self.on_disk, self.unsaved) = (None, false);
        let _ = self.state.apply(Event::FileRemoved);
        Ok(())
    }
}
