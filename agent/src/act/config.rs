//! Edits the container runtime's config, and puts it back.

use std::path::Path;

use sandbar_api::Reason;
use sandbar_runtime_config::{masked_diff, unit_drop_in};

use super::Executor;
use crate::host::QUERY_TIMEOUT;
use crate::install::handlers;
use crate::model::{Backup, ChangeEvent, Error, Resolved, ResolvedExtension, Result};

impl Executor<'_> {
    pub(super) fn edit_config(&mut self, subject: &Resolved) -> Result<()> {
        let restarts = self.runtime()?.0.restarts_itself();
        // Taking ours out may be what mends a config. One that is in effect was checked before the grant.
        if subject.is_enabled() && (self.grant.is_none() || self.observed.config_in_effect().is_none()) {
            self.check_unedited_config()?;
        }
        if restarts {
            self.await_probes();
        }
        let edits = self.plan_edits(&subject.extensions)?;
        self.advance(ChangeEvent::ConfigEdited(edits.clone(), self.observed.invocation()))?;
        if restarts {
            self.advance(ChangeEvent::Restarting)?;
        }
        self.share_storage(subject);
        self.apply(&edits)?;
        let checked = self.check_config("with sandbar's edit");
        // A repair has no rollback to rely on.
        if checked.is_err() && self.store.state().change.is_none() {
            edits
                .iter()
                .rev()
                .try_for_each(|edit| self.write(&edit.path, edit.after.as_ref(), edit.before.as_ref()))?;
        }
        checked
    }

    pub(super) fn restore_config(&mut self, good: &Resolved) -> Result<()> {
        let root = self.host.root;
        let Some(progress) = self.store.state().change.as_ref().map(|change| change.progress.clone()) else {
            return Ok(());
        };
        let mut changed_by_others = false;
        for Backup { path, before, after } in progress.backups.iter().rev() {
            root.discard_temporary(&root.resolve(path).unwrap_or_else(|_| path.clone()))?;
            match root.read_text(path)? {
                now if now == *after => self.write(path, after.as_ref(), before.as_ref())?,
                now => changed_by_others |= now != *before,
            }
        }
        if changed_by_others {
            self.apply(&self.plan_edits(&good.extensions)?)?;
        }
        self.advance(ChangeEvent::ConfigRestored(self.observed.invocation()))
    }

    /// The last resort: ordinary pods matter more than our handlers.
    pub(super) fn strip_config(&mut self) -> Result<()> {
        self.apply(&self.plan_edits(&[])?)?;
        self.advance(ChangeEvent::ConfigStripped)
    }

    /// Planned anew, since someone may have saved the file after it was observed.
    fn plan_edits(&self, extensions: &[ResolvedExtension]) -> Result<Vec<Backup>> {
        let (runtime, version) = self.runtime()?;
        let edits = handlers::plan(self.host, runtime, version, extensions)?.edits.into_iter();
        edits
            .map(|edit| {
                let after = edit.content.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
                Ok(Backup { before: self.host.root.read_text(&edit.path)?, after, path: edit.path })
            })
            .collect()
    }

    fn apply(&mut self, edits: &[Backup]) -> Result<()> {
        edits.iter().try_for_each(|edit| self.write(&edit.path, edit.before.as_ref(), edit.after.as_ref()))
    }

    fn write(&mut self, path: &Path, old: Option<&String>, new: Option<&String>) -> Result<()> {
        let (root, old, new) = (self.host.root, old.map(String::as_bytes), new.map(String::as_bytes));
        match new {
            Some(content) => {
                self.store.track_parents(path)?;
                root.rewrite(path, content, self.runtime().map_or(0o600, |(runtime, _)| runtime.mode_for(path)))?;
            }
            None => root.remove(path)?,
        }
        tracing::info!(file = %path.display(), diff = sandbar_api::text::printable(&masked_diff(path, old, new)), "config changed");
        if self.runtime().is_ok_and(|(runtime, _)| path == unit_drop_in(&runtime.unit)) {
            let failed = |error| Error::new(Reason::HostWriteFailed, format!("cannot reload systemd: {error}"));
            self.host.system.reload().map_err(failed)?;
        }
        Ok(())
    }

    /// The option that we set for Kata keeps the next CRI-O from making its storage private, and undoes nothing.
    pub(super) fn share_storage(&self, subject: &Resolved) {
        let crio = self.runtime().ok().filter(|(runtime, _)| runtime.is_crio());
        let plan = crio.and_then(|(crio, version)| handlers::plan(self.host, crio, version, &subject.extensions).ok());
        let Some(dir) = plan.and_then(|plan| plan.shared_mount) else { return };
        let script = r#"! mountpoint -q "$0" || mount --make-shared "$0""#;
        let command = ["sh", "-c", script, &dir.to_string_lossy()];
        if let Err(error) = self.host.run(Reason::HostWriteFailed, &command, QUERY_TIMEOUT) {
            tracing::warn!(cause = error.message, "CRI-O's storage stays private until the node reboots");
        }
    }

    pub(super) fn check_unedited_config(&self) -> Result<()> {
        self.check_config("as it is now")
    }

    fn check_config(&self, state: &str) -> Result<()> {
        let runtime = self.runtime()?.0;
        let Some(command) = runtime.check_command(self.host.root) else { return Ok(()) };
        let command: Vec<&str> = command.iter().map(String::as_str).collect();
        self.host.run(Reason::RuntimeConfigUnsafe, &command, QUERY_TIMEOUT).map(drop).map_err(|mut error| {
            let words = error.log_tail.as_deref().and_then(|tail| tail.lines().next_back());
            let words = words.unwrap_or(&error.message);
            error.message = format!("{} does not load {} {state}: {words}", runtime.flavor, runtime.config.display());
            error
        })
    }
}
