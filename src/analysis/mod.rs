//! Conclusions from runs. Everything here is a pure function.

pub mod advice;
pub mod diff;
#[cfg(test)]
mod fixtures;
pub mod history;
pub mod slowdown;
pub mod tally;
pub mod verdicts;
