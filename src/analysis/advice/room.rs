//! For a case that is short of room: what in the run is safe instead, and what that costs.

use crate::domain::case::{Case, Mode};
use crate::domain::metric::{Measurement, Metric};
use crate::domain::named::Named;
use crate::domain::record::Outcome;
use crate::domain::run::{Entry, Run};
use crate::domain::target::Fit;
use crate::domain::units::Unit;

/// The params that change how a model is held or trained, but not what it is.
const WAYS_TO_FIT: [&str; 4] = ["accumulate", "checkpoint", "optimizer", "max_resident"];
const MAX_OPTIONS: usize = 5;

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
    // The fastest first, or in a prediction the smallest.
    let merit = |entry: &Entry| {
        let value = |metric| figure(entry, metric).map(|figure| figure.value);
        value(Metric::Throughput).or(value(Metric::PeakMemory).map(|peak| -peak)).unwrap_or(0.0)
    };
    fitting.sort_by(|a, b| merit(b).total_cmp(&merit(a)));
    let mut options: Vec<_> = fitting
        .iter()
        .take(MAX_OPTIONS)
        .map(|entry| option(name(case, &entry.case), entry))
        .collect();
    options.extend(
        (fitting.len() > MAX_OPTIONS)
            .then(|| format!("{} more in the budget table", fitting.len() - MAX_OPTIONS)),
    );
    options.extend(
        smaller.and_then(|entry| Some(option(format!("batch {}", entry.case.batch_size?), entry))),
    );
    if !options.is_empty() {
        text += &format!(" Safe instead: {}.", options.join("; "));
    }
    if let Some(largest) = series.iter().find_map(|entry| figure(entry, Metric::MaxBatchSize)) {
        text += &if largest.value > 0.0 {
            format!(" The largest safe batch is {}.", largest.text())
        } else {
            " No batch is safe.".into()
        };
    } else if smaller.is_none() && case.batch_size > Some(1) {
        text += " To find a batch that is safe, give the model max_batch = true.";
    }
    match lines_to_try(run, case, variants.len()).filter(|_| fitting.is_empty()) {
        Some(lines) if case.definition.swept.is_empty() => {
            format!("{text} To try other ways, give the model {lines}.")
        }
        Some(lines) => format!(
            "{text} To try other ways, give a copy of the model, without its sweep, {lines}."
        ),
        None => text,
    }
}

/// Spec lines for the ways that suit this kind, mode and batch.
fn lines_to_try(run: &Run, case: &Case, variants: usize) -> Option<String> {
    let has = |key| case.definition.params.contains_key(key);
    match case.mode {
        _ if has("members") => {
            Some("max_resident = 1 among its params".into()).filter(|_| !has("max_resident"))
        }
        Mode::Training if run.experiment.can_give(case, Metric::OptimizerMemory.name()) => {
            let accumulate = if case.batch_size > Some(1) { "{ accumulate = 4 }, " } else { "" };
            Some(format!(
                "sweep = [{{}}, {accumulate}{{ checkpoint = true }}, {{ optimizer = \"sgd\" }}] and precisions = [\"f32\", \"bf16\"]"
            ))
        }
        Mode::Inference
            if variants == 1 && run.experiment.can_give(case, Metric::OutputError.name()) =>
        {
            Some("precisions = [\"f32\", \"f16\", \"int8\", \"int4\"]".into())
        }
        _ => None,
    }
}
