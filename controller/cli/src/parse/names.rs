//! Help with names that were mistyped.

use anyhow::anyhow;
use sandbar_api::text::some_of;

/// The known name that `typed` most likely stands for.
pub fn nearest<T: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = T>) -> Option<String> {
    let typed = typed.to_lowercase();
    let distance = |name: T| (strsim::osa_distance(&typed, &name.as_ref().to_lowercase()), name.as_ref().to_owned());
    let (distance, name) = known.into_iter().map(distance).min()?;
    (distance <= (name.len() / 4).clamp(1, 3)).then_some(name)
}

/// `what` is a noun such as `pool`.
pub fn unknown<T: AsRef<str> + std::fmt::Display>(what: &str, typed: &str, known: &[T]) -> anyhow::Error {
    let help = match nearest(typed, known) {
        Some(name) => format!("did you mean \"{name}\"?"),
        None if known.is_empty() => "the cluster has none".to_owned(),
        None => format!("the cluster has {}", some_of(known, 8)),
    };
    anyhow!("there is no {what} \"{typed}\"; {help}")
}
