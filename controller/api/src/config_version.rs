//! The hash that names what shapes a host.
//!
//! A changed hash rolls every node, so its input is spelled out here and not taken from the types. A field
//! added later must be left out of the input while it is unset.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use toml_edit::TableLike;

use crate::frozen::parse_config;
use crate::{FrozenExtension, Handler, Install, Needs, Snapshotter, Source};

/// The `configVersion` of a node with nothing installed.
pub const NO_VERSION: &str = "none";

pub(crate) fn of(extensions: &[FrozenExtension]) -> String {
    let mut shapes: Vec<String> = extensions.iter().map(|extension| extension_shape(extension).to_string()).collect();
    shapes.sort();
    short_hash(&shapes.join("\n"), 10)
}

/// The first `digits` hex digits of the text's SHA-256.
pub fn short_hash(text: &str, digits: usize) -> String {
    let mut hex = hex::encode(ring::digest::digest(&ring::digest::SHA256, text.as_bytes()));
    hex.truncate(digits);
    hex
}

// Only arrays are built, since the order of a JSON object's keys depends on a crate feature.
fn extension_shape(extension: &FrozenExtension) -> Value {
    let handlers: BTreeMap<_, _> = extension.handlers.iter().map(|it| (&it.name, handler_shape(it))).collect();
    let needs = &extension.requires;
    let released = json!([
        extension.runtime,
        install_shape(&extension.install),
        [needs.devices, needs.kernel_modules, needs.cpu_flags],
        handlers.values().collect::<Vec<_>>(),
    ]);
    let snapshotters: BTreeMap<_, _> =
        extension.snapshotters.iter().map(|it| (&it.name, snapshotter_shape(it))).collect();
    let added = [("arch", json!(needs.arch)), ("files", json!(needs.files)), ("snapshotters", json!(snapshotters))];
    with_added(released, added)
}

/// Appends the fields that are set.
fn with_added<const N: usize>(mut shape: Value, added: [(&str, Value); N]) -> Value {
    let is_set = |(_, value): &(&str, Value)| ![Value::Null, json!([]), json!({})].contains(value);
    if let Value::Array(items) = &mut shape {
        items.extend(added.into_iter().filter(is_set).map(|(name, value)| json!([name, ordered(value)])));
    }
    shape
}

fn ordered(value: Value) -> Value {
    match value {
        Value::Object(map) => {
            let entries: BTreeMap<_, _> = map.into_iter().map(|(key, value)| (key, ordered(value))).collect();
            json!(["table", entries.into_iter().collect::<Vec<_>>()])
        }
        Value::Array(items) => items.into_iter().map(ordered).collect(),
        plain => plain,
    }
}

fn snapshotter_shape(snapshotter: &Snapshotter) -> Value {
    let Snapshotter { type_, program, device, config, name: _, size: _ } = snapshotter;
    json!([type_, program, device, snapshotter.size_mib(), config_shape(config.as_deref())])
}

fn install_shape(install: &Install) -> Value {
    let shape = |it: &Source| match (json!([it.content_digest(), it.file, it.arch, it.os_version]), it.signer()) {
        (unsigned, None) => unsigned,
        (unsigned, Some(key)) => json!([unsigned, key]),
    };
    let sources: Vec<Value> = install.sources().iter().map(shape).collect();
    match install {
        Install { archive: Some(_), .. } => json!(["archive", sources]),
        Install { sysext: Some(_), .. } => json!(["sysext", sources]),
        Install { rpm_ostree: Some(method), .. } => {
            let mut packages = method.packages.clone();
            packages.sort();
            json!(["rpmOstree", if method.node_extensions_image { json!("node") } else { json!(sources) }, packages])
        }
        _ => json!(["preinstalled"]),
    }
}

fn handler_shape(handler: &Handler) -> Value {
    let Handler { name, shim, type_, base_config, config, pod_annotations, snapshotter, .. } = handler;
    let (config, verify) = (config_shape(config.as_deref()), handler.verification());
    let added = [
        ("requires", json!(handler.requires.as_ref().map(|it| (Needs::asked(it), it.defaults)))),
        ("ociRuntime", json!(handler.oci_runtime)),
        ("options", json!(handler.options)),
        ("guestPull", json!(handler.guest_pull.then_some(true))),
        ("verifyPeriodically", json!(handler.verify_periodically)),
    ];
    with_added(json!([name, shim, type_, base_config, config, pod_annotations, snapshotter, verify]), added)
}

/// By meaning, so that a comment or a line ending rolls nothing.
fn config_shape(config: Option<&str>) -> Option<Value> {
    let config = config.and_then(|config| parse_config(config).ok());
    config.filter(|config| !config.is_empty()).map(|config| table_shape(config.as_table()))
}

fn table_shape(table: &dyn TableLike) -> Value {
    let entries: BTreeMap<_, _> =
        table.iter().filter_map(|(key, item)| Some((key, value_shape(&item.clone().into_value().ok()?)))).collect();
    json!(["table", entries.into_iter().collect::<Vec<_>>()])
}

fn value_shape(value: &toml_edit::Value) -> Value {
    use toml_edit::Value as Toml;
    match value {
        Toml::String(text) => json!(text.value().replace("\r\n", "\n")),
        Toml::Integer(number) => json!(number.value()),
        Toml::Boolean(flag) => json!(flag.value()),
        Toml::Float(number) => json!(["float", number.value().to_bits()]),
        Toml::Datetime(time) => json!(["time", time.value().to_string()]),
        Toml::Array(items) => json!(["array", items.iter().map(value_shape).collect::<Vec<_>>()]),
        Toml::InlineTable(table) => table_shape(table),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::{SandboxExtensionSpec, Target};

    fn gvisor() -> Value {
        json!({
            "runtime": "GVisor",
            "install": {"archive": {"sources": [{"url": "https://example.com/a.tar", "digest": "sha256:ab"}]}},
            "handlers": [{"name": "runsc", "config": "[runsc_config]\nplatform = \"systrap\"\ndebug = \"true\"\n"}],
        })
    }

    fn kata() -> Value {
        json!({
            "runtime": "Kata",
            "install": {"rpmOstree": {"packages": ["kata-containers"], "sources": [{"image": "x/y@sha256:cd"}]}},
            "handlers": [{"name": "kata", "config": "[hypervisor.qemu]\nratio = 1.0\nlist = [1, true]\n"}],
        })
    }

    fn version(extensions: &[(&str, Value)]) -> String {
        let freeze = |(name, spec): &(&str, Value)| {
            serde_json::from_value::<SandboxExtensionSpec>(spec.clone()).unwrap().freeze(name).unwrap()
        };
        Target::new(extensions.iter().map(freeze).collect()).config_version
    }

    fn edited(pointer: &str, key: &str, value: Value) -> String {
        let mut spec = gvisor();
        spec.pointer_mut(pointer).unwrap()[key] = value;
        version(&[("gvisor", spec)])
    }

    /// If this fails, upgrading sandbar would roll every node. Mend the code, not the values.
    #[test]
    fn released_versions_never_change() {
        assert_eq!(version(&[]), "none");
        assert_eq!(version(&[("gvisor", gvisor())]), "61874a0449");
        // Kata's first default is now the user's to write, and then rolls nothing.
        let mut every_annotation = kata();
        every_annotation["handlers"][0]["podAnnotations"] = json!(["io.katacontainers.*"]);
        assert_eq!(version(&[("kata", every_annotation)]), "c50e75db5a");
        assert_eq!(version(&[("kata", kata())]), "fe8621c7d9");
        // What follows from a handler's name is not in the hash.
        let mut confidential = kata();
        confidential["handlers"][0]["name"] = "kata-qemu-snp".into();
        assert_eq!(version(&[("kata", confidential)]), "367278f682");
    }

    #[test]
    fn names_order_locations_and_spelling_do_not_count() {
        let plain = version(&[("gvisor", gvisor())]);
        assert_eq!(version(&[("a", gvisor()), ("b", kata())]), version(&[("d", gvisor()), ("c", kata())]));
        assert_eq!(edited("", "version", json!("2")), plain);
        assert_eq!(edited("/install/archive/sources/0", "url", json!("file:///mirror.tar")), plain);
        assert_eq!(edited("/handlers/0", "shim", json!("containerd-shim-runsc-v1")), plain);
        let resaved = "\u{feff}# note\r\nrunsc_config = { debug = 'true', platform = 'systrap' }\r\n";
        assert_eq!(edited("/handlers/0", "config", json!(resaved)), plain);
    }

    #[test]
    fn a_signatures_key_counts_but_not_its_layout_or_address() {
        let signed = |key: &str, url: &str| {
            let pem = format!("-----BEGIN PUBLIC KEY-----{key}-----END PUBLIC KEY-----");
            edited("/install/archive/sources/0", "signature", json!({"publicKey": pem, "url": url}))
        };
        assert_eq!(signed("\nAB\nCD\n", "https://a"), signed("\r\n  ABCD\r\n  ", "https://b"));
        assert_ne!(signed("ABCD", "https://a"), signed("ABCE", "https://a"));
        assert_ne!(signed("ABCD", "https://a"), version(&[("gvisor", gvisor())]));
    }

    #[test]
    fn what_shapes_the_host_counts() {
        let plain = version(&[("gvisor", gvisor())]);
        assert_ne!(edited("/install/archive/sources/0", "digest", json!("sha256:ac")), plain);
        assert_ne!(edited("/handlers/0", "config", json!("[runsc_config]\nplatform = \"kvm\"")), plain);
        assert_ne!(edited("/handlers/0", "name", json!("gvisor")), plain);
        let packages = |from_node| json!({"rpmOstree": {"packages": ["a"], "nodeExtensionsImage": from_node}});
        assert_ne!(edited("", "install", packages(true)), edited("", "install", packages(false)));
        assert_ne!(edited("", "requires", json!({"kernelModules": ["tun"]})), plain);
        for requires in [json!({"arch": ["amd64"]}), json!({"files": [{"path": "/a"}]})] {
            assert_ne!(edited("", "requires", requires.clone()), plain);
            assert_ne!(edited("/handlers/0", "requires", requires), plain);
        }
        assert_ne!(edited("", "snapshotters", json!([{"name": "a", "type": "Erofs"}])), plain);
        assert_ne!(edited("/handlers/0", "options", json!({"a": 1})), plain);
        assert_ne!(edited("/handlers/0", "verifyPeriodically", json!(false)), plain);
        assert_eq!(edited("/handlers/0", "options", json!({})), plain);
    }
}
