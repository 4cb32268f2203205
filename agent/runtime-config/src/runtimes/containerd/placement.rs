//! Chooses the file that gets our handlers: the first, from best to worst, that changes nothing else.

use std::path::{Path, PathBuf};

use super::file::HANDLER_TABLES;
use super::handlers::handler_tables;
use super::model::Config;
use super::{imports, snapshotters};
use crate::edit::{self, DROP_IN_STEM, Draft, Registration, glob};
use crate::toml::dotted;
use crate::types::{Error, Result, Wanted, file_name, parent};

/// What may be done to the main file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::runtimes) enum Freedom {
    All,
    /// It is made from a template, which can only be appended to.
    Append,
    /// The same, and the handlers are in the template already: moving them would cost a restart.
    AppendAgain,
}

#[derive(Clone)]
pub(in crate::runtimes) struct Placement {
    pub file: PathBuf,
    pub registration: Registration,
    version: i64,
    how: How,
}

#[derive(Clone)]
enum How {
    Append,
    Inline,
    /// Append, and add the pattern to the imports of the main file.
    Import {
        main: PathBuf,
        pattern: String,
    },
}

impl Placement {
    /// `base` is what the draft loads as, with nothing of ours in it.
    pub fn choose(draft: &Draft, base: &Config, wanted: &Wanted, freedom: Freedom) -> Result<Self> {
        base.check_usable(draft)?;
        base.check_unlabelled(draft, wanted)?;
        edit::check_conflicts(draft, &base.paths(), HANDLER_TABLES, wanted)?;
        snapshotters::check_conflicts(draft, wanted.handlers, base)?;
        if wanted.has("runc") && base.defines("runc") {
            return Err(Error::conflict(&base.main, None, "runc"));
        }
        let mut registration = handler_tables(base.handler_table(), wanted.handlers, base);
        let places = if base.release.0 == 1 {
            // Only the last file to mention the CRI counts, and its list of handlers replaces the built-in one.
            let owner = base.files.iter().rfind(|file| file.tree.get(&registration.table[..2]).is_some());
            registration.with_runc = owner.is_none_or(|file| file.tree.get(registration.table).is_none());
            let file = owner.map_or(&base.main, |file| &file.path);
            if wanted.shipped_files.contains(file) {
                let cause = "containerd 1 takes all CRI settings from this file, which belongs to the extension's \
                             package; move them to the main file and stop importing it, or upgrade to containerd 2";
                return Err(Error::unsafe_config(file, None, cause));
            }
            let inline = (freedom == Freedom::All || *file != base.main).then(|| (file.clone(), How::Inline));
            [(file.clone(), How::Append)].into_iter().chain(inline).collect()
        } else {
            merging_places(base, freedom)
        };

        let blamed = places.last().filter(|_| base.release.0 == 1).map_or(&base.main, |(file, _)| file).clone();
        let is_writable = |path: &Path| draft.host().is_writable(path);
        for (file, how) in places {
            if !is_writable(&file) || (matches!(how, How::Import { .. }) && !is_writable(&base.main)) {
                continue;
            }
            let placement = Self { file, registration: registration.clone(), version: base.version, how };
            let mut trial = draft.clone();
            let loaded = placement.apply(&mut trial).and_then(|()| Config::load(&trial, &base.main, base.release));
            if let Some(target) = loaded.ok().filter(|target| target.is_only_added(base, &registration)) {
                target.check_default_handler(draft)?;
                return Ok(placement);
            }
        }
        if !is_writable(&blamed) {
            let cause = "it is read-only, and no other file can take the handlers; start containerd with --config and \
                         a copy that can be written";
            return Err(Error::unsafe_config(&blamed, None, cause));
        }
        let settings = registration.settings.leaves();
        if let Some((key, _)) = settings.iter().find(|(key, _)| base.setting(key).is_some()) {
            let cause =
                format_args!("a snapshotter needs another {}, which cannot be set here; remove it", dotted(key));
            return Err(draft.refuse(&base.paths(), key, cause));
        }
        let cause = "handlers cannot be added without changing other settings; write the CRI plugin's tables with \
                     [headers], in the file's own version";
        Err(draft.refuse(&[blamed], &registration.table[..2], cause))
    }

    pub fn apply(&self, draft: &mut Draft) -> Result<()> {
        match &self.how {
            How::Inline if self.registration.insert_inline(draft, &self.file) => return Ok(()),
            How::Import { main, pattern } => edit::add_import(draft, main, pattern)?,
            How::Inline | How::Append => {}
        }
        self.registration.append(draft, &self.file, &format!("version = {}\n", self.version))
    }
}

/// containerd 2 merges its imports, so a small drop-in is safe.
fn merging_places(base: &Config, freedom: Freedom) -> Vec<(PathBuf, How)> {
    let patterns = base.files.iter().flat_map(|file| {
        file.tree.texts(&["imports"]).into_iter().map(|entry| imports::absolute(&file.path, entry, base.release))
    });
    let mut places: Vec<_> = patterns.filter_map(|pattern| Some((drop_in(&pattern)?, How::Append))).take(8).collect();
    let in_main = (base.main.clone(), How::Append);
    match freedom {
        Freedom::AppendAgain => places.insert(0, in_main),
        Freedom::Append => places.push(in_main),
        Freedom::All => {
            // A pattern, because containerd does not start if the file behind a plain path is lost.
            let stem = parent(&base.main).join(DROP_IN_STEM);
            let how = How::Import { main: base.main.clone(), pattern: format!("{}*.toml", stem.display()) };
            let imported = (stem.with_extension("toml"), how);
            match base.files.first().map(|root| root.tree.get(&["imports"])) {
                None => places.push(in_main),
                Some(None) => places.extend([in_main, imported]),
                Some(Some(_)) => places.extend([imported, in_main]),
            }
        }
    }
    places
}

/// A name for our file that the pattern is likely to match.
fn drop_in(pattern: &Path) -> Option<PathBuf> {
    let (before, after) = file_name(pattern).split_once('*')?;
    let path =
        parent(pattern).join(format!("{before}50-{DROP_IN_STEM}{}", if after.is_empty() { ".toml" } else { after }));
    (!glob::is_pattern(path.to_str()?)).then_some(path)
}
