//! kata-deploy's shims, as handlers and RuntimeClasses. Newer charts have a `shims` table, and older ones lists in `env`.

use anyhow::{Result, bail};
use sandbar_api::kata::{self, Tee};
use sandbar_api::{Handler, Requires, Snapshotter};
use serde_json::Value;
use toml_edit::{Array, DocumentMut, Item, Table};

use super::images::{self, Images};
use super::selection::is_kata_deploys;
use super::settings::{Path, Settings, entry_for, is_unset};
use crate::commands::bundle::{Class, Notes};
use crate::commands::releases::Arch;
use crate::commands::releases::kata::{Shim, Version};
use crate::parse::{args, manifest};

/// Of all that the chart turns on by default, these need nothing more of a node than KVM.
const USUAL: [&str; 4] = ["qemu", "qemu-runtime-rs", "clh", "dragonball"];
const SHIM_FIELDS: &[&str] = &[
    "enabled",
    "dropIn",
    "supportedArches",
    "allowedHypervisorAnnotations",
    "containerd",
    "runtimeClass",
    "crio",
    "agent",
];
/// NVIDIA's operator sets it, by whether a node's GPUs are in confidential mode.
const GPU_MODE: &str = "nvidia.com/cc.ready.state";
/// A guest's kernel parameters, each with its key under a shim's `agent` and under `env`.
const PROXIES: [[&str; 3]; 2] =
    [["agent.https_proxy", "httpsProxy", "agentHttpsProxy"], ["agent.no_proxy", "noProxy", "agentNoProxy"]];

/// A handler, and the shim whose files it needs.
pub struct Offer {
    pub shim: Shim,
    pub handler: Handler,
}

pub struct Converted {
    pub offers: Vec<Offer>,
    pub classes: Vec<Class>,
    pub snapshotters: Vec<Snapshotter>,
}

/// What holds for all shims.
struct Shared {
    suffix: Option<String>,
    overhead: bool,
    /// `name`, or `shim:name`.
    annotations: Vec<String>,
    /// Each of [`PROXIES`]: one value, or `shim=value;shim=value`.
    proxies: [Option<String>; 2],
    selects_gpu_mode: bool,
    images: Images,
}

pub fn convert(settings: &mut Settings, version: &Version, arches: &[Arch], notes: &mut Notes) -> Result<Converted> {
    let has_table = version.is_since(3, 23) && is_unset(settings.peek(&["env", "shims"]));
    let shared = Shared {
        suffix: settings.text(&["env", "multiInstallSuffix"])?,
        overhead: settings.flag(&["runtimeClasses", "overheadEnabled"])?.unwrap_or(true),
        annotations: settings.words(&["env", "allowedHypervisorAnnotations"])?,
        proxies: [settings.text(&["env", PROXIES[0][2]])?, settings.text(&["env", PROXIES[1][2]])?],
        selects_gpu_mode: has_table && version.is_since(3, 29),
        images: Images::read(settings, version, has_table)?,
    };
    let (mut offers, mut classes) = (Vec::new(), Vec::new());
    for (shim, requires) in chosen(settings, arches, notes)? {
        let (mut offer, class) = standard(settings, shim, &shared, notes)?;
        offer.handler.requires = requires;
        offers.push(offer);
        classes.push(class);
    }
    let alias = default_class(settings, version, arches, &classes, notes)?;
    classes.extend(alias.filter(|_| shared.suffix.is_none()));
    if settings.flag(&["customRuntimes", "enabled"])? == Some(true) {
        for name in settings.keys(&["customRuntimes", "runtimes"]) {
            if let Some((offer, class)) = custom(settings, &["customRuntimes", "runtimes", &name], &shared, notes)? {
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
    notes.to_check.extend(offers.iter().filter_map(caveat));
    let used: Vec<_> = offers.iter().filter_map(|offer| offer.handler.snapshotter.as_deref()).collect();
    let snapshotters = shared.images.snapshotters(settings, version, &used)?;
    Ok(Converted { offers, classes, snapshotters })
}

fn caveat(Offer { shim, handler }: &Offer) -> Option<String> {
    let text = if shim.variant().is_remote() {
        "nodes wait for cloud-api-adaptor; keep it, with kata-deploy.enabled=false. Since each pod is a machine to pay \
         for, no probe runs unless you set `verify: Sandbox`."
    } else if shim.has_part(&["sev", "cca"]) {
        "sandbar cannot tell which nodes have this hardware; say so in the handler's `requires`."
    } else {
        return None;
    };
    Some(format!("{}: {text}", handler.name))
}

/// Takes out the labels and paths that go away with kata-deploy.
fn detach(settings: &Settings, shared: &Shared, offers: &mut [Offer], classes: &mut [Class], notes: &mut Notes) {
    for class in classes {
        for (label, _) in class.node_selector.extract_if(.., |label, _| is_kata_deploys(label, settings)) {
            let text =
                format!("the RuntimeClass {}: {label} goes away with kata-deploy, so it is not selected", class.name);
            notes.not_carried.push(text);
        }
    }
    let prefix = settings.peek(&["env", "installationPrefix"]).as_str().unwrap_or_default().trim_end_matches('/');
    let suffix = shared.suffix.as_ref().map(|suffix| format!("-{suffix}")).unwrap_or_default();
    let (theirs, usual) = (format!("{prefix}{}{suffix}/", kata::PREFIX), format!("{}/", kata::PREFIX));
    for Offer { handler, .. } in offers {
        // The agent moves the usual prefix to its own copy.
        handler.config = handler.config.as_ref().map(|config| config.replace(&theirs, &usual));
    }
}

/// A node opens only when each handler that it has the hardware for works. So a shim that needs more than hardware is
/// carried only if it was asked for.
fn chosen(settings: &mut Settings, arches: &[Arch], notes: &mut Notes) -> Result<Vec<(Shim, Option<Requires>)>> {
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
        let text = "kata-deploy turns on all its shims by default. Of those that the values do not name, only general \
                    ones are carried over: set `enabled: true` on any other that you use, such as qemu-snp, and remove \
                    those that you do not.";
        notes.to_check.push(text.to_owned());
    }

    let mut chosen = Vec::new();
    for name in names {
        let (shim, entry) = (Shim(name.clone()), ["shims", &name]);
        settings.refuse_misspelt(&entry, SHIM_FIELDS)?;
        let is_listed = listed.contains(&name);
        let asked = settings.flag(&["shims", &name, "enabled"])?.or(is_listed.then_some(true));
        let supported = settings.words(&["shims", &name, "supportedArches"])?;
        let variant = shim.variant();
        let runs_on = |arch: &&Arch| match (&supported[..], variant.tee()) {
            ([], Some(Tee::SecureExecution)) => **arch == Arch::S390x,
            ([], Some(Tee::SevSnp | Tee::Tdx)) => **arch == Arch::Amd64,
            ([], None) => **arch == Arch::Amd64 || asked == Some(true) || shim.hypervisor() == Some("qemu"),
            (only, _) => only.iter().any(|name| name == arch.name()),
        };
        let own: Vec<_> = arches.iter().filter(runs_on).map(|arch| arch.name().to_owned()).collect();
        let is_for_hardware = variant.tee().is_some() || variant.has_gpu();
        let needs_more = shim.has_part(&["nvidia", "azure", "fc", "coco", "cca", "sev"]) && !is_for_hardware;
        let obstacle = unsupported(&shim)
            .or((needs_more && asked.is_none())
                .then_some("it needs more of a node than KVM, and was not turned on by name"))
            .or(own.is_empty().then_some("it is built for no architecture of this pool"));
        match (asked.unwrap_or(on_by_default && !variant.is_remote()), obstacle) {
            (true, None) => {
                chosen.push((shim, (own.len() < arches.len()).then(|| Requires { arch: own, ..Requires::default() })));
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
    shim.hypervisor().is_none().then_some("Kata has no such shim")
}

fn standard(settings: &mut Settings, shim: Shim, shared: &Shared, notes: &mut Notes) -> Result<(Offer, Class)> {
    let name = shim.0.as_str();
    let own = |entry: &str| entry_for(name, ':', entry);
    let mut annotations = settings.words(&["shims", name, "allowedHypervisorAnnotations"])?;
    annotations
        .extend(shared.annotations.iter().filter_map(|it| if it.contains(':') { own(it) } else { Some(it.clone()) }));
    let mut config = drop_in(settings, &["shims", name, "dropIn"])?;
    if !annotations.is_empty() {
        set_for_hypervisor(&mut config, &shim, "enable_annotations", annotations.iter().collect::<Array>().into());
        let text = format!("kata-{name}: enable_annotations replaces the list in Kata's own config; add what you use.");
        notes.to_check.push(text);
    }
    let proxies = proxies(settings, name, shared, notes)?;
    if !proxies.is_empty() {
        set_for_hypervisor(&mut config, &shim, "extra_kernel_params", proxies.join(" ").into());
    }

    let mut handler = Handler { name: format!("kata-{name}"), config: written(&config), ..Handler::default() };
    if let Some(suffix) = &shared.suffix {
        handler = Handler { name: format!("kata-{name}-{suffix}"), ..with_paths(handler, &shim) };
    }
    shared.images.apply(shared.images.of_shim(settings, &shim)?, &mut handler, notes);
    let mut class = Class::of(&handler.name);
    let selector = ["shims", name, "runtimeClass", "nodeSelector"];
    let has_default = shared.selects_gpu_mode && settings.peek(&selector).get(GPU_MODE).is_none();
    class.node_selector = settings.pairs(&selector)?;
    if has_default && shim.variant().has_gpu() {
        class.node_selector.insert(GPU_MODE.to_owned(), shim.variant().tee().is_some().to_string());
    }
    let own_overhead = settings.pairs(&["shims", name, "runtimeClass", "overhead"])?;
    if settings.flag(&["shims", name, "runtimeClass", "overheadEnabled"])?.unwrap_or(shared.overhead) {
        class.overhead = shim.overhead().into_iter().chain(own_overhead).collect();
    }
    Ok((Offer { shim, handler }, class))
}

/// The kernel parameters with which a guest reaches a registry.
fn proxies(settings: &mut Settings, shim: &str, shared: &Shared, notes: &mut Notes) -> Result<Vec<String>> {
    let mut parameters = Vec::new();
    for ([parameter, key, old_key], for_all) in PROXIES.into_iter().zip(&shared.proxies) {
        let (path, old_path) = (["shims", shim, "agent", key], ["env", old_key]);
        let for_all = for_all.as_ref().and_then(|text| {
            if text.contains('=') {
                text.split(';').find_map(|it| entry_for(shim, '=', it))
            } else {
                Some(text.clone())
            }
        });
        let own = settings.text(&path)?;
        let place = if own.is_some() { &path[..] } else { &old_path };
        let Some(value) = own.or(for_all) else { continue };
        if value.trim().contains(|it: char| it.is_whitespace() || it == '"') {
            return Err(settings.mistake(place, "this becomes a kernel parameter; write it with no space or quote"));
        }
        if value.contains('@') {
            let text = format!("its login goes into kata-{shim}'s config, which every node's agent can read");
            notes.to_check.push(settings.note(place, &text));
        }
        parameters.push(format!("{parameter}={}", value.trim()));
    }
    Ok(parameters)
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

fn custom(settings: &mut Settings, entry: Path, shared: &Shared, notes: &mut Notes) -> Result<Option<(Offer, Class)>> {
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
    if settings.flag(&at(&["inheritBaseOverhead"]))? != Some(false) {
        class.overhead = shim.overhead().into_iter().chain(class.overhead).collect();
    }
    class.node_selector = fields.pairs(&["scheduling", "nodeSelector"])?;
    if let Value::Array(tolerations) = fields.take(&["scheduling", "tolerations"]) {
        class.tolerations = tolerations;
    }
    let config = written(&drop_in(settings, &at(&["dropIn"]))?);
    let mut handler = Handler { name: class.handler.clone(), config, ..Handler::default() };
    shared.images.apply(images::of_custom(settings, entry)?, &mut handler, notes);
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

/// A drop-in's own value wins, as it does under kata-deploy.
fn set_for_hypervisor(config: &mut DocumentMut, shim: &Shim, key: &str, value: toml_edit::Value) {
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
        own.entry(key).or_insert(Item::Value(value));
    }
}

fn written(config: &DocumentMut) -> Option<String> {
    (!config.is_empty()).then(|| config.to_string())
}
