//! The edits that leave exactly the wanted handlers registered.

use crate::edit::{Draft, is_own_drop_in};
use crate::runtimes;
use crate::toml::meaning;
use crate::types::{Edit, Error, Files, Plan, Result, Runtime, Wanted};

pub fn plan(runtime: &Runtime, files: &dyn Files, wanted: &Wanted) -> Result<Plan> {
    wanted.check()?;
    let mut draft = Draft::new(files);
    let mut plan = runtimes::change(runtime, &mut draft, wanted)?;
    plan.registered.sort();
    plan.registered.dedup();

    let (mut writes, mut removals) = (Vec::new(), Vec::new());
    for (path, content) in draft.changes() {
        match (draft.original(path)?, content) {
            (old, new) if old == *new => continue,
            // A restart is too high a price for the place of a block or the spelling of a value.
            (Some(old), Some(new)) if !wanted.handlers.is_empty() && meaning(&old) == meaning(new) => continue,
            (_, Some(_)) => writes.push(Edit { path: path.clone(), content: content.clone() }),
            (_, None) => removals.insert(0, Edit { path: path.clone(), content: None }),
        }
        if !files.is_writable(path) {
            return Err(Error::unsafe_config(path, None, "it must change, but is read-only; make it writable"));
        }
    }
    // A file comes before the import or the unit that names it, and goes after it. A unit's path sorts last.
    writes.sort_by_key(|edit| !is_own_drop_in(&edit.path));
    plan.edits = [writes, removals].concat();

    plan.watch = draft.paths_seen();
    // An edit is followed by a restart, which would run as root whatever these files name.
    for path in plan.watch.iter().filter(|_| !plan.edits.is_empty()) {
        files.check_trusted(path).map_err(|cause| Error::unsafe_config(path, None, cause))?;
    }
    Ok(plan)
}
