//! `import`: turns other installers' settings into sandbar's. It needs no cluster.

mod flags;
mod images;
mod kata_config;
mod kata_deploy;
mod operator_handlers;
mod selection;
mod settings;
mod shims;
mod subchart;

use anyhow::{Result, bail};

use super::bundle::Bundle;
use super::releases::Downloads;
use crate::output::{Output, print, remark};
use crate::parse::manifest::{self, Document};
pub use flags::Args;
use settings::Settings;

pub fn run(args: &Args, output: Output) -> Result<()> {
    let bundle = convert(&manifest::read(&args.filename)?, args, &args.common.origin.network()?)?;
    // On standard error, since the output usually goes straight into a file or into kubectl.
    remark(&bundle.notes.render());
    print(&bundle.render(output.format)?)
}

fn convert(documents: &[Document], args: &Args, downloads: &dyn Downloads) -> Result<Bundle> {
    let configs: Vec<_> = documents.iter().filter(|document| document.text("/kind") == "KataConfig").collect();
    let other = documents.iter().find(|document| document.has("kind") || document.has("apiVersion"));
    match (&configs[..], other) {
        ([config], _) => kata_config::convert(Settings::new(std::slice::from_ref(config)), documents, args),
        ([_, second, ..], _) => bail!("{}: a second KataConfig; import one at a time", second.place("kind")),
        ([], Some(other)) => bail!(
            "{}: the kind \"{}\" cannot be imported; give a KataConfig, or what `helm get values kata-deploy` prints",
            other.place("kind"),
            other.text("/kind")
        ),
        // A failed command in front of a pipe looks like this, and the chart's defaults mean every node.
        ([], None) if documents.is_empty() => bail!("the input is empty; for kata-deploy's defaults give `{{}}`"),
        ([], None) => kata_deploy::convert(Settings::new(documents), args, downloads),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::releases::{Arch, Shelf};
    use crate::parse::manifest::parse;

    fn import(text: &str, version: Option<&str>, image: Option<&str>) -> Result<String> {
        let (version, extensions_image) = (version.map(str::to_owned), image.map(str::to_owned));
        let args = Args { version, extensions_image, ..Args::default() };
        convert(&parse("in.yaml", text)?, &args, &Shelf::with_everything())?.render(None)
    }

    fn refusal(text: &str) -> String {
        format!("{:#}", import(text, (!text.contains("KataConfig")).then_some("4.1.0"), None).unwrap_err())
    }

    #[test]
    fn kata_config() {
        let image = format!("registry.example/extensions@sha256:{:064}", 4);
        let text = include_str!("../../../samples/kata-config.yaml");
        insta::assert_snapshot!(import(text, None, Some(&image)).unwrap());
        let own = import(text, None, None).unwrap();
        assert!(own.contains("nodeExtensionsImage: true") && own.contains("virtiofsd") && !own.contains("sources:"));
    }

    #[test]
    fn kata_deploy_values() {
        insta::assert_snapshot!(import(include_str!("../../../samples/values.yaml"), Some("4.1.0"), None).unwrap());
    }

    #[test]
    fn kata_deploy_values_from_before_the_shims_table() {
        insta::assert_snapshot!(import(include_str!("../../../samples/values-env.yaml"), None, None).unwrap());
    }

    #[test]
    fn kata_deploy_with_no_values_of_its_own() {
        insta::assert_snapshot!(import("USER-SUPPLIED VALUES:\nnull\n", Some("4.0.0"), None).unwrap());
    }

    #[test]
    fn kata_deploy_values_for_special_hardware() {
        let values = include_str!("../../../samples/values-hardware.yaml");
        insta::assert_snapshot!(import(values, Some("4.1.0"), None).unwrap());
    }

    #[test]
    fn kata_config_with_its_runtime_classes() {
        let text = include_str!("../../../samples/kata-config-confidential.yaml");
        let printed = import(text, None, None).unwrap();
        let (notes, objects) = printed.split_once("apiVersion").unwrap();
        insta::assert_snapshot!(notes.to_owned() + &objects[objects.find("  handlers:").unwrap()..]);

        let gate = "---\nkind: ConfigMap\ndata: {confidential: 'true'}";
        for rest in ["status: {runtimeClasses: [kata, kata-cc]}", gate] {
            let printed = import(&format!("kind: KataConfig\n{rest}"), None, None).unwrap();
            assert!(printed.contains("the RuntimeClass kata-cc: only it tells"), "{printed}");
        }
    }

    fn bundle(text: &str, version: &str, arch: &[Arch]) -> Bundle {
        let mut args = Args { version: Some(version.to_owned()), ..Args::default() };
        args.common.arch = arch.to_vec();
        convert(&parse("in.yaml", text).unwrap(), &args, &Shelf::with_everything()).unwrap()
    }

    #[test]
    fn each_charts_way_to_pull_in_the_guest_is_carried_over() {
        let table =
            |own: &str, rest: &str| format!("shims: {{disableAll: true, qemu-tdx: {{enabled: true, {own}}}}}\n{rest}");
        let env = |own: &str| format!("env: {{shims: qemu-tdx, {own}}}");
        let mapped = "snapshotterHandlerMapping: 'qemu:erofs,qemu-tdx:nydus'";
        let ours = Some("nydus-for-sandbar");
        for (version, text, snapshotter, guest_pull) in [
            ("4.1.0", table("", ""), ours, false),
            ("4.1.0", table("containerd: {snapshotter: '', forceGuestPull: true}", ""), None, true),
            ("4.1.0", table("containerd: {snapshotter: ''}", ""), None, true),
            ("4.1.0", table("containerd: {snapshotter: ''}, crio: {guestPull: false}", ""), None, false),
            ("4.1.0", table("", "snapshotter: {setup: []}"), Some("nydus"), true),
            ("3.26.0", table("", ""), Some("nydus"), true),
            ("3.22.0", env(&format!("{mapped}, _experimentalSetupSnapshotter: nydus")), ours, false),
            ("3.22.0", env(mapped), Some("nydus"), false),
            ("3.22.0", env("_experimentalForceGuestPull: 'qemu,qemu-tdx'"), None, true),
            ("3.22.0", env("pullTypeMapping: 'qemu-tdx:guest-pull'"), None, true),
            ("3.22.0", env("pullTypeMapping: 'qemu-tdx:default'"), None, false),
        ] {
            let Bundle { extension, notes, .. } = bundle(&text, version, &[]);
            let handler = &extension.handlers[0];
            assert_eq!((handler.snapshotter.as_deref(), handler.guest_pull), (snapshotter, guest_pull), "{text}");
            let own = usize::from(snapshotter == ours);
            assert_eq!((extension.snapshotters.len(), extension.install.sources().len()), (own, 1 + own), "{text}");
            assert_eq!(notes.not_carried, [""; 0], "{text}");
        }
    }

    #[test]
    fn a_proxy_goes_to_its_own_shim_and_adds_no_other_parameter() {
        let text = "env: {shims: qemu qemu-tdx, agentHttpsProxy: 'qemu-tdx=http://me:hunter2@p', agentNoProxy: 'a,b'}";
        let Bundle { extension, notes, .. } = bundle(text, "3.22.0", &[]);
        let configs: Vec<_> = extension.handlers.into_iter().filter_map(|it| it.config).collect();
        let expected = ["", "agent.https_proxy=http://me:hunter2@p "]
            .map(|it| format!("[hypervisor.qemu]\nextra_kernel_params = \"{it}agent.no_proxy=a,b\"\n"));
        assert_eq!(configs, expected);
        assert!(notes.render().contains("its login") && !notes.render().contains("hunter2"));
        let spaced = refusal("shims:\n  qemu:\n    agent: {noProxy: 'a init=/bin/sh'}");
        assert!(spaced.starts_with("in.yaml:3: shims.qemu.agent.noProxy: "), "{spaced}");
        assert!(refusal("snapshotter: {erofsMergeMode: both}").ends_with("must be merged or unmerged"));
    }

    #[test]
    fn a_shim_goes_to_the_architectures_that_it_is_built_for() {
        let text = "shims: {qemu-snp: {}, qemu-se: {}, qemu-coco-dev: {}, remote: {}}";
        let brief = |it: &sandbar_api::Handler| {
            format!(
                "{}{}",
                it.name,
                it.requires.as_ref().map(|it| format!(":{}", it.arch.concat())).unwrap_or_default()
            )
        };
        let handlers = bundle(text, "4.1.0", &[Arch::Amd64, Arch::Arm64]).extension.handlers;
        assert_eq!(
            handlers.iter().map(brief).collect::<Vec<_>>().join(" "),
            "kata-qemu kata-qemu-runtime-rs kata-clh:amd64 kata-dragonball:amd64 kata-qemu-snp:amd64"
        );
    }

    #[test]
    fn a_class_asks_for_a_key_only_where_something_will_offer_it() {
        for (rest, asks) in [
            ("", false),
            ("nodeFeatureRules: {create: true}", true),
            ("nodeFeatureRules: {create: true}\nnode-feature-discovery: {enabled: true}", false),
        ] {
            let printed =
                import(&format!("shims: {{qemu-snp: {{enabled: true}}}}\n{rest}"), Some("4.1.0"), None).unwrap();
            let found = ["sev-snp.amd.com/esids: \"1\"", "kind: NodeFeatureRule", "give --key-slots"];
            assert_eq!(found.map(|it| printed.contains(it)), [asks, asks, !asks], "{printed}");
        }
    }

    #[test]
    fn later_values_override_earlier_ones() {
        let text = "nodeSelector: {a: one, b: two}\n---\nnodeSelector: {a: three, b: null}\n";
        let printed = import(text, Some("4.1.0"), None).unwrap();
        assert!(printed.contains(" a: three\n") && !printed.contains(" b: "), "{printed}");
    }

    #[test]
    fn a_selection_is_never_widened_by_a_mistake() {
        let misspelt = refusal("kind: KataConfig\nspec:\n  kataConfigPoolSelecter: {}\n");
        assert_eq!(
            misspelt,
            "in.yaml:3: spec.kataConfigPoolSelecter: unknown field; did you mean kataConfigPoolSelector?"
        );
        let inner = refusal("kind: KataConfig\nspec:\n  kataConfigPoolSelector:\n    matchLabel: {a: b}\n");
        assert!(inner.starts_with("in.yaml:4: spec.kataConfigPoolSelector.matchLabel: unknown field"), "{inner}");
        assert!(refusal("debug: true\nnodeselector: {a: b}\n").starts_with("in.yaml:2: nodeselector: unknown field"));
        let terms = "{nodeSelectorTerms: [{matchExpressions: []}, {matchExpressions: []}]}";
        let affinity =
            format!("affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {terms}}}}}");
        assert!(refusal(&affinity).contains("give --selector"));
    }

    #[test]
    fn a_subcharts_values_are_read_like_the_charts_own() {
        let values = include_str!("../../../samples/values.yaml");
        let objects =
            |text: &str| import(text, Some("4.1.0"), None).unwrap().split_once("apiVersion").unwrap().1.to_owned();
        let under = |key: &str, text: &str| format!("{key}:\n  {}\n", text.replace('\n', "\n  "));
        for text in [
            under("kata-deploy", values),
            under("sandbox", values) + "global: {a: b}\ncert-manager: {nodeSelector: {c: d}}\n",
            under("platform", &under("kata-as-coco-runtime", values)),
        ] {
            assert_eq!(objects(&text), objects(values));
        }
        assert!(objects("kata:\n  nodeSelector: {pool: metal}\n").contains("pool: metal"));
        let mistake = refusal("kata-deploy:\n  shims:\n    qemu: {dropIn: '[oops'}\n");
        assert!(mistake.starts_with("in.yaml:3: kata-deploy.shims.qemu.dropIn: "), "{mistake}");

        let two = "kata-a: {nodeSelector: {a: one}}\nkata-b: {nodeSelector: {b: two}}\n";
        assert!(refusal(two).contains("--key kata-a or --key kata-b"), "{}", refusal(two));
        let args = Args { version: Some("4.1.0".to_owned()), key: Some("kata-b".to_owned()), ..Args::default() };
        let chosen = convert(&parse("", two).unwrap(), &args, &Shelf::with_everything()).unwrap();
        assert!(chosen.selector.match_labels.unwrap().contains_key("b"));
    }

    #[test]
    fn values_that_were_not_understood_never_give_the_widest_pool() {
        for (text, said) in [
            ("runtime:\n  nodeSelector: {a: b}\n", "in.yaml:2: runtime.nodeSelector: "),
            ("global:\n  nodeSelector: {a: b}\n", "in.yaml:2: global.nodeSelector: "),
            ("env:\n  shims: qemu\n  nodeSelector: {a: b}\n", "in.yaml:3: env.nodeSelector: "),
            ("nodeSelector: {a: b}\naffinity:\n  nodeSelectorTerms: [{}]\n", "in.yaml:3: affinity.nodeSelectorTerms: "),
            ("releases:\n- values: [{nodeSelector: {a: b}}]\n", "in.yaml:1: releases: "),
            ("replicaCount: 2\n", "in.yaml:1: replicaCount: "),
            ("nodeSelector: {a: b}\nkata-deploy: {debug: true}\n", "--key"),
            ("kata-deploy: {enabled: false, debug: true}\n", "turned off"),
            ("kind: KataConfig\nspec:\n  matchLabels: {a: b}\n", "in.yaml:3: spec.matchLabels: "),
            (
                "kind: KataConfig\nspec:\nkataConfigPoolSelector: {matchLabels: {a: b}}\n",
                "in.yaml:3: kataConfigPoolSelector: ",
            ),
        ] {
            assert!(refusal(text).contains(said), "{text}: {}", refusal(text));
        }
    }

    #[test]
    fn nothing_imported_depends_on_the_old_tool() {
        let text = "\
nodeSelector: {pool: metal}
node-feature-discovery: {enabled: true}
env: {installationPrefix: /srv/, multiInstallSuffix: ci}
shims:
  disableAll: true
  qemu:
    enabled: true
    containerd: {snapshotter: nydus}
    dropIn: |
      hypervisor.qemu.kernel = '/srv/opt/kata-ci/share/vmlinux'
    runtimeClass:
      nodeSelector:
        katacontainers.io/kata-runtime: 'true'
        kata-deploy.katacontainers.io/ci: 'true'
        feature.node.kubernetes.io/cpu-cpuid.VMX: 'true'
        example.com/size: large
";
        let printed = import(text, Some("4.1.0"), None).unwrap();
        let (notes, objects) = printed.split_once("apiVersion").unwrap();
        for gone in ["katacontainers.io", "feature.node", "snapshotter: nydus\n", "/srv"] {
            assert!(!objects.contains(gone), "{gone}: {objects}");
        }
        assert!(objects.contains("example.com/size") && objects.contains("'/opt/kata/share/vmlinux'"), "{objects}");
        assert!(notes.contains("cpu-cpuid.VMX") && objects.contains("type: Nydus"), "{printed}");

        let term = "{matchExpressions: [{key: katacontainers.io/kata-runtime, operator: Exists}]}";
        for text in [
            "nodeSelector: {katacontainers.io/kata-runtime: 'true'}".to_owned(),
            "nodeSelector: {amd.feature.node.kubernetes.io/snp: 'true'}".to_owned(),
            format!(
                "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{term}]}}}}}}"
            ),
            "node-feature-discovery: {enabled: true}\nnodeSelector: {feature.node.kubernetes.io/a: b}".to_owned(),
            "kind: KataConfig\nspec: {kataConfigPoolSelector: {matchLabels: {node-role.kubernetes.io/kata-oc: ''}}}"
                .to_owned(),
        ] {
            assert!(refusal(&text).contains("goes away with"), "{}", refusal(&text));
        }
    }

    #[test]
    fn other_input_is_refused() {
        assert!(refusal("# nothing\n").starts_with("the input is empty"));
        assert!(refusal("apiVersion: v1\nkind: Pod\n").starts_with("in.yaml:2: the kind \"Pod\" cannot be imported"));
        assert!(refusal("shims: {disableAll: true}\n").contains("no shim"));
        assert!(refusal("shims:\n  qemu:\n    dropIn: '[oops'\n").starts_with("in.yaml:3: shims.qemu.dropIn: "));
        assert!(import("debug: true\n", None, None).unwrap_err().to_string().contains("give --version"));
    }
}
