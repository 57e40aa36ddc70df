//! Conclusions from runs. Everything here is a pure function.

pub mod advice;
pub mod allowance;
pub mod bisect;
mod bootstrap;
pub mod diff;
pub mod doubts;
pub mod fit;
#[cfg(test)]
mod fixtures;
pub mod growth;
pub mod history;
pub mod shards;
pub mod slowdown;
pub mod stopping;
pub mod tally;
pub mod validation;
pub mod verdicts;
