//! The cells that every table of cases has: which case a row is about, and how that case ended.

mod columns;
mod status;

pub use self::columns::{CaseColumn, case_cells, remove_constant_columns};
pub use self::status::{outcome_cell, status};
