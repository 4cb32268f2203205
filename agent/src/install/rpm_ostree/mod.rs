//! Packages layered with rpm-ostree. Only those that we asked for are ever removed, and someone else's
//! transaction or staged update is waited for, never discarded.

#[cfg(test)]
mod properties;
pub mod status;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sandbar_api::{Disruption, Reason};
use sandbar_payload::Shape;
use status::{Deployment, PackageFile, Packages, Status};

use super::method::Method;
use crate::host::{Host, QUERY_TIMEOUT, Store};
use crate::model::{Error, Event, OsState, ResolvedExtension, Result, State};

const TRANSACTION_TIMEOUT: Duration = Duration::from_mins(30);

pub struct RpmOstree;

impl Method for RpmOstree {
    fn shape(&self) -> Shape {
        Shape::Rpms
    }

    fn check_host(&self, host: Host) -> Result<()> {
        let missing = || Error::new(Reason::MethodUnsupported, "the host is not an rpm-ostree system; use `archive`");
        let supported = host.root.exists(Path::new("/run/ostree-booted")) && host.has_program("rpm-ostree");
        supported.then_some(()).ok_or_else(missing)
    }

    fn os_state(&self, host: Host, state: &State, extensions: &[&ResolvedExtension]) -> Result<OsState> {
        if extensions.is_empty() && state.packages.is_empty() {
            return Ok(OsState::SETTLED);
        }
        let status = match status(host) {
            Ok(status) => status,
            // Not knowing is no reason to close a node that works.
            Err(busy) => return Ok(OsState { live: false, arranged: false, busy: Some(busy), ..OsState::SETTLED }),
        };
        let wanted = wanted(host, &state.packages, &status, extensions)?;
        let now = Transaction::between(&status.booted, &wanted, &state.packages);
        let live = now.is_empty();
        let arranged = Transaction::between(status.next_boot(), &wanted, &state.packages).is_empty();
        let busy = match &status.transaction {
            _ if live && arranged => None,
            Some(method) => Some(format!("the rpm-ostree transaction {method} is running")),
            None if !live && status.has_foreign_pending(&state.packages) => {
                Some("someone else has staged an rpm-ostree deployment; waiting for their reboot".to_owned())
            }
            None => None,
        };
        Ok(OsState {
            usable: now.add.is_empty(),
            live,
            arranged,
            cost: if live { Disruption::None } else { Disruption::Reboot },
            busy: busy.map(|message| Error::new(Reason::OsBusy, message)),
            deployment: status.booted_id,
        })
    }

    fn change_os(&self, host: Host, store: &mut Store, extensions: &[&ResolvedExtension]) -> Result<()> {
        let (status, ours) = (status(host)?, store.state().packages.clone());
        let wanted = wanted(host, &ours, &status, extensions)?;
        if Transaction::between(&status.booted, &wanted, &ours).is_empty() && !status.has_foreign_pending(&ours) {
            return transact(host, &["cleanup", "-p"]);
        }
        let Transaction { add, remove } = Transaction::between(status.next_boot(), &wanted, &ours);
        if add.is_empty() {
            let names: Vec<&str> = remove.iter().map(String::as_str).collect();
            return transact(host, &[&["uninstall", "--idempotent"], &names[..]].concat());
        }
        store.commit(Event::PackagesRequested(add.clone()))?;
        let mut words: Vec<String> = remove.iter().map(|name| format!("--uninstall={name}")).collect();
        for name in add {
            words.push(wanted.files.get(&name).map_or(name, |file| file.to_string_lossy().into_owned()));
        }
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        transact(host, &[&["install", "--idempotent"], &words[..]].concat())
    }

    fn shipped_files(&self, host: Host, extension: &ResolvedExtension) -> Vec<PathBuf> {
        let list = |name: &String| host.run(Reason::InstallFailed, &["rpm", "-ql", name], QUERY_TIMEOUT).ok();
        let lists: Vec<String> = extension.packages.iter().filter_map(list).collect();
        // rpm-ostree keeps a package's /etc under /usr/etc.
        let on_host = |line: &str| {
            Path::new(line.strip_prefix("/usr").filter(|it| it.starts_with("/etc/")).unwrap_or(line)).to_owned()
        };
        lists.iter().flat_map(|list| list.lines()).map(on_host).collect()
    }
}

#[derive(Default)]
struct Wanted {
    packages: Packages,
    files: BTreeMap<String, PathBuf>,
}

/// What to ask rpm-ostree for, so that a deployment holds what is wanted and no more of ours.
struct Transaction {
    add: Vec<String>,
    remove: Vec<String>,
}

impl Transaction {
    fn between(deployment: &Deployment, wanted: &Wanted, ours: &BTreeSet<String>) -> Self {
        let (has, wanted) = (&deployment.packages, &wanted.packages);
        let differs = |name: &&String| has.get(*name) != wanted.get(*name);
        Self {
            add: wanted.keys().filter(differs).cloned().collect(),
            remove: has.keys().filter(|name| ours.contains(*name)).filter(differs).cloned().collect(),
        }
    }

    fn is_empty(&self) -> bool {
        self.add.is_empty() && self.remove.is_empty()
    }
}

/// Leaves out what the base image has or someone else layered.
fn wanted(host: Host, ours: &BTreeSet<String>, status: &Status, extensions: &[&ResolvedExtension]) -> Result<Wanted> {
    let is_installed = |name: &str| host.system.run(&["rpm", "-q", name], QUERY_TIMEOUT).is_ok_and(|it| it.success);
    let mut wanted = Wanted::default();
    for extension in extensions {
        for name in &extension.packages {
            if !ours.contains(name) && (status.booted.packages.contains_key(name) || is_installed(name)) {
                continue;
            }
            let mut identity = None;
            if let Some(payload) = &extension.payload {
                let (file, stem) = find_file(host, &payload.files(), name)?;
                wanted.files.insert(name.clone(), file);
                identity = Some(stem);
            }
            wanted.packages.insert(name.clone(), identity);
        }
    }
    Ok(wanted)
}

fn find_file(host: Host, dir: &Path, name: &str) -> Result<(PathBuf, String)> {
    let arch = match host.facts.architecture.as_str() {
        "amd64" => "x86_64",
        "arm64" => "aarch64",
        other => other,
    };
    let files = host.root.names(dir)?;
    let mut matching = files.iter().filter_map(|file| {
        let package = PackageFile::parse(file.strip_suffix(".rpm")?)?;
        let fits = package.name == name && [arch, "noarch"].contains(&package.arch);
        fits.then(|| (dir.join(file), package.without_epoch()))
    });
    match (matching.next(), matching.next()) {
        (Some(only), None) => Ok(only),
        (first, _) => {
            let count = if first.is_some() { "more than one" } else { "no" };
            let message =
                format!("the sources hold {count} {name}-VERSION-RELEASE.{arch}.rpm; correct them or `packages`");
            Err(Error::new(Reason::InstallFailed, message))
        }
    }
}

fn status(host: Host) -> Result<Status> {
    let json = host.run(Reason::OsBusy, &["rpm-ostree", "status", "--json"], QUERY_TIMEOUT)?;
    Status::parse(&json).map_err(|why| Error::new(Reason::OsBusy, format!("cannot read rpm-ostree's status: {why}")))
}

fn transact(host: Host, arguments: &[&str]) -> Result<()> {
    match host.run(Reason::InstallFailed, &[&["rpm-ostree"], arguments].concat(), TRANSACTION_TIMEOUT) {
        // rpm-ostree has one exit code for all errors.
        Err(error) if error.log_tail.as_ref().is_some_and(|words| words.contains("Transaction in progress")) => {
            Err(Error::new(Reason::OsBusy, "another rpm-ostree transaction is running"))
        }
        result => result.map(drop),
    }
}
