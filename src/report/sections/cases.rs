//! The terminal's table for a small run: every case, with its main figures.

use super::cells::{marked_if_doubted, peak_cell, search_answer};
use crate::domain::metric::Metric;
use crate::domain::run::Run;
use crate::report::cases::{CaseColumn, case_cells, status};
use crate::report::table::{Cell, Table};

pub fn table(run: &Run) -> Table {
    Table::of(&run.entries, usize::MAX, |entry| {
        let record = entry.record.as_ref();
        let is_host_memory = record.is_some_and(|record| record.has_only_host_memory());
        let share = if is_host_memory { None } else { entry.figure(Metric::TargetShare) };
        let status = match search_answer(entry) {
            Some(answer) => Cell::text(answer),
            None => status(record, run.experiment.target.as_ref()),
        };
        let mut row = case_cells(&entry.case, CaseColumn::ALL);
        row.extend([
            ("Peak", peak_cell(record)),
            ("Of target", Cell::figure(share)),
            ("Latency", Cell::metric(record, Metric::Latency)),
            ("Status", marked_if_doubted(status, record)),
        ]);
        row
    })
}
