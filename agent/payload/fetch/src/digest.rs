//! Digests in the form `sha256:hex` or `sha512:hex`.

use std::fmt;

use ring::digest::{Algorithm, Context, SHA256, SHA512};
use sandbar_api::text::printable;

use crate::content;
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

    /// `sha256` or `sha512`.
    pub fn algorithm(&self) -> &'static str {
        if self.algorithm == &SHA256 { "sha256" } else { "sha512" }
    }

    pub fn hex(&self) -> &str {
        &self.hex
    }

    /// `head` is the start of the content, by which an error says what came instead.
    pub fn verify(&self, hasher: Context, head: &[u8]) -> Result<()> {
        let actual = Self::of(hasher);
        if actual == *self {
            return Ok(());
        }
        // A page's digest is left out: it differs from one try to the next, and must not be taken for the right one.
        content::refuse_stand_in(head).map_err(Error::mismatch)?;
        let kind = content::describe(head).or(head.is_empty().then_some("empty"));
        let kind = kind.map(|kind| format!("is {kind} and ")).unwrap_or_default();
        Err(Error::mismatch(format!(
            "the content {kind}has the digest {actual}, not {self}; correct the digest or the source"
        )))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.algorithm(), self.hex)
    }
}
