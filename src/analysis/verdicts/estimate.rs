//! Works out the number that a threshold bounds: a case's value, or its ratio to its twin's.

use crate::analysis::bootstrap;
use crate::domain::case::DeviceKind;
use crate::domain::metric::{Interval, Measurement, Metric};
use crate::domain::named::Named;
use crate::domain::record::{Outcome, Record};
use crate::domain::run::Entry;
use crate::domain::stats::Sorted;
use crate::domain::threshold::{Evidence, Quantity, Threshold, Verdict};

/// The number that a threshold bounds, and how sure it is.
pub struct Estimate {
    pub value: f64,
    /// Where the true value is likely to lie.
    pub range: Interval,
    pub few_samples: bool,
    /// Whether it is a time or a speed, so that `range` reaches to its best sample.
    pub is_timing: bool,
    /// Present if the value rests on enough samples for a bootstrap.
    pub evidence: Option<Evidence>,
}

/// Why a case has no number to judge, and the verdict that follows from that.
pub struct NoValue {
    pub verdict: Verdict,
    pub reason: String,
}

impl NoValue {
    fn skipped(reason: impl Into<String>) -> Self {
        Self { verdict: Verdict::Skipped, reason: reason.into() }
    }
}

/// `twin` is the case that the threshold's `versus` table names, if the run has it.
pub fn of_case(
    threshold: &Threshold,
    entry: &Entry,
    twin: Option<&Entry>,
) -> Result<Estimate, NoValue> {
    let figure = figure_of(entry, &threshold.metric)?;
    let mut amount = figure.value;
    let mut range = figure.range();
    let mut few_samples = figure.few_samples;
    if threshold.quantity != Quantity::Value {
        let twin_figure = figure_of_twin(twin, &threshold.metric)?;
        let twin_range = twin_figure.range();
        amount /= twin_figure.value;
        range = Interval { low: range.low / twin_range.high, high: range.high / twin_range.low };
        few_samples |= twin_figure.few_samples;
    }

    let value = to_quantity(threshold.quantity, amount);
    let evidence =
        if few_samples { None } else { bootstrap_evidence(threshold, value, entry, twin) };
    let range = match evidence {
        Some(evidence) => evidence.interval,
        None => range_to_quantity(threshold.quantity, range),
    };
    let is_timing = figure.gauge.unit.is_timed();
    Ok(Estimate { value, range, few_samples, is_timing, evidence })
}

/// Turns a value, or a ratio to the twin's value, into the quantity that the bounds apply to.
fn to_quantity(quantity: Quantity, amount: f64) -> f64 {
    match quantity {
        Quantity::Value | Quantity::Ratio => amount,
        Quantity::Saving => 1.0 - amount,
    }
}

/// The ends can swap, since the highest ratio is the lowest saving.
fn range_to_quantity(quantity: Quantity, range: Interval) -> Interval {
    let one_end = to_quantity(quantity, range.low);
    let other_end = to_quantity(quantity, range.high);
    Interval { low: one_end.min(other_end), high: one_end.max(other_end) }
}

fn figure_of<'a>(entry: &'a Entry, metric: &str) -> Result<&'a Measurement, NoValue> {
    let Some(record) = &entry.record else {
        return Err(NoValue::skipped("the case did not run"));
    };
    let is_largest = entry.case.is_search() && metric == Metric::LargestValue.name();
    match record.outcome {
        Outcome::Ok if is_largest && record.get(metric).is_none() => {
            Err(NoValue { verdict: Verdict::Fail, reason: "no value is safe".into() })
        }
        Outcome::Ok => record
            .get(metric)
            .ok_or_else(|| NoValue::skipped(why_absent(metric, record, entry.case.device))),
        Outcome::Unsupported => Err(match &record.reason {
            Some(reason) => NoValue::skipped(format!("the case is unsupported: {reason}")),
            None => NoValue::skipped("the case is unsupported"),
        }),
        Outcome::Oom | Outcome::Timeout | Outcome::Crashed => Err(NoValue {
            verdict: Verdict::Fail,
            reason: format!("the case's outcome is {}", record.outcome),
        }),
    }
}

/// Why a case that is `ok` has no figure of a metric.
fn why_absent(metric: &str, record: &Record, device: DeviceKind) -> &'static str {
    match (Metric::parse(metric), device) {
        (Some(Metric::TargetShare), _) => "the spec has no [target]",
        (Some(Metric::ProcessMemory), DeviceKind::Virtual) => {
            "a prediction cannot give this metric; use `peak_memory`"
        }
        (Some(Metric::PeakMemory), _) if record.value(Metric::ProcessMemory).is_some() => {
            "this program's allocations are not counted here; use `process_memory`"
        }
        (_, DeviceKind::Virtual) => "a prediction cannot give this metric",
        (None, _) => "the model did not report this metric",
        (Some(Metric::ProcessMemory), _) if record.value(Metric::PeakMemory).is_none() => {
            "the program's memory could not be read"
        }
        (Some(Metric::SwapTime), _) => "nothing is swapped",
        (Some(Metric::UnquantizedLayers), _) => "the precision is not a quantized one",
        (_, DeviceKind::Cpu) => "the CPU did not give this metric",
        (_, DeviceKind::Cuda) => "this card did not give this metric",
    }
}

/// The figure to divide by. A twin that has none never fails the threshold.
fn figure_of_twin<'a>(twin: Option<&'a Entry>, metric: &str) -> Result<&'a Measurement, NoValue> {
    let Some(twin) = twin else {
        return Err(NoValue::skipped("its twin is not in this run"));
    };
    let figure = figure_of(twin, metric).map_err(|no_value| {
        NoValue::skipped(format!("its twin has no value: {}", no_value.reason))
    })?;
    if figure.range().low <= 0.0 {
        return Err(NoValue::skipped("its twin's value is not above zero, so there is no ratio"));
    }
    Ok(figure)
}

/// Tests `value` against the nearest bound. Absent unless the case and any twin have samples.
fn bootstrap_evidence(
    threshold: &Threshold,
    value: f64,
    entry: &Entry,
    twin: Option<&Entry>,
) -> Option<Evidence> {
    let bound = nearest_bound(threshold, value)?;
    let samples = samples_of(entry, &threshold.metric)?;
    let twin_samples = match twin {
        Some(twin) => Some(samples_of(twin, &threshold.metric)?),
        None => None,
    };
    let to_quantity = |amount| to_quantity(threshold.quantity, amount);
    bootstrap::evidence(&samples, twin_samples.as_ref(), to_quantity, bound)
}

fn nearest_bound(threshold: &Threshold, value: f64) -> Option<f64> {
    match (threshold.min, threshold.max) {
        (Some(min), Some(max)) if (max - value).abs() < (min - value).abs() => Some(max),
        (Some(min), _) => Some(min),
        (None, max) => max,
    }
}

/// The independent samples behind a figure. An exact figure has none.
fn samples_of(entry: &Entry, metric: &str) -> Option<Sorted> {
    let record = entry.record.as_ref()?;
    let is_exact = record.get(metric)?.interval.is_none();
    if is_exact {
        return None;
    }
    if metric == Metric::Throughput.name() {
        // Throughput is not sampled. It follows from the step times.
        let step_times = samples_of(entry, Metric::Latency.name())?;
        let items = entry.case.batch_size? as f64;
        return Sorted::new(step_times.values().iter().map(|seconds| items / seconds));
    }
    Sorted::independent(&record.samples(metric))
}
