//! `import`: turns other installers' settings into sandbar's. It needs no cluster.

mod flags;
mod kata_config;
mod kata_deploy;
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
        ([config], _) => kata_config::convert(Settings::new(std::slice::from_ref(config)), args),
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
    use crate::commands::releases::Shelf;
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
        for gone in ["katacontainers.io", "feature.node", "nydus", "/srv"] {
            assert!(!objects.contains(gone), "{gone}: {objects}");
        }
        assert!(objects.contains("example.com/size") && objects.contains("'/opt/kata/share/vmlinux'"), "{objects}");
        assert!(notes.contains("cpu-cpuid.VMX") && notes.contains("nydus"), "{notes}");

        let term = "{matchExpressions: [{key: katacontainers.io/kata-runtime, operator: Exists}]}";
        for text in [
            "nodeSelector: {katacontainers.io/kata-runtime: 'true'}".to_owned(),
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
