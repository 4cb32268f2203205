//! Counts what an agent does to the world, and goes wrong at one of those points.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    HostWrite(PathBuf),
    /// The second half of a write.
    Rename,
    Other(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The agent dies just before the effect, and so just after the one before.
    Crash,
    PowerCut,
    /// This one write fails with the error number.
    Error(i32),
    /// So do all later ones, until [`crate::Machine::heal`].
    LastingError(i32),
}

#[derive(Clone, Default)]
pub(crate) struct Faults {
    pub effects: Vec<Effect>,
    pub planned: Option<(usize, Fault)>,
    pub lasting: Option<i32>,
}

impl Faults {
    pub fn before(&mut self, effect: Effect) -> io::Result<()> {
        let (due, is_write) = (self.effects.len(), !matches!(effect, Effect::Other(_)));
        self.effects.push(effect);
        let errno = match self.planned.take_if(|(at, _)| *at <= due).map(|(_, fault)| fault) {
            Some(fault @ (Fault::Crash | Fault::PowerCut)) => die(fault),
            Some(Fault::Error(errno)) => Some(errno),
            Some(Fault::LastingError(errno)) => Some(*self.lasting.insert(errno)),
            None => self.lasting,
        };
        errno.filter(|_| is_write).map_or(Ok(()), |errno| Err(io::Error::from_raw_os_error(errno)))
    }
}

/// Unwinding runs none of the agent's error handling, just as a kill would not.
pub(crate) fn die(fault: Fault) -> ! {
    resume_unwind(Box::new(fault))
}

pub(crate) fn unless_killed<T>(work: impl FnOnce() -> T) -> Result<T, Fault> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|cause| *cause.downcast().unwrap_or_else(|real| resume_unwind(real)))
}
