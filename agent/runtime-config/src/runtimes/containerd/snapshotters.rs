//! Our snapshotters in containerd's words.

use super::file::{V2, V3};
use super::model::Config;
use crate::edit::{Draft, PLATFORMS};
use crate::toml::{self, Node, Table};
use crate::types::{Handler, Release, Result, Snapshotter, SnapshotterKind, snapshotter_socket};

/// Of `config`, the keys that belong to erofs's differ.
const OF_DIFFER: [&str; 3] = ["enable_dmverity", "enable_tar_index", "mkfs_options"];
const DIFFERS: [&str; 3] = ["plugins", "io.containerd.service.v1.diff-service", "default"];

fn wanted(handlers: &[Handler]) -> impl Iterator<Item = (&str, &Snapshotter)> {
    handlers.iter().filter_map(|handler| handler.snapshotter.as_deref().zip(handler.own_snapshotter.as_ref()))
}

/// What must be set that `base` does not say already.
pub(super) fn settings(handlers: &[Handler], base: &Config) -> Table {
    let mut settings = node_wide(handlers, base);
    for (name, snapshotter) in wanted(handlers) {
        let mut own = snapshotter.config.as_deref().and_then(|it| toml::parse(it).ok()).unwrap_or_default();
        match &snapshotter.kind {
            SnapshotterKind::Nydus { root } => {
                own = Table::default();
                own.set(&["type"], "snapshot");
                own.set(&["address"], &*snapshotter_socket(name));
                own.set(&["exports", "root"], &**root);
            }
            SnapshotterKind::Erofs => {
                let differ = ["plugins", "io.containerd.differ.v1.erofs"];
                if base.setting(&[differ[0], differ[1], OF_DIFFER[2]]).is_none_or(Node::is_zero) {
                    let options = Node::texts(["-T0", "--mkfs-time", "--sort=none"]);
                    settings.set(&[differ[0], differ[1], OF_DIFFER[2]], options);
                }
                for (key, value) in OF_DIFFER.into_iter().filter_map(|key| Some((key, own.remove(&[key])?))) {
                    settings.set(&[differ[0], differ[1], key], value);
                }
            }
            SnapshotterKind::Blockfile { scratch_file } => {
                own.set(&["scratch_file"], &**scratch_file);
                own.set(&["fs_type"], "ext4");
                // Or containerd would keep its copy of an earlier size.
                own.set(&["recreate_scratch"], true);
            }
            SnapshotterKind::Devmapper { pool, size_mib } => {
                own.set(&["pool_name"], &**pool);
                own.set(&["base_image_size"], &*format!("{size_mib}MB"));
            }
        }
        settings.set(&table_of(name, snapshotter, base), own);
    }
    without_present(&settings, base)
}

/// Of those, the ones that hold for every pod.
pub(super) fn node_wide(handlers: &[Handler], base: &Config) -> Table {
    let table = base.handler_table();
    let is_migrated = table != V3 || (base.version == 2 && base.setting(V2).is_some());
    let images = if is_migrated { &(if table == V3 { V2 } else { table })[..3] } else { &PLATFORMS[..2] };
    let mut settings = Table::default();
    for (_, Snapshotter { kind, .. }) in wanted(handlers) {
        // An image is pulled for the default snapshotter, and unpacked again from its layers for ours.
        let discards = [images, &["discard_unpacked_layers"]].concat();
        if base.setting(&discards) == Some(&Node::Bool(true)) {
            settings.set(&discards, false);
        }
        if matches!(kind, SnapshotterKind::Nydus { .. }) {
            settings.set(&[images, &["disable_snapshot_annotations"]].concat(), false);
        } else if base.release >= Release(2, 1, 0) {
            // The transfer service unpacks for the default snapshotter only, and fails a pull for another.
            settings.set(&[PLATFORMS[0], PLATFORMS[1], "use_local_image_pull"], true);
        }
        let present = base.setting(&DIFFERS).and_then(|list| if let Node::Array(it) = list { Some(it) } else { None });
        let differs = present.cloned().unwrap_or_else(|| vec!["walking".into()]);
        if *kind == SnapshotterKind::Erofs && !differs.contains(&"erofs".into()) {
            settings.set(&DIFFERS, Node::Array([vec!["erofs".into()], differs].concat()));
        }
    }
    without_present(&settings, base)
}

fn without_present(settings: &Table, base: &Config) -> Table {
    let mut rest = Table::default();
    for (path, value) in settings.leaves().into_iter().filter(|(path, value)| base.setting(path) != Some(value)) {
        rest.set(&path, value.clone());
    }
    rest
}

fn table_of(name: &str, snapshotter: &Snapshotter, base: &Config) -> [String; 2] {
    match snapshotter.kind {
        SnapshotterKind::Nydus { .. } => ["proxy_plugins".to_owned(), name.to_owned()],
        _ if base.version == 1 => ["plugins".to_owned(), name.to_owned()],
        _ => ["plugins".to_owned(), format!("io.containerd.snapshotter.v1.{name}")],
    }
}

/// Refuses to take over one that someone else has set up, whose snapshots would be lost.
pub(in crate::runtimes) fn check_conflicts(draft: &Draft, handlers: &[Handler], base: &Config) -> Result<()> {
    for (name, snapshotter) in wanted(handlers) {
        let [parent, table] = table_of(name, snapshotter, base);
        let mut keys = ["address", "pool_name", "scratch_file"].map(|key| [&*parent, &*table, key]).into_iter();
        if let Some(key) = keys.find(|key| base.setting(key).is_some_and(|value| !value.is_zero())) {
            let cause = format_args!(
                "someone else sets up the snapshotter {name}; remove that, or take it out of the extension's \
                 snapshotters and the handler uses theirs"
            );
            return Err(draft.refuse(&base.paths(), &key, cause));
        }
    }
    Ok(())
}
