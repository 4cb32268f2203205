//! What containerd makes of its files.
//!
//! | Release | A plugin's section in an import | Versions of the files |
//! |---|---|---|
//! | 1.6, 1.7 | replaces the whole section | the last one stated holds for all |
//! | 2.0 to 2.2 | is merged | the last one stated holds for all, and the sum is migrated |
//! | 2.3 and later | is merged | each file is migrated before it is merged |

use std::path::{Path, PathBuf};

use super::file::{File, HANDLER_TABLES, MIGRATES_EACH_FILE, V1, V2, V3, check_plugin_names, read, read_all};
use super::snapshotters;
use crate::edit::{Draft, PLATFORMS, Registration, built_in_runc};
use crate::runtimes::common::check_unlabelled;
use crate::toml::{Node, Table, dotted};
use crate::types::{OthersConfig, Plan, Release, Result, Wanted};

const IN_EFFECT: &str = "the CRI's settings in effect";
const DEFAULT_NAME: [&str; 2] = ["containerd", "default_runtime_name"];
/// containerd 2 ignores these in version 2 unless there is a table of handlers beside them. Adding that table could
/// so change the whole node's snapshotter.
const MIGRATED_WITH_HANDLERS: [&str; 3] = ["snapshotter", "disable_snapshot_annotations", "discard_unpacked_layers"];

pub(in crate::runtimes) struct Config {
    pub release: Release,
    pub main: PathBuf,
    /// The version that a further file must state so as to change nothing.
    pub version: i64,
    /// In the order of loading. Empty if the main file is missing.
    pub(super) files: Vec<File>,
    merged: Table,
    /// The settings of the CRI's runtime service, but for its handlers.
    cri: Table,
    handlers: Table,
}

impl Config {
    /// Refuses what containerd would not load.
    pub fn load(draft: &Draft, main: &Path, release: Release) -> Result<Self> {
        Self::merge(draft, main, read_all(draft, main, release)?, release)
    }

    /// The files as k0s joins them: merged key by key over its defaults, whatever containerd's release.
    pub fn load_patches(draft: &Draft, dir: &Path, paths: &[PathBuf], release: Release) -> Result<Self> {
        let mut files = Vec::new();
        for path in paths {
            files.extend(read(draft, path, release)?);
        }
        let mut config = Self::merge(draft, dir, files, MIGRATES_EACH_FILE)?;
        config.release = release;
        Ok(config)
    }

    fn merge(draft: &Draft, main: &Path, files: Vec<File>, release: Release) -> Result<Self> {
        let states_1 = |file: &File| release.0 == 1 && file.tree.get(&["version"]) == Some(&Node::Integer(1));
        let last_stated = files.iter().rfind(|file| file.version > 1 || states_1(file)).map(|file| file.version);
        let version = match files.first() {
            None if release.0 == 1 => 2,
            Some(_) if release.0 == 1 => last_stated.unwrap_or(1),
            Some(root) if release >= MIGRATES_EACH_FILE && root.version > 1 => root.version,
            _ => last_stated.unwrap_or(3),
        };
        let mut merged = Table::default();
        for file in &files {
            check_plugin_names(draft, file, version, release)?;
            let mut tree = file.tree.clone();
            if release.0 == 1 {
                file.tree.keys(&["plugins"]).for_each(|plugin| drop(merged.remove(&["plugins", plugin])));
            } else if let Some(cri) = (file.version == 1).then(|| tree.remove(&V1[..2])).flatten() {
                tree.set(&V2[..2], cri);
            }
            if release >= MIGRATES_EACH_FILE && file.version <= 2 {
                migrate(&mut tree);
            }
            merged.merge(tree);
        }
        if release.0 > 1 && release < MIGRATES_EACH_FILE && version == 2 {
            migrate(&mut merged);
        }

        let table = if release.0 > 1 { V3 } else { table_of(version) };
        let mut cri = merged.table(&table[..2]).cloned().unwrap_or_default();
        let mut handlers = Table::default();
        if release.0 > 1 || cri.get(&table[2..]).is_none() {
            handlers.set(&["runc"], built_in_runc());
        }
        handlers.merge(cri.table(&table[2..]).cloned().unwrap_or_default());
        cri.remove(&table[2..]);
        Ok(Self { release, main: main.into(), version, files, merged, cri, handlers })
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.files.iter().map(|file| file.path.clone()).collect()
    }

    pub(super) fn handler_table(&self) -> &'static [&'static str] {
        if self.version != 2 || self.release.0 == 1 {
            return table_of(self.version);
        }
        let has = |key: &[&str]| self.files.iter().any(|file| file.tree.get(key).is_some());
        let would_wake = !has(V2) && MIGRATED_WITH_HANDLERS.iter().any(|key| has(&[&V2[..3], &[key]].concat()));
        // Migration lets the new name win, so beside it what we put under the old one would be lost.
        if has(V3) || would_wake { V3 } else { V2 }
    }

    fn default_handler(&self) -> &str {
        self.cri.text(&DEFAULT_NAME).unwrap_or("runc")
    }

    /// What a plan tells of this configuration, which holds nothing of ours.
    pub fn findings(&self, draft: &Draft, wanted: &Wanted) -> Plan {
        let meaning = [self.settings(), self.handlers.clone()].map(|table| table.inline_pairs(&[])).join("\n");
        let has_both = |plugin: &&&str| {
            let registry = self.merged.table(&["plugins", plugin, "registry"]);
            registry.is_some_and(|it| it.text(&["config_path"]).is_some() && it.keys(&["mirrors"]).next().is_some())
        };
        let fatal = [table_of(self.version)[1], PLATFORMS[1]].iter().find(has_both).map(|plugin| {
            let cause = "containerd serves no CRI with registry.mirrors beside registry.config_path; remove one";
            draft.refuse(&self.paths(), &["plugins", plugin, "registry", "mirrors"], cause)
        });
        let others = OthersConfig { meaning, files: self.paths(), fatal };
        Plan { systemd_cgroup: self.systemd_cgroup(), node_wide: self.node_wide(wanted), others, ..Plan::default() }
    }

    pub fn node_wide(&self, wanted: &Wanted) -> Vec<String> {
        let settings = snapshotters::node_wide(wanted.handlers, self);
        settings.leaves().into_iter().map(|(path, value)| format!("{} = {value}", dotted(&path))).collect()
    }

    /// As the files have it.
    pub(super) fn setting(&self, path: &[&str]) -> Option<&Node> {
        self.merged.get(path)
    }

    pub fn check_unlabelled(&self, draft: &Draft, wanted: &Wanted) -> Result<()> {
        let mut keys = HANDLER_TABLES.iter().rev().map(|table| [table[0], table[1], "enable_selinux"]);
        let key = keys.find(|key| self.files.iter().any(|file| file.tree.is_true(key)));
        let key = key.filter(|_| self.cri.is_true(&["enable_selinux"]));
        key.map_or(Ok(()), |key| check_unlabelled(draft, wanted, &self.paths(), &key))
    }

    pub fn systemd_cgroup(&self) -> bool {
        self.handlers.is_true(&[self.default_handler(), "options", "SystemdCgroup"])
            || self.cri.is_true(&["containerd", "default_runtime", "options", "SystemdCgroup"])
            || (self.release.0 == 1 && self.cri.is_true(&["systemd_cgroup"]))
    }

    /// Without its default handler containerd starts, but serves no CRI.
    pub fn check_default_handler(&self, draft: &Draft) -> Result<()> {
        let old_style =
            self.release.0 == 1 && self.cri.text(&["containerd", "default_runtime", "runtime_type"]).is_some();
        if old_style || self.handlers.get(&[self.default_handler()]).is_some() {
            return Ok(());
        }
        let mut keys = HANDLER_TABLES.iter().map(|table| [&table[..2], &DEFAULT_NAME].concat());
        let key = keys.find(|key| self.files.iter().any(|file| file.tree.get(key).is_some())).unwrap_or_default();
        let cause = "the default handler would not be defined, so containerd would serve no CRI; define it, or set \
                     default_runtime_name to a handler that stays";
        Err(draft.refuse(&[vec![self.main.clone()], self.paths()].concat(), &key, cause))
    }

    /// Refuses a configuration that loads, but that a handler cannot be added to.
    pub fn check_usable(&self, draft: &Draft) -> Result<()> {
        for file in &self.files {
            let names: &[&str] = match self.release.0 {
                1 => &table_of(self.version)[1..2],
                _ => &[V1[1], V2[1], V3[1], PLATFORMS[1]],
            };
            if file.tree.texts(&["disabled_plugins"]).iter().any(|plugin| names.contains(plugin)) {
                let cause = "the CRI plugin is disabled, so this cannot be the kubelet's runtime; name the right one \
                             with --runtime-socket and --runtime-config";
                return Err(file.refuse(draft, &["disabled_plugins"], cause));
            }
        }
        // 2.1 ignores the CRI's settings in such a file, and other releases migrate them.
        let unversioned =
            self.files.first().filter(|root| self.release.0 > 1 && root.version == 1 && self.version != 2);
        for (root, table) in unversioned.into_iter().flat_map(|root| [(root, V1), (root, V2)]) {
            if root.tree.get(&table[..2]).is_some() {
                let cause = "the file is in version 1, whose CRI settings not every containerd 2 applies; convert it \
                             with `containerd config migrate`";
                return Err(root.refuse(draft, &table[..2], cause));
            }
        }
        Ok(())
    }

    pub fn defines(&self, name: &str) -> bool {
        self.handlers.get(&[name]).is_some()
    }

    /// Whether this is the base with the registration's handlers, and with no other difference.
    pub fn is_only_added(&self, base: &Self, added: &Registration) -> bool {
        let (mut handlers, mut expected, mut found) = (base.handlers.clone(), base.settings(), self.settings());
        handlers.merge(added.handlers.clone());
        expected.set(&PLATFORMS, added.platforms.clone());
        for (path, _) in added.settings.leaves() {
            // Those of the CRI show in three places.
            let within = path.get(2..).filter(|within| within.first() == Some(&V3[2]));
            let copies = within.into_iter().flat_map(|within| [&V3[..2], &[IN_EFFECT]].map(|it| [it, within].concat()));
            for copy in copies.chain([path.clone()]) {
                expected.remove(&copy);
                found.remove(&copy);
            }
        }
        self.handlers.includes(&added.handlers)
            && self.merged.includes(&added.settings)
            && (&handlers, expected.without_empty_tables()) == (&self.handlers, found.without_empty_tables())
    }

    pub(super) fn acts_like(&self, other: &Self) -> bool {
        // A tool that writes back what containerd dumps spells out every default.
        let essence = |config: &Self| {
            let mut handlers = config.handlers.clone();
            handlers
                .prune(&|key, value| value.is_zero() || (key.starts_with("sandbox") && *value == "podsandbox".into()));
            (handlers, config.settings())
        };
        essence(self) == essence(other)
    }

    /// Everything that has an effect, but for the handlers.
    fn settings(&self) -> Table {
        let mut settings = self.merged.clone();
        for key in HANDLER_TABLES.iter().copied().chain([&["version"][..], &["imports"]]) {
            settings.remove(key);
        }
        settings.set(&[IN_EFFECT], self.cri.clone());
        settings.without_empty_tables()
    }
}

fn table_of(version: i64) -> &'static [&'static str] {
    match version {
        1 => V1,
        2 => V2,
        _ => V3,
    }
}

/// Version 2 to 3: the keys of the CRI and of its `containerd` table move to the new plugin, unless they are there.
fn migrate(tree: &mut Table) {
    for depth in [3, 2] {
        let Some(mut section) = tree.table(&V2[..depth]).cloned() else { continue };
        if let Some(Node::Table(new)) = tree.remove(&V3[..depth]) {
            section.0.extend(new.0);
        }
        tree.set(&V3[..depth], section);
    }
}
