//! The table "Models": each model's size, with the figures of one small case.

use super::cells::peak_cell;
use crate::domain::metric::Metric;
use crate::domain::run::{Entry, Run, by_definition, series};
use crate::domain::target::Target;
use crate::report::cases::{CaseColumn, case_cells, status};
use crate::report::select;
use crate::report::table::{Cell, Row, Table};

/// A row for each point of each model's sweep: its first mode and precision, at its smallest batch.
pub fn table(run: &Run, max_rows: usize) -> Table {
    let cases = by_definition(&run.entries)
        .filter(|entries| entries[0].case.definition.searched_param().is_none())
        .filter_map(|entries| series(entries).next())
        .map(select::smallest_batch);
    Table::of(cases, max_rows, |entry| row(entry, run.experiment.target.as_ref()))
}

fn row(entry: &Entry, target: Option<&Target>) -> Row<'static> {
    use CaseColumn::{Batch, Mode, Model, Precision, Variant};

    let record = entry.record.as_ref();
    let mut row = case_cells(&entry.case, &[Model, Variant]);
    row.push(("Parameters", Cell::metric(record, Metric::Parameters)));
    row.extend(case_cells(&entry.case, &[Mode, Precision, Batch]));
    row.extend([
        ("Weights", Cell::metric(record, Metric::WeightMemory)),
        ("Peak", peak_cell(record)),
        ("Latency", Cell::metric(record, Metric::Latency)),
        ("Status", status(record, target)),
    ]);
    row
}
