//! Promises that must hold whenever anything dies, fails or lags.
#![expect(clippy::unwrap_used, reason = "a helper fails its test by panicking")]

mod busy;
mod faults;
mod fleet;
mod kata;
mod kata_parts;
mod leaving;
mod lists;
mod losses;
mod mishaps;
mod needs;
mod neighbours;
mod outdated;
mod payloads;
mod proof;
mod snapshotters;
mod state;
mod support;
mod upgrade;

use serde_json::Value;

fn is(object: &Value, condition: &str) -> bool {
    let conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.into_iter().any(|it| it["type"] == condition && it["status"] == "True")
}
