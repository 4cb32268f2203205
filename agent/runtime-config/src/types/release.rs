//! The version of a container runtime.

use std::fmt;

/// Major, minor and patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Release(pub u32, pub u32, pub u32);

impl Release {
    /// Reads what runtimes report, such as `v2.1.4-k3s1`, `1.6.20~ds1` or `cri-o://1.33.2`.
    pub fn parse(version: &str) -> Option<Self> {
        let version = version.rsplit("://").next()?.trim().trim_start_matches('v');
        let mut numbers = version.split(|c: char| !c.is_ascii_digit() && c != '.').next()?.split('.');
        let mut next = || numbers.next()?.parse().ok();
        Some(Self(next()?, next()?, next().unwrap_or(0)))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self(major, minor, 0) => write!(f, "{major}.{minor}"),
            Self(major, minor, patch) => write!(f, "{major}.{minor}.{patch}"),
        }
    }
}
