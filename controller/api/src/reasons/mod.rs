//! Every reason that a status can give, with its meaning and its remedy.
//!
//! The API reference and `kubectl sandbar why` print these tables.

/// One reason.
#[derive(Clone, Copy, Debug)]
pub struct Reason {
    pub name: &'static str,
    pub meaning: &'static str,
    /// Empty when there is nothing to do.
    pub remedy: &'static str,
}

/// Declares a constant for each reason, and `ALL`.
macro_rules! reasons {
    ($($constant:ident = $name:literal: $meaning:literal => $remedy:literal;)*) => {
        $(pub const $constant: &str = $name;)*
        pub const ALL: &[super::Reason] = &[$(super::Reason { name: $name, meaning: $meaning, remedy: $remedy }),*];
    };
}

pub mod node;
pub mod pool;

pub fn find(name: &str) -> Option<&'static Reason> {
    node::ALL.iter().chain(pool::ALL).find(|reason| reason.name == name)
}
