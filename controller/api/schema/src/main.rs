//! Writes the generated files under the current directory, which is the repository's root.

use anyhow::{Context, Result};

fn main() -> Result<()> {
    for (path, text) in sandbar_schema::files()? {
        std::fs::write(&path, text).with_context(|| format!("cannot write {path}; run this with `make generate`"))?;
    }
    Ok(())
}
