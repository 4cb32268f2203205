//! Digests in the form `sha256:hex` or `sha512:hex`.

use std::fmt;

use ring::digest::{Algorithm, Context, SHA256, SHA512};
use sandbar_api::text::printable;

use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Digest {
    algorithm: &'static Algorithm,
    hex: String,
}

impl Digest {
    pub fn parse(text: &str) -> Result<Self> {
        let lower = text.trim().to_ascii_lowercase();
        [("sha256:", &SHA256), ("sha512:", &SHA512)]
            .into_iter()
            .find_map(|(prefix, algorithm)| Some(Self { algorithm, hex: lower.strip_prefix(prefix)?.to_owned() }))
            .filter(|digest| digest.hex.len() == 2 * digest.algorithm.output_len())
            .filter(|digest| digest.hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .ok_or_else(|| {
                Error::mismatch(format!(
                    "\"{}\" is not a digest; write sha256: and 64 hex digits, or sha512: and 128",
                    printable(text)
                ))
            })
    }

    pub fn of(hasher: Context) -> Self {
        Self { algorithm: hasher.algorithm(), hex: hex::encode(hasher.finish()) }
    }

    pub fn hasher(&self) -> Context {
        Context::new(self.algorithm)
    }

    pub fn verify(&self, hasher: Context) -> Result<()> {
        let actual = Self::of(hasher);
        if actual == *self {
            return Ok(());
        }
        Err(Error::mismatch(format!(
            "the content has the digest {actual}, not {self}; correct the digest or the source"
        )))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.algorithm == &SHA256 { "sha256" } else { "sha512" };
        write!(formatter, "{name}:{}", self.hex)
    }
}
