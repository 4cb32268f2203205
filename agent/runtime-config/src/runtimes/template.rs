//! containerd under a distribution that makes its main file from a template at every start.
//!
//! A template need not be TOML, so a change is tried on the file that was last made from it.

use std::path::{Path, PathBuf};

use super::containerd::{self, Config, Freedom, HANDLER_TABLES, Placement};
use crate::edit::{self, Draft};
use crate::toml::{dotted, meaning};
use crate::types::{Error, Plan, Result, Wanted};

pub(super) struct Templated<'a> {
    pub rendered: &'a Path,
    /// Every template that may hold something of ours.
    pub templates: &'a [PathBuf],
    pub leftovers: &'a [PathBuf],
    /// The distribution's other files that a restart loads.
    pub settings: &'a [PathBuf],
}

impl Templated<'_> {
    /// `append` puts into the template what would go at the end of the rendered file.
    pub fn change(
        &self,
        draft: &mut Draft,
        wanted: &Wanted,
        append: impl FnOnce(&mut Draft, &Config, Placement) -> Result<()>,
    ) -> Result<Plan> {
        let release = containerd::release(wanted)?;
        let imported = containerd::survey(draft, self.rendered, release).split_off(1);
        let mut registered = edit::strip_all(draft, self.templates, HANDLER_TABLES, wanted.own_dir)?;
        let freedom = if registered.is_empty() { Freedom::Append } else { Freedom::AppendAgain };
        let others = [&imported, self.leftovers].concat();
        registered.extend(edit::strip_all(draft, &others, HANDLER_TABLES, wanted.own_dir)?);

        let mut next_start = draft.clone();
        let base = containerd::strip(&mut next_start, self.rendered, release, wanted, &[])
            .and_then(|_| Config::load(&next_start, self.rendered, release));
        let mut plan = base.as_ref().map(|base| base.findings(&next_start, wanted)).unwrap_or_default();
        plan.others.files = [self.templates, &imported, self.settings].concat();
        plan.others.files.retain(|path| draft.peek(path).is_some());
        plan.others.meaning = plan.others.files.iter().filter_map(|path| Some(meaning(&draft.peek(path)?))).collect();
        if wanted.handlers.is_empty() {
            if let Some(base) = base.ok().filter(|_| !registered.is_empty()) {
                base.check_default_handler(&next_start)?;
            }
            return Ok(Plan { registered, ..plan });
        }

        if draft.read(self.rendered)?.is_none() {
            let cause = "the file is missing, so the node's settings are unknown; restart the runtime, which makes it";
            return Err(Error::unsafe_config(self.rendered, None, cause));
        }
        edit::check_conflicts(draft, self.templates, HANDLER_TABLES, wanted)?;
        let base = base?;
        let placement = Placement::choose(&next_start, &base, wanted, freedom)?;
        if placement.file == self.rendered {
            self.check_settings(&next_start, &placement)?;
            append(draft, &base, placement)?;
        } else {
            placement.apply(draft)?;
        }
        Ok(Plan { registered, ..plan })
    }

    /// A table that comes from the distribution's own base cannot be begun again, nor a key of it replaced.
    fn check_settings(&self, stripped: &Draft, placement: &Placement) -> Result<()> {
        let has = |file: &Path, key: &[&str]| stripped.peek(file).is_some_and(|bytes| edit::has_place(&bytes, key));
        let settings = placement.registration.settings.leaves();
        let is_in_base = |key: &[&str]| has(self.rendered, key) && !self.templates.iter().any(|it| has(it, key));
        let Some((key, value)) = settings.iter().find(|(key, _)| is_in_base(key)) else { return Ok(()) };
        let cause = format_args!(
            "a snapshotter needs {} = {value}, which cannot be laid over the distribution's base template; upgrade to \
             a release that imports drop-ins, or write a whole template",
            dotted(key)
        );
        Err(Error::unsafe_config(self.rendered, None, cause))
    }
}
