//! The table "Where the peak goes": weights, optimizer state, gradients and activations.

use crate::domain::metric::Metric;
use crate::domain::run::Entry;
use crate::report::cases::{CaseColumn, case_cells};
use crate::report::peak_parts::PEAK_PARTS;
use crate::report::select;
use crate::report::table::{Cell, Row, Table};

/// `entries` are one model's cases.
pub fn table(entries: &[Entry], max_rows: usize) -> Table {
    Table::of(select::breakdown_cases(entries), max_rows, row)
}

fn row(entry: &Entry) -> Row<'static> {
    let mut row = case_cells(&entry.case, CaseColumn::WITHIN_MODEL);
    for part in PEAK_PARTS {
        row.push((part.title, Cell::figure(entry.figure(part.metric))));
    }
    row.push(("Peak", Cell::figure(entry.figure(Metric::PeakMemory))));
    row
}
