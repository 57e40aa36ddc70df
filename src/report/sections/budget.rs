//! The tables "Inference budget" and "Training budget": the largest batch that fits, of those
//! tried, and the memory that it leaves.

use super::cells::{largest_value, peak_cell};
use crate::domain::case::Mode;
use crate::domain::metric::{Measurement, Metric};
use crate::domain::record::{Outcome, Record};
use crate::domain::run::{Entry, Run, series};
use crate::domain::target::Target;
use crate::domain::units::Unit;
use crate::report::cases::{CaseColumn, case_cells, status};
use crate::report::select;
use crate::report::table::{Cell, Row, Table};

/// A row for each series in this mode: each group of cases that differ only in their batch size.
pub fn table(run: &Run, mode: Mode, max_rows: usize) -> Table {
    let in_mode = series(&run.entries).filter(|series| series[0].case.mode == mode);
    // A `largest` search has an answer, and so a row, for each batch size.
    let rows = in_mode.flat_map(|series| {
        let is_search = series[0].case.definition.searched_param().is_some();
        series.chunks(if is_search { 1 } else { series.len() })
    });
    Table::of(rows, max_rows, |series| row(series, run.experiment.target.as_ref()))
}

fn row(series: &[Entry], target: Option<&Target>) -> Row<'static> {
    let largest_ok = with_outcome(series, Outcome::Ok).max_by_key(|entry| entry.case.batch_size);
    let largest_ok_batch = largest_ok.and_then(|entry| entry.case.batch_size);
    let record = largest_ok.and_then(|entry| entry.record.as_ref());
    let smallest_oom_batch =
        with_outcome(series, Outcome::Oom).filter_map(|entry| entry.case.batch_size).min();
    // If no batch ended `ok`, the status of the smallest one says why.
    let status_record = record.or(select::smallest_batch(series).record.as_ref());
    let with_batch = |mut peak: Cell| {
        if let Some(size) = largest_ok_batch
            && !peak.is_empty()
        {
            peak.text += &format!(" at batch {size}");
        }
        peak
    };

    let columns = [CaseColumn::Model, CaseColumn::Variant, CaseColumn::Precision];
    let mut row = case_cells(&series[0].case, &columns);
    row.extend([
        ("Peak", with_batch(peak_cell(record))),
        ("Headroom", Cell::amount(&Unit::Bytes, headroom(record, target))),
        ("Status", status(status_record, target)),
        ("oom from batch", Cell::whole(smallest_oom_batch)),
        ("Largest safe batch", Cell::figure(search_result(series, Metric::MaxBatchSize))),
        ("Largest safe value", largest_value(&series[0])),
        ("Recommended", Cell::figure(search_result(series, Metric::RecommendedBatchSize))),
        ("Best throughput", Cell::figure(best_throughput(series))),
    ]);
    row
}

/// The cases that had this outcome. Searches are left out.
fn with_outcome(series: &[Entry], outcome: Outcome) -> impl Iterator<Item = &Entry> {
    series.iter().filter(move |entry| {
        let has_outcome = entry.record.as_ref().is_some_and(|record| record.outcome == outcome);
        has_outcome && !entry.case.is_search()
    })
}

/// The bytes of the target that the case leaves free.
fn headroom(record: Option<&Record>, target: Option<&Target>) -> Option<f64> {
    if record?.has_only_host_memory() {
        return None;
    }
    let used_share = record?.value(Metric::TargetShare)?;
    Some((1.0 - used_share) * target?.usable as f64)
}

/// A metric that only the series' search for the largest batch has.
fn search_result(series: &[Entry], metric: Metric) -> Option<&Measurement> {
    series.iter().find_map(|entry| entry.figure(metric))
}

fn best_throughput(series: &[Entry]) -> Option<&Measurement> {
    let throughputs = series.iter().filter_map(|entry| entry.figure(Metric::Throughput));
    throughputs.max_by(|a, b| a.value.total_cmp(&b.value))
}
