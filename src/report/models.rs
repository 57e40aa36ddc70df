//! Tables that sum up a model over its batch sizes and precisions.

use super::cases::{identity, status};
use super::peak_parts::PEAK_PARTS;
use super::select::{breakdown_cases, precisions_at_common_batch, smallest_batch};
use super::table::{Cell, Table};
use crate::domain::case::Mode;
use crate::domain::metric::{Measurement, Metric};
use crate::domain::named::Named;
use crate::domain::record::{Outcome, Record};
use crate::domain::run::{Entry, Run, by_definition, by_mode, series};
use crate::domain::units::Unit;

fn with_outcome(entries: &[Entry], outcome: Outcome) -> impl Iterator<Item = &Entry> {
    entries
        .iter()
        .filter(|entry| entry.case.batch_size.is_some())
        .filter(move |entry| entry.record.as_ref().is_some_and(|record| record.outcome == outcome))
}

fn figure(entry: &Entry, metric: Metric) -> Option<&Measurement> {
    entry.record.as_ref()?.get(metric.name())
}

/// Another program has no allocator to count, so what the system charges it stands in, marked.
fn peak(record: Option<&Record>) -> Cell {
    match (Cell::metric(record, Metric::PeakMemory), Cell::metric(record, Metric::ProcessMemory)) {
        (Cell { value: None, .. }, process @ Cell { value: Some(_), .. }) => {
            Cell { text: format!("{} (process)", process.text), ..process }
        }
        (peak, _) => peak,
    }
}

/// Each model's size, and its peak in its first precision and mode at its smallest batch.
pub fn overview(run: &Run, limit: usize) -> Table {
    let first_cases =
        by_definition(&run.entries).filter_map(|group| series(group).next().map(smallest_batch));
    Table::of(first_cases, limit, |entry| {
        let record = entry.record.as_ref();
        let mut row = identity(Some(&entry.case));
        row.insert(2, ("Parameters", Cell::metric(record, Metric::Parameters)));
        row.extend([
            ("Weights", Cell::metric(record, Metric::WeightMemory)),
            ("Peak", peak(record)),
            ("Latency", Cell::metric(record, Metric::Latency)),
            ("Status", status(record, run.experiment.target.as_ref())),
        ]);
        row
    })
}

/// For one mode: the largest of the batches tried that fits, and the room that it leaves.
pub fn budget(run: &Run, mode: Mode, limit: usize) -> Table {
    let target = run.experiment.target.as_ref();
    Table::of(series(&run.entries).filter(|series| series[0].case.mode == mode), limit, |series| {
        let largest = with_outcome(series, Outcome::Ok).max_by_key(|entry| entry.case.batch_size);
        let record: Option<&Record> = largest.and_then(|entry| entry.record.as_ref());
        let share = record.and_then(|record| record.value(Metric::TargetShare));
        let headroom =
            share.zip(target).map(|(share, target)| (1.0 - share) * target.memory as f64);
        let too_big =
            with_outcome(series, Outcome::Oom).filter_map(|entry| entry.case.batch_size).min();
        let speeds = series.iter().filter_map(|entry| figure(entry, Metric::Throughput));
        let searched = |metric| Cell::figure(series.iter().find_map(|entry| figure(entry, metric)));
        let mut row = identity(Some(&series[0].case));
        row.retain(|(title, _)| !["Mode", "Batch"].contains(title));
        row.extend([
            (
                if target.is_some() { "Fits at batch" } else { "Ran at batch" },
                Cell::whole(largest.and_then(|entry| entry.case.batch_size)),
            ),
            ("Peak", peak(record)),
            ("Headroom", Cell::amount(&Unit::Bytes, headroom)),
            ("Status", status(record.or(smallest_batch(series).record.as_ref()), target)),
            ("Too big at", Cell::whole(too_big)),
            ("Largest safe batch", searched(Metric::MaxBatchSize)),
            ("Recommended", searched(Metric::RecommendedBatchSize)),
            ("Best throughput", Cell::figure(speeds.max_by(|a, b| a.value.total_cmp(&b.value)))),
        ]);
        row
    })
}

pub fn precisions(run: &Run, entries: &[Entry], limit: usize) -> Table {
    let with_base = |group: Vec<_>| group.clone().into_iter().map(move |entry| (entry, group[0]));
    Table::of(
        by_mode(entries).map(precisions_at_common_batch).flat_map(with_base),
        limit,
        |(entry, base): (&Entry, &Entry)| {
            let ratio = |metric| {
                let (own, base) = figure(entry, metric)
                    .zip(figure(base, metric))
                    .filter(|(_, base)| base.value > 0.0)?;
                let mark = if own.few_samples || base.few_samples { "≈" } else { "" };
                let ratio = own.value / base.value;
                Some(Cell { value: Some(ratio), ..Cell::text(format!("{mark}{ratio:.2}×")) })
            };
            let own = |metric| Cell::figure(figure(entry, metric));
            let mut row = identity(Some(&entry.case)).split_off(1);
            row.extend([
                ("Status", status(entry.record.as_ref(), run.experiment.target.as_ref())),
                ("Weights", own(Metric::WeightMemory)),
                ("Weights ratio", ratio(Metric::WeightMemory).unwrap_or_default()),
                ("Peak", own(Metric::PeakMemory)),
                ("Peak ratio", ratio(Metric::PeakMemory).unwrap_or_default()),
                ("Error", own(Metric::OutputError)),
                ("Cosine", own(Metric::OutputCosine)),
                ("Latency", own(Metric::Latency)),
                ("Latency ratio", ratio(Metric::Latency).unwrap_or_default()),
            ]);
            row
        },
    )
}

pub fn parts(entries: &[Entry], limit: usize) -> Table {
    Table::of(breakdown_cases(entries), limit, |entry| {
        let mut row = identity(Some(&entry.case)).split_off(1);
        row.extend(
            PEAK_PARTS
                .iter()
                .map(|part| (part.metric, part.title))
                .chain([(Metric::PeakMemory, "Peak")])
                .map(|(metric, title)| (title, Cell::figure(figure(entry, metric)))),
        );
        row
    })
}
