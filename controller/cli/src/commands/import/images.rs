//! How kata-deploy gets an image to a guest: through a snapshotter, or by a pull inside the guest.

use anyhow::Result;
use sandbar_api::{Handler, Snapshotter, SnapshotterType};
use toml_edit::{DocumentMut, Item, TableLike, value};

use super::settings::{Path, Settings, entry_for};
use crate::commands::bundle::Notes;
use crate::commands::releases::kata::{Shim, Version};
use crate::commands::releases::nydus;

const EROFS: &str = "erofs";
const EROFS_PLUGINS: [&str; 2] = ["io.containerd.snapshotter.v1.erofs", "io.containerd.differ.v1.erofs"];
/// Of the differ's settings, those that a snapshotter's `config` takes.
const OF_DIFFER: [&str; 3] = ["enable_dmverity", "enable_tar_index", "mkfs_options"];
const GUEST_PULL: &str = "guest-pull";

/// What holds for all shims.
pub struct Images {
    /// The snapshotters that go away with kata-deploy, and that sandbar sets up in its place.
    set_up: Vec<String>,
    /// Whether the chart's table of shims gives each its defaults.
    has_table: bool,
    /// `shim:snapshotter`.
    snapshotters: Vec<String>,
    /// `shim:guest-pull`, for CRI-O.
    pull_types: Vec<String>,
    forced: Vec<String>,
}

/// One handler's settings.
pub struct Choice {
    snapshotter: Option<String>,
    guest_pull_on_containerd: bool,
    guest_pull_on_crio: bool,
}

impl Images {
    pub fn read(settings: &mut Settings, version: &Version, has_table: bool) -> Result<Self> {
        let by_default = settings.peek(&["snapshotter", "setup"]).is_null() && version.is_since(3, 29);
        let mut set_up = settings.words(&["snapshotter", "setup"])?;
        set_up.extend(settings.words(&["env", "_experimentalSetupSnapshotter"])?);
        set_up.extend(by_default.then(|| "nydus".to_owned()));
        Ok(Self {
            set_up,
            has_table,
            snapshotters: settings.words(&["env", "snapshotterHandlerMapping"])?,
            pull_types: settings.words(&["env", "pullTypeMapping"])?,
            forced: settings.words(&["env", "_experimentalForceGuestPull"])?,
        })
    }

    pub fn of_shim(&self, settings: &mut Settings, shim: &Shim) -> Result<Choice> {
        let (name, by_default) = (shim.0.as_str(), self.has_table && shim.pulls_in_guest());
        let mapped = |entries: &[String]| entries.iter().find_map(|entry| entry_for(name, ':', entry));
        let path = ["shims", name, "containerd", "snapshotter"];
        // An empty text takes the default away.
        let usual = (settings.peek(&path).is_null()).then_some(if name == "fc" {
            Some("devmapper")
        } else {
            by_default.then_some("nydus")
        });
        Ok(Choice {
            snapshotter: settings.text(&path)?.or(mapped(&self.snapshotters)).or(usual.flatten().map(str::to_owned)),
            guest_pull_on_containerd: (settings.flag(&["shims", name, "containerd", "forceGuestPull"])?)
                .unwrap_or(self.forced.contains(&shim.0)),
            guest_pull_on_crio: (settings.flag(&["shims", name, "crio", "guestPull"])?)
                .unwrap_or(by_default || mapped(&self.pull_types).is_some_and(|it| it == GUEST_PULL)),
        })
    }

    pub fn apply(&self, choice: Choice, handler: &mut Handler, notes: &mut Notes) {
        let name = &handler.name;
        let is_kata_deploys =
            |it: &String| it.starts_with("nydus-for-kata") || it == "nydus" && self.set_up.contains(it);
        handler.guest_pull = choice.guest_pull_on_containerd;
        // Under CRI-O, sandbar's nydus stands for a guest pull.
        if choice.snapshotter.as_ref().is_some_and(is_kata_deploys) {
            handler.snapshotter = Some(nydus::NAME.to_owned());
            return;
        }
        if choice.guest_pull_on_crio && !handler.guest_pull {
            handler.guest_pull = choice.snapshotter.as_ref().is_none_or(|it| it.starts_with("nydus"));
            notes.to_check.push(if handler.guest_pull {
                format!("{name}: guestPull holds under containerd too, where kata-deploy's setting was for CRI-O only.")
            } else {
                format!("{name}: for nodes with CRI-O, set guestPull in place of its snapshotter.")
            });
        }
        match choice.snapshotter.as_deref() {
            Some("devmapper") => notes.to_check.push(format!(
                "{name}: nodes must have devmapper already. For sandbar to make the thin pool, add `{{name: devmapper, \
                 type: Devmapper, device: /dev/...}}` to the extension's snapshotters."
            )),
            Some(own) if own != EROFS || !self.sets_up_erofs() => {
                notes
                    .to_check
                    .push(format!("{name}: kata-deploy did not set up {own}, so nodes must have it already."));
            }
            _ => {}
        }
        handler.snapshotter = choice.snapshotter;
    }

    fn sets_up_erofs(&self) -> bool {
        self.set_up.iter().any(|name| name == EROFS)
    }

    /// Those that the handlers use, of the ones that kata-deploy set up.
    pub fn snapshotters(&self, settings: &mut Settings, version: &Version, used: &[&str]) -> Result<Vec<Snapshotter>> {
        let mut all = Vec::from_iter(used.contains(&nydus::NAME).then(nydus::snapshotter));
        let mut config = erofs_config(settings, version)?;
        if used.contains(&EROFS) && self.sets_up_erofs() {
            take_erofs_drop_in(settings, &mut config);
            all.push(Snapshotter {
                config: Some(config.to_string()),
                ..Snapshotter::new(EROFS, SnapshotterType::Erofs)
            });
        }
        Ok(all)
    }
}

pub fn of_custom(settings: &mut Settings, entry: Path) -> Result<Choice> {
    Ok(Choice {
        snapshotter: settings.text(&[entry, &["containerd", "snapshotter"]].concat())?,
        guest_pull_on_containerd: false,
        guest_pull_on_crio: settings.text(&[entry, &["crio", "pullType"]].concat())?.is_some_and(|it| it == GUEST_PULL),
    })
}

/// What that release of kata-deploy writes.
fn erofs_config(settings: &mut Settings, version: &Version) -> Result<DocumentMut> {
    let mut is_second = |key, [first, second]: [&str; 2]| match settings.text(&["snapshotter", key])? {
        Some(word) if word != first && word != second => {
            Err(settings.mistake(&["snapshotter", key], &format!("this must be {first} or {second}")))
        }
        word => Ok(word.is_some_and(|word| word == second)),
    };
    let in_memory = is_second("erofsSnapshotterMode", ["disk", "memory"])?;
    let is_unmerged = is_second("erofsMergeMode", ["merged", "unmerged"])?;
    let mut config = DocumentMut::new();
    (config["enable_fsverity"], config["set_immutable"]) = (value(true), value(true));
    if version.is_since(3, 29) {
        config["default_size"] = value(if in_memory { "0" } else { "10G" });
        if !is_unmerged {
            config["max_unmerged_layers"] = value(i64::from(!version.is_since(3, 32)));
        }
    }
    if settings.flag(&["snapshotter", "erofsDmverity"])? == Some(true) {
        (config["dmverity_mode"], config["enable_dmverity"]) = (value("on"), value(true));
    }
    Ok(config)
}

/// The user's drop-in wins, as it does under kata-deploy. It is left to be listed if it holds anything else.
fn take_erofs_drop_in(settings: &mut Settings, config: &mut DocumentMut) {
    let path = ["containerd", "userDropIn"];
    let Some(Ok(drop_in)) = settings.peek(&path).as_str().map(str::parse::<DocumentMut>) else { return };
    let mut is_whole = drop_in.iter().all(|(key, _)| matches!(key, "plugins" | "version"));
    for (plugin, table) in drop_in.get("plugins").and_then(Item::as_table_like).into_iter().flat_map(TableLike::iter) {
        for (key, item) in table.as_table_like().into_iter().flat_map(TableLike::iter) {
            let is_taken = plugin == EROFS_PLUGINS[0] && key != "root_path"
                || plugin == EROFS_PLUGINS[1] && OF_DIFFER.contains(&key);
            match item.as_value().filter(|_| is_taken) {
                Some(own) => config[key] = value(own.clone().decorated(" ", "")),
                None => is_whole = false,
            }
        }
    }
    if is_whole {
        settings.take(&path);
    }
}
