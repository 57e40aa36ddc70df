//! Conclusions from runs. Everything here is a pure function.

#[cfg(test)]
mod fixtures;
pub mod tally;
pub mod verdicts;
