//! Telling from a file's first bytes that a node cannot run it.

use std::io::Read;

use sandbar_fetch::content;

/// ELF's `e_machine`, with the names of `kubernetes.io/arch`.
const MACHINES: [(u16, &str); 8] = [
    (3, "386"),
    (21, "ppc64le"),
    (22, "s390x"),
    (40, "arm"),
    (62, "amd64"),
    (183, "arm64"),
    (243, "riscv64"),
    (258, "loong64"),
];
/// A node's architecture, and one that most such nodes run as well.
const COMPATIBLE: [(&str, &str); 2] = [("amd64", "386"), ("arm64", "arm")];

/// Completes "it is …". `None` for whatever may run, or cannot be judged.
pub fn why_unrunnable(file: impl Read, arch: &str) -> Option<String> {
    let mut head = Vec::new();
    file.take(content::HEAD as u64).read_to_end(&mut head).ok()?;
    if head.is_empty() {
        return Some("empty".to_owned());
    } else if !head.starts_with(b"\x7fELF") {
        return content::describe(&head).map(|kind| format!("{kind}, not a Linux program"));
    }
    let field = *head.get(18..)?.first_chunk()?;
    let machine = if head[5] == 2 { u16::from_be_bytes(field) } else { u16::from_le_bytes(field) };
    let built_for = MACHINES.iter().find(|(number, _)| *number == machine).map_or("another processor", |(_, it)| it);
    let is_known = MACHINES.iter().any(|(_, name)| *name == arch);
    (is_known && built_for != arch && !COMPATIBLE.contains(&(arch, built_for)))
        .then(|| format!("built for {built_for}, and this node is {arch}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn programs_for_other_machines_and_other_files_are_named() {
        let elf = |order: u8, machine: [u8; 2]| [&b"\x7fELF\x02"[..], &[order], &[0; 12], &machine].concat();
        for (file, arch, why) in [
            (elf(1, [62, 0]), "amd64", None),
            (elf(1, [3, 0]), "amd64", None),
            (elf(2, [0, 22]), "s390x", None),
            (elf(1, [62, 0]), "mips64le", None),
            (b"#!/bin/sh".to_vec(), "amd64", None),
            (elf(1, [183, 0]), "amd64", Some("built for arm64, and this node is amd64")),
            (elf(2, [0, 22]), "arm64", Some("built for s390x, and this node is arm64")),
            (elf(1, [8, 0]), "arm64", Some("built for another processor, and this node is arm64")),
            (b"\xcf\xfa\xed\xfe".to_vec(), "arm64", Some("a macOS program, not a Linux program")),
            (b"\n<!DOCTYPE html>".to_vec(), "amd64", Some("an HTML page, not a Linux program")),
            (Vec::new(), "amd64", Some("empty")),
        ] {
            assert_eq!(why_unrunnable(&file[..], arch).as_deref(), why);
        }
    }
}
