//! What the API server refuses in a SandboxExtension.

use anyhow::Result;

use crate::tree::{Schema, matches, not_empty, pattern, rule};

const NO_PARENT: &str = r"!self.matches(r'(^|/)\.\.(/|$)')";
const DNS_LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const ONE_LINE: &str = r"[^\x00-\x1f\x7f]+";

pub fn add(root: &mut Schema) -> Result<()> {
    pattern(root, "spec.version", ONE_LINE, "write the version on one line, or leave it out")?;
    install(root)?;
    requires(root, "spec.requires")?;
    requires(root, "spec.handlers[].requires")?;
    snapshotters(root)?;
    handlers(root)?;
    programs(root)
}

fn install(root: &mut Schema) -> Result<()> {
    rule(
        root,
        "spec.install",
        "[has(self.archive), has(self.sysext), has(self.rpmOstree), has(self.preinstalled)].exists_one(set, set)",
        "set exactly one of archive, sysext, rpmOstree and preinstalled (written `preinstalled: {}`)",
    )?;
    for method in ["archive", "sysext"] {
        not_empty(root, &format!("spec.install.{method}.sources"), "add a source: a url with its digest, or an image")?;
    }
    for method in ["archive", "sysext", "rpmOstree"] {
        source(root, &format!("spec.install.{method}.sources[]"))?;
    }
    rule(
        root,
        "spec.install.rpmOstree",
        "!(has(self.nodeExtensionsImage) && self.nodeExtensionsImage && has(self.sources) && size(self.sources) > 0)",
        "set either sources or nodeExtensionsImage",
    )?;
    not_empty(root, "spec.install.rpmOstree.packages", "name a package, such as kata-containers")?;
    pattern(
        root,
        "spec.install.rpmOstree.packages[]",
        "[A-Za-z0-9_][A-Za-z0-9._+:~^-]*",
        "give one package's name, such as kata-containers, with no option, path or space",
    )
}

fn source(root: &mut Schema, path: &str) -> Result<()> {
    rule(root, path, "has(self.url) != has(self.image)", "set either url or image")?;
    rule(
        root,
        path,
        "!has(self.url) || has(self.digest)",
        "a url needs a digest: add `digest: sha256:` and what sha256sum prints for the file",
    )?;
    rule(
        root,
        path,
        "!has(self.image) || !(has(self.digest) || has(self.file))",
        "digest and file go with url only; remove them, and pin the image as repository@sha256:...",
    )?;

    address(root, &format!("{path}.url"))?;
    signature(root, path)?;

    pattern(
        root,
        &format!("{path}.digest"),
        "sha256:[0-9a-fA-F]{64}|sha512:[0-9a-fA-F]{128}",
        "write sha256: and 64 hex digits, or sha512: and 128",
    )?;
    pattern(
        root,
        &format!("{path}.image"),
        r"[A-Za-z0-9\[][A-Za-z0-9._:\[\]-]*(/[A-Za-z0-9._:-]+)*@sha256:[0-9a-f]{64}",
        "pin the image by digest, as registry/repository@sha256: and 64 hex digits, with no scheme or password",
    )?;
    rule(root, &format!("{path}.image"), NO_PARENT, "write the image without `..`")?;
    pattern(
        root,
        &format!("{path}.file"),
        "[A-Za-z0-9_][A-Za-z0-9._+-]*",
        "give a plain file name, such as runsc, with no directory",
    )?;
    architecture(root, &format!("{path}.arch"))?;
    pattern(
        root,
        &format!("{path}.osVersion"),
        ONE_LINE,
        "give the start of an OS version, such as \"9.6\", or leave it out",
    )
}

fn architecture(root: &mut Schema, path: &str) -> Result<()> {
    pattern(
        root,
        path,
        "amd64|arm64|s390x|ppc64le|riscv64|loong64|arm|386",
        "use Kubernetes' name for the architecture: amd64 (not x86_64), arm64 (not aarch64), s390x or ppc64le",
    )
}

fn device(root: &mut Schema, path: &str, example: &str) -> Result<()> {
    let is_device = format!("{} && {NO_PARENT}", matches("self", "/dev(/[A-Za-z0-9_.:+-]+)+"));
    rule(root, path, &is_device, &format!("give a path under /dev, such as {example}, without `..`")).map(drop)
}

fn file(root: &mut Schema, path: &str) -> Result<()> {
    let is_file = format!("{} && !self.endsWith('/') && {NO_PARENT}", matches("self", ONE_LINE));
    rule(root, path, &is_file, "give a file's path, inside the payload or absolute, on one line and without `..`")
        .map(drop)
}

fn address(root: &mut Schema, url: &str) -> Result<()> {
    pattern(
        root,
        url,
        r"(https?://[^/?#\x00-\x20]|file:///[^\x00-\x20])[^\x00-\x20\x7f]*",
        "start the url with https://, http:// or file:/// and write a space as %20",
    )?;
    rule(
        root,
        url,
        "!self.matches('^[a-z]+://[^/]*@')",
        "remove the user name and password, which every node could read; for a private source use an image and the \
         chart's agent.pullSecrets",
    )?;
    rule(root, url, r"!self.matches(r'(?i)(/|%2f)(\.|%2e){2}(/|%2f|$)')", "write the url without `..`").map(drop)
}

fn signature(root: &mut Schema, source: &str) -> Result<()> {
    rule(
        root,
        source,
        "!has(self.signature) || has(self.signature.url) == has(self.url)",
        "give signature.url for a url source, and none for an image, whose signature is in its registry",
    )?;
    rule(
        root,
        &format!("{source}.signature.publicKey"),
        "self.contains('-----BEGIN PUBLIC KEY-----') && !self.contains('PRIVATE KEY')",
        "paste cosign.pub, which starts with -----BEGIN PUBLIC KEY-----, and never the private key",
    )?;
    address(root, &format!("{source}.signature.url"))
}

fn requires(root: &mut Schema, path: &str) -> Result<()> {
    architecture(root, &format!("{path}.arch[]"))?;
    device(root, &format!("{path}.devices[]"), "/dev/kvm")?;
    rule(
        root,
        &format!("{path}.files[].path"),
        &format!("{} && {NO_PARENT}", matches("self", &format!("/{ONE_LINE}"))),
        "give an absolute path on the node, on one line and without `..`",
    )?;
    pattern(
        root,
        &format!("{path}.files[].contains"),
        r"[^|]+(\|[^|]+)*",
        "give some text, or alternatives such as Y|1, or leave it out",
    )?;
    pattern(
        root,
        &format!("{path}.kernelModules[]"),
        "[A-Za-z0-9_][A-Za-z0-9_-]*",
        "give one module's name, such as vhost_vsock, with no option or path",
    )?;
    pattern(
        root,
        &format!("{path}.cpuFlags[]"),
        r"[a-z0-9_]+(\|[a-z0-9_]+)*",
        "give one flag as /proc/cpuinfo writes it, or alternatives such as vmx|svm",
    )
}

fn snapshotters(root: &mut Schema) -> Result<()> {
    let (all, one) = ("spec.snapshotters", "spec.snapshotters[]");
    rule(
        root,
        all,
        "self.all(a, self.exists_one(b, a.name == b.name || a.type == b.type && a.type != 'Nydus'))",
        "two snapshotters have the same name, or a type that containerd has only once; remove one",
    )?;
    pattern(root, &format!("{one}.name"), DNS_LABEL, "use lower-case letters, digits and inner dashes")?;
    rule(
        root,
        one,
        "self.type != 'Nydus' || !(self.name in \
         ['blockfile', 'btrfs', 'containerd', 'devmapper', 'erofs', 'kubelet', 'native', 'overlayfs', 'sandbar', 'zfs'])",
        "the node has a snapshotter or a directory of this name; call it nydus",
    )?;
    rule(
        root,
        one,
        "has(self.device) == (self.type == 'Devmapper')",
        "set device for Devmapper, and for no other type",
    )?;
    rule(root, one, "!has(self.program) || self.type == 'Nydus'", "only Nydus has a program; remove it")?;
    rule(
        root,
        one,
        "!has(self.size) || self.type in ['Blockfile', 'Devmapper']",
        "only Blockfile and Devmapper have a size; remove it",
    )?;
    pattern(root, &format!("{one}.size"), "[1-9][0-9]{0,5}[MG]i", "write the size in Mi or Gi, such as 512Mi or 10Gi")?;
    device(root, &format!("{one}.device"), "/dev/disk/by-id/NAME")?;
    file(root, &format!("{one}.program"))
}

fn programs(root: &mut Schema) -> Result<()> {
    for (holds, message) in [
        (
            "self.runtime != 'Custom' || self.handlers.all(it, has(it.shim) || has(it.ociRuntime))",
            "a Custom runtime has no default shim; set shim on each handler, or ociRuntime",
        ),
        (
            "self.runtime == 'Custom' || self.handlers.all(it, !has(it.ociRuntime))",
            "ociRuntime goes with `runtime: Custom` only",
        ),
        (
            "self.runtime == 'Kata' || self.handlers.all(it, !(has(it.guestPull) && it.guestPull))",
            "guestPull goes with `runtime: Kata` only",
        ),
    ] {
        rule(root, "spec", holds, message)?.field_path = Some(".handlers".to_owned());
    }
    rule(
        root,
        "spec.handlers[]",
        "!has(self.ociRuntime) || !(has(self.shim) || has(self.type) || has(self.baseConfig) || has(self.config))",
        "an OCI runtime has no shim, type, baseConfig or config; remove them, and use options",
    )?;
    ["shim", "ociRuntime", "baseConfig"].iter().try_for_each(|field| file(root, &format!("spec.handlers[].{field}")))
}

fn handlers(root: &mut Schema) -> Result<()> {
    not_empty(root, "spec.handlers", "add a handler, such as `- name: runsc` or `- name: kata-qemu-runtime-rs`")?;
    rule(
        root,
        "spec.handlers",
        "self.all(a, self.exists_one(b, a.name == b.name))",
        "two handlers have the same name; rename or remove one",
    )?;
    pattern(
        root,
        "spec.handlers[].name",
        DNS_LABEL,
        "use lower-case letters, digits and inner dashes, as a RuntimeClass's handler must",
    )?;
    rule(root, "spec.handlers[].name", "self != 'runc'", "runc runs the node's ordinary pods; choose another name")?;
    pattern(
        root,
        "spec.handlers[].type",
        r"[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)+",
        "give a containerd runtime_type, such as io.containerd.kata.v2, or leave it out",
    )?;
    pattern(
        root,
        "spec.handlers[].podAnnotations[]",
        r"[A-Za-z0-9*?._/\[\]^-]+",
        "give an annotation's key or a pattern, such as io.katacontainers.*",
    )?;
    pattern(
        root,
        "spec.handlers[].snapshotter",
        "[A-Za-z0-9][A-Za-z0-9._-]*",
        "give a snapshotter's name, such as devmapper, or leave it out",
    )
}
