//! kata-deploy's shims, as handlers and RuntimeClasses. Newer charts have a `shims` table, and older ones lists in `env`.

use anyhow::{Result, bail};
use sandbar_api::{Handler, kata};
use serde_json::Value;
use toml_edit::{Array, DocumentMut, Item, Table};

use super::selection::is_kata_deploys;
use super::settings::{Path, Settings};
use crate::commands::bundle::{Class, Notes};
use crate::commands::releases::Arch;
use crate::commands::releases::kata::{Shim, Version};
use crate::parse::{args, manifest};

/// Of all that the chart turns on by default, these need nothing more of a node than KVM.
const USUAL: [&str; 4] = ["qemu", "qemu-runtime-rs", "clh", "dragonball"];
const SHIM_FIELDS: &[&str] =
    &["enabled", "dropIn", "supportedArches", "allowedHypervisorAnnotations", "containerd", "runtimeClass"];

/// A handler, and the shim whose files it needs.
pub struct Offer {
    pub shim: Shim,
    pub handler: Handler,
}

/// What holds for all shims.
struct Shared {
    suffix: Option<String>,
    overhead: bool,
    /// `name`, or `shim:name`.
    annotations: Vec<String>,
    /// `shim:snapshotter`.
    snapshotters: Vec<String>,
}

pub fn convert(
    settings: &mut Settings,
    version: &Version,
    arches: &[Arch],
    notes: &mut Notes,
) -> Result<(Vec<Offer>, Vec<Class>)> {
    let shared = Shared {
        suffix: settings.text(&["env", "multiInstallSuffix"])?,
        overhead: settings.flag(&["runtimeClasses", "overheadEnabled"])?.unwrap_or(true),
        annotations: settings.words(&["env", "allowedHypervisorAnnotations"])?,
        snapshotters: settings.words(&["env", "snapshotterHandlerMapping"])?,
    };
    let (mut offers, mut classes) = (Vec::new(), Vec::new());
    for shim in chosen(settings, arches, notes)? {
        let (offer, class) = standard(settings, shim, &shared, notes)?;
        offers.push(offer);
        classes.push(class);
    }
    let alias = default_class(settings, version, arches, &classes, notes)?;
    classes.extend(alias.filter(|_| shared.suffix.is_none()));
    if settings.flag(&["customRuntimes", "enabled"])? == Some(true) {
        for name in settings.keys(&["customRuntimes", "runtimes"]) {
            if let Some((offer, class)) = custom(settings, &["customRuntimes", "runtimes", &name], notes)? {
                offers.push(offer);
                classes.push(class);
            }
        }
    } else {
        settings.take(&["customRuntimes"]);
    }
    let switches = [settings.flag(&["runtimeClasses", "enabled"])?, settings.flag(&["env", "createRuntimeClasses"])?];
    if switches.contains(&Some(false)) {
        let text = "The RuntimeClasses are printed though kata-deploy made none: yours must select the same label.";
        notes.to_check.push(text.to_owned());
    }
    if offers.is_empty() {
        bail!("the values turn on no shim that sandbar can install\n{}", notes.render());
    }
    if let Some(offer) = offers.iter().find(|offer| args::name(&offer.handler.name).is_err()) {
        bail!("the values give the handler \"{}\"; use lower-case letters, digits and dashes", offer.handler.name);
    }
    detach(settings, &shared, &mut offers, &mut classes, notes);
    Ok((offers, classes))
}

/// Takes out the labels, snapshotters and paths that go away with kata-deploy.
fn detach(settings: &Settings, shared: &Shared, offers: &mut [Offer], classes: &mut [Class], notes: &mut Notes) {
    for class in classes {
        for (label, _) in class.node_selector.extract_if(.., |label, _| is_kata_deploys(label, settings)) {
            let text =
                format!("the RuntimeClass {}: {label} goes away with kata-deploy, so it is not selected", class.name);
            notes.not_carried.push(text);
        }
    }
    let lists = [settings.peek(&["snapshotter", "setup"]), settings.peek(&["env", "_experimentalSetupSnapshotter"])];
    // Charts with the table of shims set up nydus unless they are told otherwise.
    let by_default = lists[0].is_null() && !settings.peek(&["shims"]).is_null();
    let is_set_up = |name: &mut String| {
        name.starts_with("nydus-for-kata")
            || by_default && name == "nydus"
            || lists.iter().any(|list| list.to_string().contains(&*name))
    };
    let prefix = settings.peek(&["env", "installationPrefix"]).as_str().unwrap_or_default().trim_end_matches('/');
    let suffix = shared.suffix.as_ref().map(|suffix| format!("-{suffix}")).unwrap_or_default();
    let (theirs, usual) = (format!("{prefix}{}{suffix}/", kata::PREFIX), format!("{}/", kata::PREFIX));
    for Offer { handler, .. } in offers {
        if let Some(name) = handler.snapshotter.take_if(is_set_up) {
            notes.not_carried.push(format!("{}: the snapshotter {name} goes away with kata-deploy", handler.name));
        }
        // The agent moves the usual prefix to its own copy.
        handler.config = handler.config.as_ref().map(|config| config.replace(&theirs, &usual));
    }
}

/// A node opens only when every handler works, so a shim with special needs is carried only if it was asked for.
fn chosen(settings: &mut Settings, arches: &[Arch], notes: &mut Notes) -> Result<Vec<Shim>> {
    settings.refuse_misspelt(&["shims"], &["disableAll"])?;
    let listed = settings.words(&["env", "shims"])?;
    let on_by_default = settings.flag(&["shims", "disableAll"])? != Some(true) && listed.is_empty();
    let mut names = listed.clone();
    let in_table = settings.keys(&["shims"]).into_iter().filter(|name| name != "disableAll");
    for name in USUAL.map(str::to_owned).into_iter().chain(in_table) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    if on_by_default {
        let text = "kata-deploy turns on all its shims by default. Only general ones are carried over: set \
                    `enabled: true` on any other that you use, and remove those that you do not.";
        notes.to_check.push(text.to_owned());
    }

    let mut chosen = Vec::new();
    for name in names {
        let (shim, entry) = (Shim(name.clone()), ["shims", &name]);
        settings.refuse_misspelt(&entry, SHIM_FIELDS)?;
        let is_listed = listed.contains(&name);
        let asked = settings.flag(&["shims", &name, "enabled"])?.or(is_listed.then_some(true));
        let supported = settings.words(&["shims", &name, "supportedArches"])?;
        let runs_on = |arch: &Arch| match &supported[..] {
            [] => *arch == Arch::Amd64 || asked == Some(true) || shim.hypervisor() == Some("qemu"),
            only => only.iter().any(|name| name == arch.name()),
        };
        let needs_more = shim.has_part(&["nvidia", "azure", "fc"]) && asked.is_none();
        let obstacle = unsupported(&shim)
            .or(needs_more.then_some("it needs more of a node than KVM, and was not turned on by name"))
            .or((!arches.iter().all(runs_on)).then_some("it is not built for every architecture of this pool"));
        match (asked.unwrap_or(on_by_default), obstacle) {
            (true, None) => {
                chosen.push(shim);
                continue;
            }
            (true, Some(obstacle)) if is_listed => {
                notes.not_carried.push(settings.note(&["env", "shims"], &format!("{name}: {obstacle}")));
            }
            (true, Some(obstacle)) => notes.not_carried.push(settings.note(&entry, obstacle)),
            (false, _) => {}
        }
        settings.take(&entry);
    }
    Ok(chosen)
}

fn unsupported(shim: &Shim) -> Option<&'static str> {
    if shim.has_part(&["snp", "tdx", "sev", "se", "cca", "coco"]) {
        Some("sandbar does not set up confidential computing")
    } else if shim.has_part(&["remote"]) {
        Some("sandbar does not set up peer pods")
    } else {
        shim.hypervisor().is_none().then_some("Kata has no such shim")
    }
}

fn standard(settings: &mut Settings, shim: Shim, shared: &Shared, notes: &mut Notes) -> Result<(Offer, Class)> {
    let name = shim.0.as_str();
    let own = |entry: &str| entry.strip_prefix(name)?.strip_prefix(':').map(str::to_owned);
    let mut annotations = settings.words(&["shims", name, "allowedHypervisorAnnotations"])?;
    annotations
        .extend(shared.annotations.iter().filter_map(|it| if it.contains(':') { own(it) } else { Some(it.clone()) }));
    let mut config = drop_in(settings, &["shims", name, "dropIn"])?;
    if !annotations.is_empty() {
        allow_annotations(&mut config, &shim, &annotations);
        let text = format!("kata-{name}: enable_annotations replaces the list in Kata's own config; add what you use.");
        notes.to_check.push(text);
    }
    let snapshotter = (settings.text(&["shims", name, "containerd", "snapshotter"])?)
        .or_else(|| shared.snapshotters.iter().find_map(|entry| own(entry)))
        .or_else(|| (name == "fc").then(|| "devmapper".to_owned()));

    let mut handler =
        Handler { name: format!("kata-{name}"), config: written(&config), snapshotter, ..Handler::default() };
    if let Some(suffix) = &shared.suffix {
        handler = Handler { name: format!("kata-{name}-{suffix}"), ..with_paths(handler, &shim) };
    }
    let mut class = Class::of(&handler.name);
    class.node_selector = settings.pairs(&["shims", name, "runtimeClass", "nodeSelector"])?;
    let own_overhead = settings.pairs(&["shims", name, "runtimeClass", "overhead"])?;
    if settings.flag(&["shims", name, "runtimeClass", "overheadEnabled"])?.unwrap_or(shared.overhead) {
        if shim.has_part(&["nvidia"]) && own_overhead.is_empty() {
            notes.to_check.push(format!("{}: the overhead is plain QEMU's; a GPU guest needs more.", class.name));
        }
        class.overhead = shim.overhead().into_iter().chain(own_overhead).collect();
    }
    Ok((Offer { shim, handler }, class))
}

/// The RuntimeClass `kata`, which is another name for one shim.
fn default_class(
    settings: &mut Settings,
    version: &Version,
    arches: &[Arch],
    classes: &[Class],
    notes: &mut Notes,
) -> Result<Option<Class>> {
    let switches = [&["runtimeClasses", "createDefault"], &["env", "createDefaultRuntimeClass"]];
    let wanted = [settings.flag(switches[0])?, settings.flag(switches[1])?].contains(&Some(true));
    let name = settings.text(&["runtimeClasses", "defaultName"])?.unwrap_or_else(|| "kata".to_owned());
    let by_arch = settings.pairs(&["defaultShim"])?;
    let shim = (settings.text(&["env", "defaultShim"])?)
        .or_else(|| arches.iter().find_map(|arch| by_arch.get(arch.name()).cloned()))
        .unwrap_or_else(|| version.default_shim().0);
    let class = classes.iter().find(|class| class.handler == format!("kata-{shim}")).filter(|_| wanted);
    if wanted && class.is_none() {
        notes.not_carried.push(format!("the RuntimeClass {name}: there is no handler kata-{shim} for it"));
    }
    Ok(class.map(|class| Class { name, ..class.clone() }))
}

fn custom(settings: &mut Settings, entry: Path, notes: &mut Notes) -> Result<Option<(Offer, Class)>> {
    let at = |keys: &[&'static str]| [entry, keys].concat();
    let shim =
        Shim(settings.text(&at(&["baseConfig"]))?.ok_or_else(|| settings.mistake(entry, "baseConfig is missing"))?);
    if let Some(obstacle) = unsupported(&shim) {
        notes.not_carried.push(settings.note(entry, obstacle));
        settings.take(entry);
        return Ok(None);
    }
    let text = settings.text(&at(&["runtimeClass"]))?.unwrap_or_default();
    let unreadable = |error| settings.mistake(&at(&["runtimeClass"]), &format!("{error}"));
    let parsed = manifest::parse("its line", &text).map_err(unreadable)?.pop();
    let Some(theirs) = parsed.filter(|class| !class.text("/handler").is_empty()) else {
        return Err(settings.mistake(&at(&["runtimeClass"]), "this must be a RuntimeClass in YAML, with a handler"));
    };
    let mut class = Class::of(theirs.text("/handler"));
    if !theirs.text("/metadata/name").is_empty() {
        theirs.text("/metadata/name").clone_into(&mut class.name);
    }
    let mut fields = Settings::new(std::slice::from_ref(&theirs));
    class.overhead = fields.pairs(&["overhead", "podFixed"])?;
    if settings.flag(&at(&["inheritBaseOverhead"]))? != Some(false) && class.overhead.is_empty() {
        class.overhead = shim.overhead();
    }
    class.node_selector = fields.pairs(&["scheduling", "nodeSelector"])?;
    if let Value::Array(tolerations) = fields.take(&["scheduling", "tolerations"]) {
        class.tolerations = tolerations;
    }
    let handler = Handler {
        name: class.handler.clone(),
        config: written(&drop_in(settings, &at(&["dropIn"]))?),
        snapshotter: settings.text(&at(&["containerd", "snapshotter"]))?,
        ..Handler::default()
    };
    Ok(Some((Offer { handler: with_paths(handler, &shim), shim }, class)))
}

fn with_paths(handler: Handler, shim: &Shim) -> Handler {
    let (program, config) = shim.paths();
    Handler { shim: Some(program), base_config: Some(config), ..handler }
}

fn drop_in(settings: &mut Settings, path: Path) -> Result<DocumentMut> {
    settings.text(path)?.unwrap_or_default().parse().map_err(|error: toml_edit::TomlError| {
        settings.mistake(path, &format!("this is not valid TOML ({})", error.message().trim()))
    })
}

/// A drop-in's own list wins, as it does under kata-deploy.
fn allow_annotations(config: &mut DocumentMut, shim: &Shim, names: &[String]) {
    let unwritten = || {
        let mut table = Table::new();
        table.set_implicit(true);
        Item::Table(table)
    };
    let all = config.entry("hypervisor").or_insert_with(unwritten).as_table_like_mut();
    let own = all
        .zip(shim.hypervisor())
        .and_then(|(all, name)| all.entry(name).or_insert_with(unwritten).as_table_like_mut());
    if let Some(own) = own {
        own.entry("enable_annotations").or_insert(toml_edit::value(names.iter().collect::<Array>()));
    }
}

fn written(config: &DocumentMut) -> Option<String> {
    (!config.is_empty()).then(|| config.to_string())
}
