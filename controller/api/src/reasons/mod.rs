//! Every reason that a status can give, with its meaning and its remedy.
//!
//! The API reference and `kubectl sandbar why` print the table.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

macro_rules! reasons {
    (agent { $($agent:ident $(= $a:literal)?: $am:literal => $ar:literal;)* }
     controller { $($controller:ident $(= $c:literal)?: $cm:literal => $cr:literal;)* }) => {
        reasons!(@all $($agent $(= $a)?: $am => $ar;)* $($controller $(= $c)?: $cm => $cr;)*);

        pub const FROM_AGENT: &[Reason] = &[$(Reason::$agent),*];
        /// Those that only the controller gives.
        pub const FROM_CONTROLLER: &[Reason] = &[$(Reason::$controller),*];
    };
    (@name $variant:ident) => { stringify!($variant) };
    (@name $variant:ident $name:literal) => { $name };
    (@all $($variant:ident $(= $name:literal)?: $meaning:literal => $remedy:literal;)*) => {
        /// Why a node, a pool or an extension stands as it does, in one word.
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Reason {
            $($variant,)*
            /// From another release.
            Other(String),
        }

        impl Reason {
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => reasons!(@name $variant $($name)?),)*
                    Self::Other(name) => name,
                }
            }

            /// Empty for [`Self::Other`].
            pub const fn meaning(&self) -> &'static str {
                self.row().0
            }

            /// Empty when there is nothing to do.
            pub const fn remedy(&self) -> &'static str {
                self.row().1
            }

            const fn row(&self) -> (&'static str, &'static str) {
                match self {
                    $(Self::$variant => ($meaning, $remedy),)*
                    Self::Other(_) => ("", ""),
                }
            }
        }
    };
}

mod table;

pub use table::{FROM_AGENT, FROM_CONTROLLER, Reason};

/// What it means for a node when a step ends with a reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// It passes, or the agent goes on by itself once the cause is gone.
    Transient,
    /// The node cannot run this, and nothing went wrong.
    Ineligible,
    Failed,
}

impl Reason {
    pub const fn class(&self) -> Class {
        match self {
            Self::OsBusy
            | Self::NodeBusy
            | Self::MachineConfigDegraded
            | Self::BarePodsRunning
            | Self::RuntimeUnavailable
            | Self::ProbePending
            | Self::NodeFull
            | Self::PendingRuntimeEdit
            | Self::WaitingForDependency
            | Self::Draining => Class::Transient,
            Self::CpuFlagMissing
            | Self::ArchitectureUnsupported
            | Self::FileMissing
            | Self::DriverUnsupported
            | Self::DeviceInUse
            | Self::DeviceMissing
            | Self::KernelModuleMissing
            | Self::InstallDirNotExecutable
            | Self::InsufficientSpace
            | Self::MethodUnsupported
            | Self::RuntimeUnsupported => Class::Ineligible,
            _ => Class::Failed,
        }
    }

    /// The first and the longest pause between attempts, where the usual ones do not fit.
    pub const fn backoff(&self) -> Option<(Duration, Duration)> {
        let (first, limit) = match self {
            Self::Draining => (1, 4),
            // Each try ends a runtime that may only be slow to start.
            Self::RuntimeRestartFailed => (1, 1200),
            // Each try is a whole download, and the same bytes will be just as wrong.
            Self::DigestMismatch | Self::ArchiveInvalid | Self::ArchiveTooLarge => (60, 3600),
            _ => return None,
        };
        Some((Duration::from_secs(first), Duration::from_secs(limit)))
    }

    pub const fn is_known(&self) -> bool {
        !matches!(self, Self::Other(_))
    }
}

impl From<&str> for Reason {
    fn from(name: &str) -> Self {
        let known = FROM_AGENT.iter().chain(FROM_CONTROLLER).find(|reason| reason.as_str() == name);
        known.cloned().unwrap_or_else(|| Self::Other(name.to_owned()))
    }
}

impl From<&String> for Reason {
    fn from(name: &String) -> Self {
        name.as_str().into()
    }
}

impl From<&Self> for Reason {
    fn from(reason: &Self) -> Self {
        reason.clone()
    }
}

/// A Kubernetes condition holds its reason as text.
impl PartialEq<Reason> for String {
    fn eq(&self, reason: &Reason) -> bool {
        self == reason.as_str()
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Reason {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|name| name.as_str().into())
    }
}

impl JsonSchema for Reason {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_reason_is_plain_text_on_the_wire_also_an_unknown_one() {
        for (name, reason) in [
            ("OSBusy", Reason::OsBusy),
            ("CPUFlagMissing", Reason::CpuFlagMissing),
            ("Paused", Reason::Paused),
            ("FromTheFuture", Reason::Other("FromTheFuture".to_owned())),
        ] {
            assert_eq!((json!(reason), from_value::<Reason>(json!(name)).unwrap()), (json!(name), reason));
        }
    }
}
