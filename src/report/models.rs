//! Tables that sum up a model over its batch sizes and precisions.

use super::cases::{identity, status};
use super::table::{Cell, Table};
use crate::domain::case::{Mode, Precision};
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

fn smallest(series: &[Entry]) -> &Entry {
    series
        .iter()
        .min_by_key(|entry| entry.case.batch_size.unwrap_or(u64::MAX))
        .unwrap_or(&series[0])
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
        by_definition(&run.entries).filter_map(|group| series(group).next().map(smallest));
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
            ("Status", status(record.or(smallest(series).record.as_ref()), target)),
            ("Too big at", Cell::whole(too_big)),
            ("Largest safe batch", searched(Metric::MaxBatchSize)),
            ("Recommended", searched(Metric::RecommendedBatchSize)),
            ("Best throughput", Cell::figure(speeds.max_by(|a, b| a.value.total_cmp(&b.value)))),
        ]);
        row
    })
}

/// Each precision's case at the smallest batch that all of them have, after the one that they are
/// compared with: f32, or else the first.
pub fn side_by_side(mode: &[Entry]) -> Vec<&Entry> {
    let all: Vec<&[Entry]> = series(mode).collect();
    let at = |size| {
        all.iter().map(move |series| series.iter().find(|entry| entry.case.batch_size == size))
    };
    let sizes = all[0].iter().map(|entry| entry.case.batch_size).filter(Option::is_some);
    let common = sizes.filter(|&size| at(size).all(|entry| entry.is_some())).min();
    let mut entries: Vec<&Entry> =
        common.filter(|_| all.len() > 1).into_iter().flat_map(at).flatten().collect();
    entries.sort_by_key(|entry| entry.case.precision != Precision::F32);
    entries
}

pub fn precisions(run: &Run, entries: &[Entry], limit: usize) -> Table {
    let with_base = |group: Vec<_>| group.clone().into_iter().map(move |entry| (entry, group[0]));
    Table::of(
        by_mode(entries).map(side_by_side).flat_map(with_base),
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

/// What a peak is made of.
pub const PARTS: [(Metric, &str); 4] = [
    (Metric::WeightMemory, "Weights"),
    (Metric::OptimizerMemory, "Optimizer state"),
    (Metric::GradientMemory, "Gradients"),
    (Metric::ActivationMemory, "Activations and temporaries"),
];

/// The largest batch of a series whose peak is known in its parts.
pub fn fullest(series: &[Entry]) -> Option<&Entry> {
    series
        .iter()
        .filter(|entry| figure(entry, Metric::ActivationMemory).is_some())
        .max_by_key(|entry| entry.case.batch_size)
}

/// That of each series, training first.
pub fn representatives(entries: &[Entry]) -> impl Iterator<Item = &Entry> {
    [Mode::Training, Mode::Inference].into_iter().flat_map(|mode| {
        series(entries).filter(move |series| series[0].case.mode == mode).filter_map(fullest)
    })
}

pub fn parts(entries: &[Entry], limit: usize) -> Table {
    Table::of(representatives(entries), limit, |entry| {
        let mut row = identity(Some(&entry.case)).split_off(1);
        row.extend(
            PARTS
                .iter()
                .chain(&[(Metric::PeakMemory, "Peak")])
                .map(|(metric, title)| (*title, Cell::figure(figure(entry, *metric)))),
        );
        row
    })
}
