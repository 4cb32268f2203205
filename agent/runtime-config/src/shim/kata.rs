//! The configuration of Kata's shims: a copy of the shipped file, and the user's in a `config.d` beside it.

use std::collections::BTreeMap;
use std::path::Path;

use super::config::{SHIM_CONFIG_FILE, ShimConfig, ShimFile};
use crate::toml::{Node, Table};
use crate::types::{Error, Result};

const RELEASE_PREFIX: &str = "/opt/kata";
const OVERLAY_FILE: &str = "config.d/50-extension.toml";

pub(super) fn render(config: &ShimConfig) -> Result<Vec<ShimFile>> {
    let mut tables: Vec<_> = config.base_table()?.into_iter().chain(config.overlay_table()?).collect();
    let mut merged = Table::default();
    for table in &tables {
        merged.merge(table.clone());
    }
    if let Some(last) = tables.last_mut() {
        add_kernel_params(last, &merged)?;
        // CRI-O tells the shim by itself.
        if config.guest_pull && !config.crio {
            force_guest_pull(last, &merged);
        }
    }
    if tables.is_empty() {
        return Err(Error::InvalidConfig(
            "a Kata handler needs a configuration; set its baseConfig or its config".into(),
        ));
    }
    let prefix = config.kata_prefix.filter(|prefix| *prefix != Path::new(RELEASE_PREFIX));
    let prefix = prefix.map(|prefix| prefix.to_string_lossy().trim_end_matches('/').to_owned());
    let mut wrappers = BTreeMap::new();
    let mut files = Vec::new();
    for (path, mut table) in [SHIM_CONFIG_FILE, OVERLAY_FILE].into_iter().zip(tables) {
        if let Some(prefix) = &prefix {
            table.for_each_text(&mut |text| {
                *text = if let Some(name) = qemu_name(text) {
                    wrappers.insert(name.to_owned(), qemu_wrapper(prefix, name));
                    config.dir.join(name).to_string_lossy().into()
                } else {
                    relocate(text, prefix)
                };
            });
        }
        files.push(ShimFile::toml(path, &table));
    }
    let executable = |(name, script): (String, String)| ShimFile { executable: true, ..ShimFile::plain(&name, script) };
    files.extend(wrappers.into_iter().map(executable));
    Ok(files)
}

/// Kata itself can only replace them, which loses those that the release's guest needs.
fn add_kernel_params(last: &mut Table, merged: &Table) -> Result<()> {
    for name in merged.keys(&["hypervisor"]) {
        let key = ["hypervisor", name, "kernel_params"];
        let extra = match last.remove(&["hypervisor", name, "extra_kernel_params"]) {
            None => continue,
            Some(Node::Text(extra)) => extra,
            Some(_) => {
                let cause = "extra_kernel_params must be one string; write the parameters with spaces between them";
                return Err(Error::InvalidConfig(format!("the handler's config: {cause}")));
            }
        };
        last.set(&key, format!("{} {extra}", merged.text(&key).unwrap_or_default()).trim());
    }
    Ok(())
}

fn force_guest_pull(last: &mut Table, merged: &Table) {
    const FEATURES: [&str; 2] = ["runtime", "experimental"];
    // Only the Rust shim's files name their hypervisor.
    if merged.get(&["runtime", "hypervisor_name"]).is_none() {
        return last.set(&["runtime", "experimental_force_guest_pull"], true);
    }
    let others = merged.texts(&FEATURES).into_iter().filter(|it| *it != "force_guest_pull");
    last.set(&FEATURES, Node::texts(others.chain(["force_guest_pull"])));
}

/// Moves each path in the text, but not such a one as `/opt/kata-tools` or `/srv/opt/kata`.
fn relocate(text: &str, prefix: &str) -> String {
    let is_name = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.');
    let mut moved = String::new();
    let mut done = 0;
    for (start, _) in text.match_indices(RELEASE_PREFIX) {
        let end = start + RELEASE_PREFIX.len();
        if !text[..start].ends_with(is_name) && !text[end..].starts_with(is_name) {
            moved.extend([&text[done..start], prefix]);
            done = end;
        }
    }
    moved + &text[done..]
}

fn qemu_name(path: &str) -> Option<&str> {
    let name = path.strip_prefix(RELEASE_PREFIX)?.strip_prefix("/bin/")?;
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
    (is_plain && name.starts_with("qemu-system-")).then_some(name)
}

/// The path of QEMU's firmware is compiled in, and Kata has no setting for it.
fn qemu_wrapper(prefix: &str, name: &str) -> String {
    // qemu-system-x86_64-snp-experimental has its firmware in kata-qemu-snp-experimental.
    let variant = name.splitn(4, '-').nth(3).map(|variant| format!("-{variant}")).unwrap_or_default();
    let qemu = shell_quote(&format!("{prefix}/bin/{name}"));
    let firmware = shell_quote(&format!("{prefix}/share/kata-qemu{variant}/qemu/"));
    format!(
        "#!/bin/sh\n# Written by sandbar, since QEMU looks for its firmware where it was built to be.\nexec {qemu} \"$@\" -L {firmware}\n"
    )
}

fn shell_quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
