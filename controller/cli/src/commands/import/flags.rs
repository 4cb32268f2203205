//! `import`'s flags.

use std::path::PathBuf;

use crate::commands::bundle::Common;

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// A KataConfig with its RuntimeClasses, or kata-deploy's values; - for standard input. Later files override
    #[arg(short, long, value_name = "FILE", required = true)]
    pub filename: Vec<PathBuf>,
    /// For kata-deploy: the Kata release, which is the chart's version [default: the values' image.tag]
    #[arg(long)]
    pub version: Option<String>,
    /// For kata-deploy as a subchart: the key that its values are under, as A.B, or . for the top [default: found]
    #[arg(long)]
    pub key: Option<String>,
    /// For a KataConfig: the image with the RPMs, by digest [default: the one that each node names]
    #[arg(long, value_name = "IMAGE")]
    pub extensions_image: Option<String>,
    #[command(flatten)]
    pub common: Common,
}
