//! The tables of a report, with a file for each. Each function takes the most rows that it may give.

pub mod arrivals;
pub mod batches;
pub mod breakdown;
pub mod budget;
pub mod cases;
mod cells;
pub mod claims;
pub mod expectations;
pub mod overview;
pub mod precisions;
pub mod problems;
pub mod standings;
pub mod topics;

pub mod verdicts;

pub use self::cells::answer_of;
