//! What is printed, for people and for programs.

mod page;
mod streams;

pub use page::{Page, Span, Tone, age, counted, one_line, plain, size};
pub use streams::{Format, Output, PipeClosed, json, print, remark, yaml};
