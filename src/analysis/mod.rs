//! Conclusions from runs. Everything here is a pure function.

pub mod tally;
pub mod verdicts;
