//! The cells that every table of cases has: which case a row is about, and how that case ended.

mod columns;
mod status;

pub use self::columns::{CaseColumn, case_cells, remove_constant_columns};
pub use self::status::{outcome_cell, status};
use super::table::Row;
use crate::domain::case::Case;

pub fn identity(case: Option<&Case>) -> Row<'static> {
    case.map(|case| case_cells(case, CaseColumn::ALL)).unwrap_or_default()
}
