//! Packages layered with rpm-ostree. Only those that we asked for are ever removed, and someone else's
//! transaction or staged update is waited for, never discarded.

#[cfg(test)]
mod properties;
pub mod status;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sandbar_api::reasons::node as reason;
use sandbar_api::{Disruption, Install};
use sandbar_payload::Shape;
use status::{Deployment, PackageFile, Packages, Status};

use super::{Method, OsState, Part};
use crate::host::{Host, QUERY_TIMEOUT};
use crate::problem::{Problem, Result};
use crate::record::Record;
use crate::store::Store;

const TRANSACTION_TIMEOUT: Duration = Duration::from_mins(30);

pub struct RpmOstree;

impl Method for RpmOstree {
    fn is_for(&self, install: &Install) -> bool {
        install.rpm_ostree.is_some()
    }

    fn shape(&self) -> Shape {
        Shape::Rpms
    }

    fn check_host(&self, host: Host) -> Result<()> {
        let missing =
            || Problem::new(reason::METHOD_UNSUPPORTED, "the host is not an rpm-ostree system; use `archive`");
        let supported = host.root.exists(Path::new("/run/ostree-booted")) && host.has_program("rpm-ostree");
        supported.then_some(()).ok_or_else(missing)
    }

    fn os_state(&self, host: Host, record: &Record, parts: &[&Part]) -> Result<OsState> {
        if parts.is_empty() && record.packages.is_empty() {
            return Ok(OsState::default());
        }
        let status = match status(host) {
            Ok(status) => status,
            // Not knowing is no reason to close a node that works.
            Err(busy) => return Ok(OsState { live: false, arranged: false, busy: Some(busy), ..OsState::default() }),
        };
        let wanted = wanted(host, &record.packages, &status, parts)?;
        let now = Difference::between(&status.booted, &wanted, &record.packages);
        let live = now.is_empty();
        let arranged = Difference::between(status.next_boot(), &wanted, &record.packages).is_empty();
        let busy = match &status.transaction {
            _ if live && arranged => None,
            Some(method) => Some(format!("the rpm-ostree transaction {method} is running")),
            None if !live && status.has_foreign_pending(&record.packages) => {
                Some("someone else has staged an rpm-ostree deployment; waiting for their reboot".to_owned())
            }
            None => None,
        };
        Ok(OsState {
            usable: now.add.is_empty(),
            live,
            arranged,
            cost: if live { Disruption::None } else { Disruption::Reboot },
            busy: busy.map(|message| Problem::new(reason::OS_BUSY, message)),
        })
    }

    fn change_os(&self, host: Host, store: &mut Store, parts: &[&Part]) -> Result<()> {
        let (status, ours) = (status(host)?, store.record().packages.clone());
        let wanted = wanted(host, &ours, &status, parts)?;
        if Difference::between(&status.booted, &wanted, &ours).is_empty() && !status.has_foreign_pending(&ours) {
            return transact(host, &["cleanup", "-p"]);
        }
        let Difference { add, remove } = Difference::between(status.next_boot(), &wanted, &ours);
        if add.is_empty() {
            let names: Vec<&str> = remove.iter().map(String::as_str).collect();
            return transact(host, &[&["uninstall", "--idempotent"], &names[..]].concat());
        }
        store.update(host.root, |record| record.packages.extend(add.iter().cloned()))?;
        let mut words: Vec<String> = remove.iter().map(|name| format!("--uninstall={name}")).collect();
        for name in add {
            words.push(wanted.files.get(&name).map_or(name, |file| file.to_string_lossy().into_owned()));
        }
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        transact(host, &[&["install", "--idempotent"], &words[..]].concat())
    }

    fn shipped_files(&self, host: Host, part: &Part) -> Vec<PathBuf> {
        let list = |name: &String| host.run(reason::INSTALL_FAILED, &["rpm", "-ql", name], QUERY_TIMEOUT).ok();
        let lists: Vec<String> = package_names(part).iter().filter_map(list).collect();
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
struct Difference {
    add: Vec<String>,
    remove: Vec<String>,
}

impl Difference {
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

fn package_names(part: &Part) -> &[String] {
    part.extension.install.rpm_ostree.as_ref().map_or(&[], |method| &method.packages)
}

/// Leaves out what the base image has or someone else layered.
fn wanted(host: Host, ours: &BTreeSet<String>, status: &Status, parts: &[&Part]) -> Result<Wanted> {
    let is_installed = |name: &str| host.system.run(&["rpm", "-q", name], QUERY_TIMEOUT).is_ok_and(|it| it.success);
    let mut wanted = Wanted::default();
    for part in parts {
        for name in package_names(part) {
            if !ours.contains(name) && (status.booted.packages.contains_key(name) || is_installed(name)) {
                continue;
            }
            let mut identity = None;
            if let Some(payload) = &part.payload {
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
            Err(Problem::new(reason::INSTALL_FAILED, message))
        }
    }
}

fn status(host: Host) -> Result<Status> {
    let json = host.run(reason::OS_BUSY, &["rpm-ostree", "status", "--json"], QUERY_TIMEOUT)?;
    Status::parse(&json).map_err(|why| Problem::new(reason::OS_BUSY, format!("cannot read rpm-ostree's status: {why}")))
}

fn transact(host: Host, arguments: &[&str]) -> Result<()> {
    match host.run(reason::INSTALL_FAILED, &[&["rpm-ostree"], arguments].concat(), TRANSACTION_TIMEOUT) {
        // rpm-ostree has one exit code for all errors.
        Err(problem) if problem.log_tail.as_ref().is_some_and(|words| words.contains("Transaction in progress")) => {
            Err(Problem::new(reason::OS_BUSY, "another rpm-ostree transaction is running"))
        }
        result => result.map(drop),
    }
}
