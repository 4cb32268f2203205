//! The state file's envelope. Every later release must read this format: add fields with defaults, and for any other
//! change raise [`VERSION`] and migrate.

use std::path::Path;

use sandbar_api::Reason;
use serde::{Deserialize, Serialize};

use super::layout::STATE_FILE;
use super::{Error, Result, State};

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored<S> {
    format_version: u64,
    state: S,
}

impl State {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        // The error's own text may quote a backed-up config, and so a secret.
        let damaged = |error: serde_json::Error| {
            Self::unreadable(&format!("{STATE_FILE} is damaged at line {}, column {}", error.line(), error.column()))
        };
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let Stored { format_version, state: serde::de::IgnoredAny } = serde_json::from_slice(bytes).map_err(damaged)?;
        if format_version != VERSION {
            return Err(Self::unreadable(&format!(
                "{STATE_FILE} has format version {format_version}, and this agent reads only {VERSION}"
            )));
        }
        Ok(serde_json::from_slice::<Stored<Self>>(bytes).map_err(damaged)?.state)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        serde_json::to_vec_pretty(&Stored { format_version: VERSION, state: self })
            .map_err(|error| Error::io("encode", Path::new(STATE_FILE), &error.into()))
    }

    pub fn unreadable(cause: &str) -> Error {
        Error::new(Reason::StateUnreadable, format!("{cause}; the host is left as it is"))
    }
}
