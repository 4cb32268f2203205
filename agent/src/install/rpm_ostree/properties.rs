//! The status parser, over generated hosts and damaged output.

use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::{btree_map, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::status::{PackageFile, Packages, Status};

/// What a deployment is made of. A package with a file has its epoch, if any, and `version-release.arch`.
#[derive(Clone, Debug, PartialEq)]
struct Model {
    base: u8,
    packages: BTreeMap<String, Option<(Option<u8>, String)>>,
}

impl Model {
    fn expected(&self) -> Packages {
        let stem = |name, file: &Option<(_, String)>| file.as_ref().map(|(_, rest)| format!("{name}-{rest}"));
        self.packages.iter().map(|(name, file)| (name.clone(), stem(name, file))).collect()
    }

    /// Older releases print no `staged` and leave out empty lists.
    fn printed(&self, booted: bool, older: bool) -> Value {
        let (mut names, mut files) = (Vec::new(), Vec::new());
        for (name, file) in &self.packages {
            match file {
                None => names.push(name.clone()),
                Some((None, rest)) => files.push(format!("{name}-{rest}")),
                Some((Some(epoch), rest)) => files.push(format!("{name}-{epoch}:{rest}")),
            }
        }
        let mut fields = json!({
            "booted": booted, "staged": !booted, "origin": "os:stable", "serial": u8::from(booted),
            "requested-packages": names, "packages": names, "requested-local-packages": files,
            "requested-base-removals": [], "regenerate-initramfs": false, "checksum": format!("base{}", self.base),
        });
        if !self.packages.is_empty() {
            fields["base-checksum"] = std::mem::replace(&mut fields["checksum"], format!("{self:?}").into());
        }
        fields.as_object_mut().unwrap().retain(|key, value| !older || (key != "staged" && *value != json!([])));
        fields
    }
}

fn model() -> impl Strategy<Value = Model> {
    // Few names, so that two deployments often share some. They have the dashes, dots and digits of real ones.
    let name = prop::sample::select(&["kata-containers", "qemu-kvm-core", "libstdc++", "python3.12", "java-17-jre"]);
    let file = (option::of(any::<u8>()), r"[0-9][0-9a-z.~^+_]{0,8}-[0-9][0-9a-z._]{0,8}\.(x86_64|noarch)");
    (0..2_u8, btree_map(name.prop_map(str::to_owned), option::of(file), 0..4))
        .prop_map(|(base, packages)| Model { base, packages })
}

fn printed(pending: Option<&Model>, booted: &Model, rollbacks: &[Model], older: bool) -> String {
    let pending = pending.map(|it| it.printed(false, false)).into_iter();
    let rollbacks = rollbacks.iter().map(|it| it.printed(false, true));
    let deployments: Vec<_> = pending.chain([booted.printed(true, older)]).chain(rollbacks).collect();
    format!(
        "{:#}",
        json!({"deployments": deployments, "transaction": null, "cached-update": {"from": "a later release"}})
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_booted_and_the_next_packages_are_read_whatever_the_rollbacks_hold(
        pending in option::of(model()), booted in model(), rollbacks in vec(model(), 0..3), older: bool,
    ) {
        let status = Status::parse(&printed(pending.as_ref(), &booted, &rollbacks, older)).unwrap();
        prop_assert_eq!(&status.booted.packages, &booted.expected());
        prop_assert_eq!(status.pending.is_some(), pending.is_some());
        prop_assert_eq!(&status.next_boot().packages, &pending.unwrap_or(booted).expected());
    }

    #[test]
    fn a_pending_deployment_is_ours_only_if_all_that_it_changes_is(
        pending in model(), booted in model(), older: bool, spared: prop::sample::Index,
    ) {
        let status = Status::parse(&printed(Some(&pending), &booted, &[], older)).unwrap();
        let (from, to) = (booted.expected(), pending.expected());
        let mut ours: BTreeSet<_> =
            from.keys().chain(to.keys()).filter(|name| from.get(*name) != to.get(*name)).cloned().collect();
        prop_assert_eq!(status.has_foreign_pending(&ours), pending.base != booted.base || ours.is_empty());
        if !ours.is_empty() {
            let theirs = ours.iter().nth(spared.index(ours.len())).unwrap().clone();
            ours.remove(&theirs);
            prop_assert!(status.has_foreign_pending(&ours));
        }
    }

    #[test]
    fn output_that_is_cut_short_is_an_error(booted in model(), at: prop::sample::Index) {
        let whole = printed(None, &booted, &[], false);
        prop_assert!(Status::parse(&whole[..at.index(whole.len())]).is_err());
    }

    #[test]
    fn any_file_name_is_refused_or_split_without_loss(text in r"[a1é.:-]{0,12}") {
        if let Some(package) = PackageFile::parse(&text) {
            prop_assert!(text.starts_with(package.name) && text.ends_with(package.arch));
            prop_assert!(text.contains(':') || package.without_epoch() == text);
        }
    }
}
