//! For a case that is short of room: what in the run is safe instead, and what that costs.

use crate::domain::case::{Case, Mode};
use crate::domain::metric::{Measurement, Metric};
use crate::domain::named::Named;
use crate::domain::record::Outcome;
use crate::domain::run::{Entry, Run};
use crate::domain::target::Fit;
use crate::domain::units::Unit;

/// The params that change how a model is trained, but not what it is.
const WAYS_TO_FIT: [&str; 3] = ["accumulate", "checkpoint", "optimizer"];
const MAX_OPTIONS: usize = 5;
const TRY_TRAINING: &str = "To try other ways, give the model these two lines: \
    sweep = [{}, { accumulate = 4 }, { checkpoint = true }, { optimizer = \"sgd\" }] and precisions = [\"f32\", \"bf16\"], \
    with no exclude of them in training.";
const TRY_INFERENCE: &str =
    "To try other precisions, give the model precisions = [\"f32\", \"f16\", \"int8\", \"int4\"].";

/// Whether a case ran with room to spare; absent if it says nothing about that.
pub fn is_safe(run: &Run, entry: &Entry) -> Option<bool> {
    let record = entry
        .record
        .as_ref()
        .filter(|record| record.outcome.is_result() && entry.case.batch_size.is_some())?;
    Some(
        record.outcome == Outcome::Ok
            && record.fit(run.experiment.target.as_ref()).is_none_or(|fit| fit == Fit::Safe),
    )
}

fn figure(entry: &Entry, metric: Metric) -> Option<&Measurement> {
    entry.record.as_ref()?.get(metric.name())
}

/// The same network and work, perhaps in another precision or trained in another way.
pub fn is_variant(own: &Case, other: &Case) -> bool {
    let (a, b) = (&own.definition, &other.definition);
    (own.mode, own.batch_size, &a.kind) == (other.mode, other.batch_size, &b.kind)
        && a.params
            .iter()
            .all(|(key, value)| WAYS_TO_FIT.contains(&&**key) || b.params.get(key) == Some(value))
}

/// What tells a variant from the case.
fn name(own: &Case, other: &Case) -> String {
    let model = (own.model() != other.model()).then(|| other.model().into());
    let precision = (own.precision != other.precision).then(|| other.precision.to_string());
    let changed = other
        .definition
        .params
        .iter()
        .filter(|(key, value)| own.definition.params.get(*key) != Some(value));
    model
        .into_iter()
        .chain(precision)
        .chain(changed.map(|(key, value)| format!("{key} = {value}")))
        .collect::<Vec<_>>()
        .join(" with ")
}

/// `series` holds `cramped` at its other batch sizes.
pub fn advise(run: &Run, series: &[Entry], cramped: &Entry) -> String {
    let (case, safe) = (&cramped.case, |entry: &&Entry| is_safe(run, entry) == Some(true));
    let fit = cramped.record.as_ref().and_then(|record| record.fit(run.experiment.target.as_ref()));
    let mut text =
        format!("{case} {}.", fit.map_or("does not fit".into(), |fit| format!("is {fit}")));

    let smaller = series
        .iter()
        .filter(safe)
        .filter(|entry| entry.case.batch_size < case.batch_size)
        .max_by_key(|entry| entry.case.batch_size);
    // A case that did not fit has no speed, so the largest batch that did stands in for it.
    let yardstick = [Some(cramped), smaller]
        .into_iter()
        .flatten()
        .find_map(|entry| Some((entry.case.batch_size?, figure(entry, Metric::Throughput)?)));
    let option = |name: String, entry: &Entry| {
        let speed = figure(entry, Metric::Throughput).map(|own| match yardstick {
            Some((batch, other)) if !std::ptr::eq(own, other) => {
                let mark = if own.few_samples || other.few_samples { "≈" } else { "" };
                let against = if Some(batch) == case.batch_size {
                    "its".into()
                } else {
                    format!("batch {batch}'s")
                };
                format!(
                    "{mark}{} of {against} throughput",
                    Unit::Fraction.format(own.value / other.value)
                )
            }
            _ => own.text(),
        });
        let facts: Vec<_> = figure(entry, Metric::PeakMemory)
            .map(Measurement::text)
            .into_iter()
            .chain(speed)
            .collect();
        format!("{name} ({})", facts.join(", "))
    };
    let variants: Vec<&Entry> =
        run.entries.iter().filter(|entry| is_variant(case, &entry.case)).collect();
    let mut fitting: Vec<&Entry> = variants.iter().copied().filter(safe).collect();
    let speed =
        |entry: &Entry| figure(entry, Metric::Throughput).map_or(0.0, |figure| figure.value);
    fitting.sort_by(|a, b| speed(b).total_cmp(&speed(a)));
    let mut options: Vec<_> = fitting
        .iter()
        .take(MAX_OPTIONS)
        .map(|entry| option(name(case, &entry.case), entry))
        .collect();
    options.extend(
        smaller.and_then(|entry| Some(option(format!("batch {}", entry.case.batch_size?), entry))),
    );
    if !options.is_empty() {
        text += &format!(" Safe instead: {}.", options.join("; "));
    }
    if let Some(largest) = series.iter().find_map(|entry| figure(entry, Metric::MaxBatchSize)) {
        text += &format!(" The largest safe batch is {}.", largest.value);
    } else if smaller.is_none() && case.batch_size > Some(1) {
        text += " To find a batch that is safe, give the model max_batch = true.";
    }
    match case.mode {
        _ if !fitting.is_empty() || !case.definition.params.contains_key(WAYS_TO_FIT[0]) => text,
        Mode::Training => format!("{text} {TRY_TRAINING}"),
        Mode::Inference if variants.len() == 1 => format!("{text} {TRY_INFERENCE}"),
        Mode::Inference => format!("{text} No other precision in this run is safe at that batch."),
    }
}
