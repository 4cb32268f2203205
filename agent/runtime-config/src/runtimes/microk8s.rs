//! MicroK8s, which makes containerd's main file by filling in the `${VARIABLES}` of a template.

use std::path::{Path, PathBuf};
use std::slice;

use super::common::Sighting;
use super::containerd;
use super::template::Templated;
use crate::edit::Draft;
use crate::types::{Error, Flavor, Plan, Result, Runtime, Wanted, parent};

const SNAP: &str = "/var/snap/microk8s";
pub(crate) const SOCKET: &str = "/var/snap/microk8s/common/run/containerd.sock";
pub(crate) const KUBELET_ARGS: &str = "/var/snap/microk8s/current/args/kubelet";
const RENDERED: &str = "containerd.toml";

pub(super) fn recognise(seen: &Sighting) -> Option<Runtime> {
    let rendered = containerd::config_flag(seen)?;
    // The flag names the snap's revision, whose directory the next refresh leaves behind.
    let in_revision: PathBuf = rendered.strip_prefix(SNAP).ok()?.iter().skip(1).collect();
    let template = Path::new(SNAP).join("current").join(in_revision).with_file_name("containerd-template.toml");
    Some(seen.runtime(Flavor::MicroK8s, containerd::socket(seen, &rendered, SOCKET), template))
}

/// Fills in the variables that the snap's files of arguments use in paths.
pub(crate) fn expand(argument: &str) -> String {
    [("SNAP_COMMON", "common"), ("SNAP_DATA", "current")].iter().fold(argument.into(), |text, (variable, dir)| {
        let dir = format!("{SNAP}/{dir}");
        text.replace(&format!("${{{variable}}}"), &dir).replace(&format!("${variable}"), &dir)
    })
}

pub(super) fn change(runtime: &Runtime, draft: &mut Draft, wanted: &Wanted) -> Result<Plan> {
    let template = &runtime.config;
    let rendered = parent(template).join(RENDERED);
    let templated =
        Templated { rendered: &rendered, templates: slice::from_ref(template), leftovers: &[], settings: &[] };
    templated.change(draft, wanted, |draft, _, placement| {
        if draft.read(template)?.is_none() {
            let cause = "the template is missing, so MicroK8s would not start containerd again; restore it";
            return Err(Error::unsafe_config(template, None, cause));
        }
        placement.registration.append(draft, template, "")
    })
}
