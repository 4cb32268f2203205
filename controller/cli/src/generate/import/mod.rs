//! Turns other installers' settings into sandbar's.

mod kata_config;
mod kata_deploy;
mod settings;
mod shims;

use anyhow::{Result, bail};

use super::ImportArgs;
use super::bundle::Bundle;
use super::releases::Downloads;
use crate::manifest::Document;
use settings::Settings;

pub fn convert(documents: &[Document], args: &ImportArgs, downloads: &dyn Downloads) -> Result<Bundle> {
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
    use crate::generate::Common;
    use crate::generate::releases::tests::Shelf;
    use crate::manifest::parse;

    fn import(text: &str, version: Option<&str>, image: Option<&str>) -> Result<String> {
        let (version, extensions_image) = (version.map(str::to_owned), image.map(str::to_owned));
        let args = ImportArgs { filename: Vec::new(), version, extensions_image, common: Common::default() };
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
    fn other_input_is_refused() {
        assert!(refusal("# nothing\n").starts_with("the input is empty"));
        assert!(refusal("apiVersion: v1\nkind: Pod\n").starts_with("in.yaml:2: the kind \"Pod\" cannot be imported"));
        assert!(refusal("shims: {disableAll: true}\n").contains("no shim"));
        assert!(refusal("shims:\n  qemu:\n    dropIn: '[oops'\n").starts_with("in.yaml:3: shims.qemu.dropIn: "));
        assert!(import("debug: true\n", None, None).unwrap_err().to_string().contains("give --version"));
    }
}
