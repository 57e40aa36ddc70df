//! Judges thresholds.

use super::bootstrap;
use crate::domain::case::DeviceKind;
use crate::domain::metric::{Interval, Measurement, Metric, MetricFlag};
use crate::domain::named::Named;
use crate::domain::record::Outcome;
use crate::domain::run::{Entry, Run};
use crate::domain::stats::Sorted;
use crate::domain::threshold::{Evidence, Judgement, Quantifier, Quantity, Threshold, Verdict};
use crate::domain::twins::Twins;

/// A value exactly on a bound passes, whatever rounding did to either.
const ROUNDING: f64 = 1e-12;

/// The number that a threshold bounds.
struct Reading {
    value: f64,
    range: Interval,
    few_samples: bool,
    evidence: Option<Evidence>,
}

/// A verdict that was reached without a value.
struct NoValue(Verdict, String);

pub fn judge(run: &Run) -> Vec<Judgement> {
    (0..run.experiment.thresholds.len()).flat_map(|index| judge_threshold(run, index)).collect()
}

fn judge_threshold(run: &Run, index: usize) -> Vec<Judgement> {
    let threshold = &run.experiment.thresholds[index];
    let cases = || run.entries.iter().map(|entry| &entry.case);
    let mut twins =
        threshold.versus.as_ref().map(|versus| Twins::new(&run.experiment, versus, cases()));
    let mut judgements = Vec::new();
    for (position, entry) in run.entries.iter().enumerate() {
        if run.experiment.selects(threshold, &entry.case) {
            let twin = twins
                .as_mut()
                .and_then(|twins| Some(&run.entries[*twins.of(&entry.case).first()?]));
            let (verdict, value, reason, evidence) = match read(threshold, entry, twin) {
                Ok(reading) => {
                    let (verdict, reason) = compare(threshold, &reading);
                    (verdict, Some(reading.value), reason, reading.evidence)
                }
                Err(NoValue(verdict, reason)) => (verdict, None, Some(reason), None),
            };
            judgements.push(Judgement {
                threshold: index,
                case: Some(position),
                verdict,
                value,
                reason,
                evidence,
            });
        }
    }
    if judgements.is_empty() {
        let reason = match (threshold.planned, run.info.overrides.is_empty()) {
            (0, true) => format!("it selects no case in a run on {}", run.info.device),
            (0, false) => "it selects no case on this device, with --set applied".into(),
            _ if run.info.shard.is_some() => "its cases are not in this shard".into(),
            _ => "--only leaves out the cases that it selects".into(),
        };
        return vec![Judgement {
            threshold: index,
            case: None,
            verdict: Verdict::Skipped,
            value: None,
            reason: Some(reason),
            evidence: None,
        }];
    }
    match threshold.cases {
        Quantifier::All => judgements,
        Quantifier::Any => Vec::from_iter(best(run, threshold, judgements)),
    }
}

/// The case that comes nearest to passing. No case can fail the threshold while one that might
/// have passed it has not been run.
fn best(run: &Run, threshold: &Threshold, judgements: Vec<Judgement>) -> Option<Judgement> {
    let has_run = |judgement: &&Judgement| {
        judgement.case.is_some_and(|case| run.entries[case].record.is_some())
    };
    let unseen = threshold.planned.saturating_sub(judgements.iter().filter(has_run).count());
    let rank = |judgement: &Judgement| match judgement.verdict {
        Verdict::Pass => 3,
        Verdict::Inconclusive => 2,
        Verdict::Fail => 1,
        Verdict::Skipped => 0,
    };
    let margin = |judgement: &Judgement| {
        judgement.value.map_or(f64::NEG_INFINITY, |value| threshold.margin(value))
    };
    let mut best = judgements
        .into_iter()
        .rev()
        .max_by(|a, b| rank(a).cmp(&rank(b)).then(margin(a).total_cmp(&margin(b))))?;
    if best.verdict == Verdict::Fail && unseen > 0 {
        best.verdict = Verdict::Skipped;
        best.reason =
            Some(format!("none passed, but {unseen} of the cases that it selects did not run"));
    }
    Some(best)
}

fn figure<'a>(entry: &'a Entry, metric: &str) -> Result<&'a Measurement, NoValue> {
    let skipped = |reason: &str| NoValue(Verdict::Skipped, reason.into());
    let record = entry.record.as_ref().ok_or_else(|| skipped("the case did not run"))?;
    match record.outcome {
        Outcome::Ok => record.get(metric).ok_or_else(|| {
            skipped(match (Metric::parse(metric), entry.case.device) {
                (Some(Metric::TargetShare), _) => "the spec has no [target]",
                (_, DeviceKind::Virtual) => "a prediction cannot give this metric",
                (None, _) => "the model did not report this metric",
                (Some(Metric::ProcessMemory), _) if record.value(Metric::PeakMemory).is_none() => {
                    "the program's memory could not be read"
                }
                (Some(Metric::SwapTime), _) => "nothing is swapped",
                (Some(Metric::UnquantizedLayers), _) => "the precision is not a quantized one",
                (_, DeviceKind::Cpu) => "the CPU did not give this metric",
                (_, DeviceKind::Cuda) => "this card did not give this metric",
            })
        }),
        Outcome::Unsupported => {
            let why = record.reason.as_ref().map(|reason| format!(": {reason}"));
            Err(skipped(&format!("the case is unsupported{}", why.unwrap_or_default())))
        }
        outcome => Err(NoValue(Verdict::Fail, format!("the case's outcome is {outcome}"))),
    }
}

fn read(threshold: &Threshold, entry: &Entry, twin: Option<&Entry>) -> Result<Reading, NoValue> {
    let own = figure(entry, &threshold.metric)?;
    let judged =
        |amount: f64| if threshold.quantity == Quantity::Saving { 1.0 - amount } else { amount };
    let (mut amount, mut range, mut few_samples) = (own.value, own.range(), own.few_samples);
    if threshold.quantity != Quantity::Value {
        let skipped = |reason: String| NoValue(Verdict::Skipped, reason);
        let twin = twin.ok_or_else(|| skipped("its twin is not in this run".into()))?;
        let other = figure(twin, &threshold.metric)
            .map_err(|NoValue(_, why)| skipped(format!("its twin has no value: {why}")))?;
        if other.range().low <= 0.0 {
            return Err(skipped("its twin's value is not above zero, so there is no ratio".into()));
        }
        range =
            Interval { low: range.low / other.range().high, high: range.high / other.range().low };
        (amount, few_samples) = (amount / other.value, few_samples || other.few_samples);
    }
    let (value, ends) = (judged(amount), (judged(range.low), judged(range.high)));
    let evidence = || {
        let distance = |bound: &f64| (bound - value).abs();
        let bounds = threshold.min.into_iter().chain(threshold.max);
        let nearest = bounds.min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        let twin = twin.map_or(Some(None), |twin| samples(twin, &threshold.metric).map(Some))?;
        bootstrap::evidence(&samples(entry, &threshold.metric)?, twin.as_ref(), judged, nearest)
    };
    let evidence = if few_samples { None } else { evidence() };
    let plain = Interval { low: ends.0.min(ends.1), high: ends.0.max(ends.1) };
    let range = evidence.map_or(plain, |evidence| evidence.interval);
    Ok(Reading { value, range, few_samples, evidence })
}

fn samples(entry: &Entry, metric: &str) -> Option<Sorted> {
    let record = entry.record.as_ref()?;
    if record.get(metric)?.interval.is_none() {
        return None;
    } else if metric != Metric::Throughput.name() {
        return Sorted::independent(&record.samples(metric));
    }
    let (steps, items) = (samples(entry, Metric::Latency.name())?, entry.case.batch_size? as f64);
    Sorted::new(steps.values().iter().map(|seconds| items / seconds))
}

fn compare(threshold: &Threshold, reading: &Reading) -> (Verdict, Option<String>) {
    let metric = Metric::parse(&threshold.metric);
    if reading.few_samples {
        return (Verdict::Inconclusive, Some(how_to_get_more_samples(metric)));
    }
    let min = threshold.min.map_or(f64::NEG_INFINITY, |min| min - min.abs() * ROUNDING);
    let max = threshold.max.map_or(f64::INFINITY, |max| max + max.abs() * ROUNDING);
    let Interval { low, high } = reading.range;
    if min <= low && high <= max {
        (Verdict::Pass, None)
    } else if high < min || max < low {
        let side = if high < min { "below the minimum" } else { "above the maximum" };
        (
            Verdict::Fail,
            Some(format!("{} {side}", threshold.unit.format(-threshold.margin(reading.value)))),
        )
    } else if metric.is_some_and(|metric| metric.has(MetricFlag::StopsAtLimit)) {
        (Verdict::Inconclusive, Some("the search stopped at its limit; raise `up_to`".into()))
    } else {
        let interval = reading.range.text(&threshold.unit);
        (
            Verdict::Inconclusive,
            Some(format!(
                "its interval, {interval}, straddles the bound; raise `min_samples` or `repeats`"
            )),
        )
    }
}

fn how_to_get_more_samples(metric: Option<Metric>) -> String {
    for flag in metric.map(Metric::flags).unwrap_or_default() {
        match flag {
            MetricFlag::TimedOnce => {
                return "it is timed only once; bound `latency` instead".into();
            }
            MetricFlag::TimedPerProcess => return "too few samples; raise `repeats`".into(),
            MetricFlag::MinSamples(needed) => {
                return format!("too few samples; raise `min_samples` to {needed}, or `max_time`");
            }
            _ => {}
        }
    }
    "too few samples; raise `max_time` or `max_samples`".into()
}

#[cfg(test)]
mod tests;
