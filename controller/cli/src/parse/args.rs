//! Values on the command line.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

/// Like kubectl, this takes a bare number as seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let with_units = || Duration::try_from(text.parse::<jiff::SignedDuration>().ok()?).ok();
    let parsed = text.parse().ok().map(Duration::from_secs).or_else(with_units);
    parsed.ok_or_else(|| "write a duration such as 30s, 10m or 1h30m".to_owned())
}

/// An object's name, which goes into request paths and selectors.
pub fn name(text: &str) -> Result<String, String> {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-' || byte == b'.';
    let ends_well = !text.starts_with(['-', '.']) && !text.ends_with(['-', '.']);
    if (1..=253).contains(&text.len()) && text.bytes().all(allowed) && ends_well {
        return Ok(text.to_owned());
    }
    Err("a name is made of lower-case letters and digits, with - and . between them".to_owned())
}

/// The two kinds of thing that commands act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Noun {
    Pool,
    Node,
}

impl Noun {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pool => "pool",
            Self::Node => "node",
        }
    }
}

/// `NAME`, or `KIND/NAME` as `kubectl get -o name` prints it.
pub fn reference(text: &str) -> Result<(Option<Noun>, String), String> {
    let Some((kind, rest)) = text.split_once('/') else { return Ok((None, name(text)?)) };
    let noun = match kind.trim_end_matches(".sandbar.dev").trim_end_matches('s') {
        "pool" | "sandboxpool" | "sbp" => Noun::Pool,
        "node" | "sandboxnode" | "sbn" | "no" => Noun::Node,
        _ => return Err("write NAME, pool/NAME or node/NAME".to_owned()),
    };
    Ok((Some(noun), name(rest)?))
}

pub fn pool(text: &str) -> Result<String, String> {
    match reference(text)? {
        (Some(Noun::Node), _) => Err("name a pool, not a node".to_owned()),
        (_, name) => Ok(name),
    }
}

pub fn node(text: &str) -> Result<String, String> {
    match reference(text)? {
        (Some(Noun::Pool), _) => Err("name a node, not a pool".to_owned()),
        (_, name) => Ok(name),
    }
}

pub fn extension(text: &str) -> Result<String, String> {
    let kinds = ["extension/", "sbe/", "sandboxextension/", "sandboxextension.sandbar.dev/"];
    name(kinds.iter().find_map(|kind| text.strip_prefix(kind)).unwrap_or(text))
}

/// `KEY=VALUE,...`.
pub fn labels(text: &str) -> Result<LabelSelector, String> {
    let word = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte));
    let pair = |pair: &str| {
        let (key, value) = pair.trim().split_once('=')?;
        let value = value.strip_prefix('=').unwrap_or(value);
        (!key.is_empty() && word(key) && word(value)).then(|| (key.to_owned(), value.to_owned()))
    };
    let pairs: Option<BTreeMap<_, _>> = text.split(',').map(pair).collect();
    let pairs = pairs.ok_or("write KEY=VALUE, with commas between pairs; for more, edit the pool that is printed")?;
    Ok(LabelSelector { match_labels: Some(pairs), match_expressions: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_written_as_for_kubectl() {
        assert_eq!(["0", "90", "1m30s"].map(|text| duration(text).unwrap().as_secs()), [0, 90, 90]);
        assert!(["", "-1s", "soon", "99999999999999999999h"].iter().all(|text| duration(text).is_err()));
    }

    #[test]
    fn names_may_come_from_kubectl_get() {
        assert_eq!(pool("sandboxpool.sandbar.dev/a").unwrap(), "a");
        assert_eq!(node("node/ip-10.example").unwrap(), "ip-10.example");
        assert!(["pool/a", "", "node/..", "a,b=c", "node/a/b"].iter().all(|text| node(text).is_err()));
    }

    #[test]
    fn a_selector_that_is_not_plain_labels_is_refused_rather_than_misread() {
        assert!(["a!=b", "a", "", "a in (b)", "=b"].iter().all(|text| labels(text).is_err()));
        assert_eq!(labels("a==b, x.io/c=").unwrap(), labels("x.io/c=,a=b").unwrap());
    }
}
