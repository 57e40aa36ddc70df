//! The table "Cases that did not end ok".

use crate::domain::record::Outcome;
use crate::domain::run::Run;
use crate::report::cases::outcome_cell;
use crate::report::table::{Cell, Table};

/// Timeouts and crashes come first.
pub fn table(run: &Run, max_rows: usize) -> Table {
    let mut problems: Vec<_> =
        run.records().filter(|(_, record)| record.outcome != Outcome::Ok).collect();
    problems.sort_by_key(|(_, record)| (!record.outcome.is_fault(), record.outcome));

    Table::of(problems, max_rows, |(case, record)| {
        vec![
            ("Case", Cell::text(case)),
            ("Outcome", outcome_cell(record.outcome)),
            ("Reason", Cell::optional_text(record.reason.as_ref())),
        ]
    })
}
