//! The topic "Which fit", for pretrained models: a column for each precision, and a row for each
//! model, point of its sweep and batch size.

use super::topic::Topic;
use crate::domain::case::Precision;
use crate::domain::metric::Metric;
use crate::domain::named::Named;
use crate::domain::run::{Entry, Run, by_mode};
use crate::domain::target::Target;
use crate::kinds;
use crate::report::cases::{CaseColumn, case_cells, remove_constant_columns, status};
use crate::report::table::{Cell, Row, Table};

pub fn topic(run: &Run, max_rows: usize) -> Topic {
    Topic {
        title: Topic::WHICH_FIT,
        intro: "Each case's standing on the target, and its peak memory before the overhead.",
        table: table(run, max_rows),
    }
}

/// Empty without a target, or if there is nothing to choose between.
fn table(run: &Run, max_rows: usize) -> Table {
    let Some(target) = &run.experiment.target else { return Table::default() };
    // The cases of a group differ only in their precision and batch size.
    let groups: Vec<&[Entry]> = by_mode(&run.entries)
        .filter(|group| kinds::traits(&group[0].case.definition.kind).is_pretrained)
        .filter(|group| group[0].case.definition.searched_param().is_none())
        .collect();
    let precisions = distinct_precisions(&groups);
    if precisions.len() < 2 && !groups.iter().any(|group| has_alternatives(group)) {
        return Table::default();
    }

    let rows = groups.into_iter().flat_map(split_by_batch_size);
    let mut table = Table::of(rows, max_rows, |entries| row(&entries, &precisions, target));
    remove_constant_columns(&mut table, &[CaseColumn::Mode, CaseColumn::Batch]);
    table
}

/// In the order of their first use.
fn distinct_precisions(groups: &[&[Entry]]) -> Vec<Precision> {
    let mut precisions = Vec::new();
    for entry in groups.iter().copied().flatten() {
        if !precisions.contains(&entry.case.precision) {
            precisions.push(entry.case.precision);
        }
    }
    precisions
}

/// Whether the group has several cases, or is one point of a sweep.
fn has_alternatives(group: &[Entry]) -> bool {
    group.len() > 1 || !group[0].case.definition.swept.is_empty()
}

/// The cases at each batch size, smallest first. A search has no batch size, so it is left out.
fn split_by_batch_size(group: &[Entry]) -> Vec<Vec<&Entry>> {
    let mut entries: Vec<&Entry> = group.iter().filter(|entry| !entry.case.is_search()).collect();
    entries.sort_by_key(|entry| entry.case.batch_size);
    entries.chunk_by(|a, b| a.case.batch_size == b.case.batch_size).map(Vec::from).collect()
}

/// `entries` differ only in their precision.
fn row(entries: &[&Entry], precisions: &[Precision], target: &Target) -> Row<'static> {
    let columns = [CaseColumn::Model, CaseColumn::Variant, CaseColumn::Mode, CaseColumn::Batch];
    let mut row = case_cells(&entries[0].case, &columns);
    for &precision in precisions {
        let cell = match entries.iter().find(|entry| entry.case.precision == precision) {
            Some(entry) => status_with_peak(entry, target),
            None => Cell::default(),
        };
        row.push((precision.name(), cell));
    }
    row
}

/// "safe, 1.2 GiB".
fn status_with_peak(entry: &Entry, target: &Target) -> Cell {
    let mut cell = status(entry.record.as_ref(), Some(target));
    if let Some(peak) = entry.figure(Metric::PeakMemory) {
        cell.text += &format!(", {}", peak.text());
    }
    cell
}
