//! System extensions for nodes to download.

use crate::command::run;
use crate::{Cluster, Payload};

/// How a system extension is packed.
#[derive(Clone, Copy, Debug)]
pub enum SysextForm {
    /// A tar.zst of its tree.
    Tree,
    Squashfs,
    Erofs,
}

impl Cluster {
    /// Serves a system extension for any OS, with gVisor's programs in `/usr/bin`, as `NAME.tar.zst` or `NAME.raw`.
    pub fn gvisor_sysext(&self, name: &str, form: SysextForm) -> Payload {
        self.publish_sysext(name, form, r#"cp "$GVISOR"/* usr/bin/"#)
    }

    /// The same with the files that a bash script puts beside `usr/bin` and the marker, which is `$MARKER`.
    pub fn publish_sysext(&self, name: &str, form: SysextForm, script: &str) -> Payload {
        run(&mut self.lab(&["setup", "tools"]));
        let (suffix, pack) = match form {
            SysextForm::Tree => ("tar.zst", r#"tar -c -- * | zstd -1 -q -o "$OUT""#),
            SysextForm::Squashfs => ("raw", r#"mksquashfs . "$OUT" -quiet -no-progress -noD -noF -all-root"#),
            SysextForm::Erofs => ("raw", r#"mkfs.erofs --quiet --all-root "$OUT" ."#),
        };
        let marker = format!("MARKER=usr/lib/extension-release.d/extension-release.{name}");
        let tree = "umask 022; chmod 755 .; mkdir -p usr/bin ${MARKER%/*}; echo ID=_any >$MARKER";
        self.publish_made_by(&format!("{name}.{suffix}"), &[&marker, tree, script, pack].join("\n"))
    }
}
