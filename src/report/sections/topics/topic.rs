//! A table with its own heading. Templates read these fields by name, so the names must not change.

use serde::Serialize;

use crate::report::table::Table;

#[derive(Serialize)]
pub struct Topic {
    pub title: &'static str,
    /// The text between the title and the table.
    pub intro: &'static str,
    pub table: Table,
}

impl Topic {
    pub(super) const WHICH_FIT: &str = "Which fit";

    /// Whether it only arranges figures that the table of cases has too.
    pub fn repeats_peaks(&self) -> bool {
        self.title == Self::WHICH_FIT
    }
}
