//! How a runtime's files get to the host.

use std::path::{Path, PathBuf};

use sandbar_payload::Shape;

use crate::host::{Host, Store};
use crate::model::{OsState, ResolvedExtension, Result, State};

pub trait Method: Sync {
    /// What its sources are made into.
    fn shape(&self) -> Shape {
        Shape::Tree
    }

    /// Fails if the host lacks what the method needs.
    fn check_host(&self, _host: Host) -> Result<()> {
        Ok(())
    }

    /// Looks into a download before it counts as staged.
    fn check_staged(&self, _host: Host, _dir: &Path) -> Result<()> {
        Ok(())
    }

    /// Compares the OS with these extensions. It is asked with none too, so that it can find what must go.
    fn os_state(&self, _host: Host, _state: &State, _extensions: &[&ResolvedExtension]) -> Result<OsState> {
        Ok(OsState::SETTLED)
    }

    /// Makes the OS hold these extensions and nothing else of ours, now or from the next boot.
    fn change_os(&self, _host: Host, _store: &mut Store, _extensions: &[&ResolvedExtension]) -> Result<()> {
        Ok(())
    }

    /// Files outside our directory that came with the extension.
    fn shipped_files(&self, _host: Host, _extension: &ResolvedExtension) -> Vec<PathBuf> {
        Vec::new()
    }
}
