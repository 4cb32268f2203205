//! Reads `rpm-ostree status --json`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

/// Package names, each with its file's `name-version-release.arch` unless it comes from a repository.
pub type Packages = BTreeMap<String, Option<String>>;

#[derive(Clone, Debug)]
pub struct Status {
    pub booted: Deployment,
    pub booted_id: Option<String>,
    /// What the next boot brings, if that is something else.
    pub pending: Option<Deployment>,
    /// The running transaction's method.
    pub transaction: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Deployment {
    pub packages: Packages,
    /// All that someone may have asked for, other than layered packages.
    rest: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
struct Printed {
    deployments: Vec<BTreeMap<String, Value>>,
    transaction: Option<Vec<String>>,
}

const FROM_REPOSITORIES: &str = "requested-packages";
const FROM_FILES: &str = "requested-local-packages";

impl Status {
    pub fn parse(json: &str) -> Result<Self, String> {
        let printed: Printed = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let is_booted = |fields: &&BTreeMap<String, Value>| fields.get("booted") == Some(&Value::Bool(true));
        let booted = printed.deployments.iter().find(is_booted).ok_or("no deployment is booted")?;
        Ok(Self {
            booted: Deployment::of(booted),
            booted_id: booted.get("id").and_then(Value::as_str).map(str::to_owned),
            pending: printed.deployments.first().filter(|first| !is_booted(first)).map(Deployment::of),
            transaction: printed.transaction.map(|words| words.into_iter().next().unwrap_or_default()),
        })
    }

    pub fn next_boot(&self) -> &Deployment {
        self.pending.as_ref().unwrap_or(&self.booted)
    }

    /// Whether the pending deployment changes anything but the packages in `ours`. One that seems to change
    /// nothing was not made by us either.
    pub fn has_foreign_pending(&self, ours: &BTreeSet<String>) -> bool {
        let others = |it: &Deployment| {
            it.packages.clone().into_iter().filter(|(name, _)| !ours.contains(name)).collect::<Packages>()
        };
        self.pending.as_ref().is_some_and(|pending| {
            pending.rest != self.booted.rest || others(pending) != others(&self.booted) || *pending == self.booted
        })
    }
}

impl Deployment {
    fn of(fields: &BTreeMap<String, Value>) -> Self {
        let list =
            |key: &str| fields.get(key).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        let from_files = list(FROM_FILES).filter_map(|nevra| {
            let package = PackageFile::parse(nevra)?;
            Some((package.name.to_owned(), Some(package.without_epoch())))
        });
        let packages = list(FROM_REPOSITORIES).map(|name| (name.to_owned(), None)).chain(from_files).collect();

        let is_request = |key: &str| {
            (key.starts_with("requested-") && key != FROM_REPOSITORIES && key != FROM_FILES)
                || key.contains("initramfs")
                || ["origin", "container-image-reference", "finalization-locked"].contains(&key)
        };
        let is_set = |value: &Value| *value != Value::Bool(false) && value.as_array().is_none_or(|it| !it.is_empty());
        let requests = fields.iter().filter(|(key, value)| is_request(key) && is_set(value));
        let mut rest: BTreeMap<_, _> = requests.map(|(key, value)| (key.clone(), value.clone())).collect();
        let base = fields.get("base-checksum").or(fields.get("checksum"));
        rest.insert("base".to_owned(), base.cloned().unwrap_or_default());
        Self { packages, rest }
    }
}

/// `name-[epoch:]version-release.arch`.
pub struct PackageFile<'a> {
    pub name: &'a str,
    version: &'a str,
    release: &'a str,
    pub arch: &'a str,
}

impl<'a> PackageFile<'a> {
    pub fn parse(nevra: &'a str) -> Option<Self> {
        let (rest, arch) = nevra.rsplit_once('.')?;
        let (rest, release) = rest.rsplit_once('-')?;
        let (name, version) = rest.rsplit_once('-')?;
        Some(Self { name, version: version.rsplit(':').next()?, release, arch })
    }

    /// As a file is named.
    pub fn without_epoch(&self) -> String {
        format!("{}-{}-{}.{}", self.name, self.version, self.release, self.arch)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with_pending(pending: Value) -> Status {
        let booted = json!({"booted": true, "checksum": "base", "origin": "os", "requested-base-removals": []});
        let mut first = json!({"booted": false, "checksum": "layered", "base-checksum": "base", "origin": "os"});
        first.as_object_mut().unwrap().extend(serde_json::from_value::<BTreeMap<_, _>>(pending).unwrap());
        Status::parse(&json!({"deployments": [first, booted], "transaction": null}).to_string()).unwrap()
    }

    #[test]
    fn a_pending_deployment_is_ours_only_if_it_changes_our_packages_alone() {
        let ours = BTreeSet::from(["qemu-img".to_owned()]);
        let local = with_pending(json!({FROM_FILES: ["qemu-img-17:9.1.0-15.el9.x86_64"]}));
        assert_eq!(local.next_boot().packages["qemu-img"].as_deref(), Some("qemu-img-9.1.0-15.el9.x86_64"));
        assert!(!local.has_foreign_pending(&ours));
        for foreign in [
            json!({}),
            json!({FROM_REPOSITORIES: ["qemu-img", "strace"]}),
            json!({FROM_REPOSITORIES: ["qemu-img"], "base-checksum": "newer"}),
            json!({FROM_REPOSITORIES: ["qemu-img"], "finalization-locked": true}),
            json!({FROM_REPOSITORIES: ["qemu-img"], "requested-base-removals": ["moby-engine"]}),
        ] {
            assert!(with_pending(foreign.clone()).has_foreign_pending(&ours), "{foreign}");
        }
    }

    #[test]
    fn a_rollback_deployment_is_not_pending() {
        let json = json!({"deployments": [{"booted": true}, {FROM_REPOSITORIES: ["old"]}], "transaction": ["Upgrade"]});
        let status = Status::parse(&json.to_string()).unwrap();
        assert!(status.pending.is_none() && status.next_boot().packages.is_empty());
        assert_eq!(status.transaction.as_deref(), Some("Upgrade"));
        assert!(Status::parse(r#"{"deployments": []}"#).is_err());
    }
}
