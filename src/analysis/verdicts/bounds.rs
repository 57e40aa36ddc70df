//! Checks an estimate against a threshold's bounds.

use super::estimate::Estimate;
use crate::domain::metric::{Interval, Metric, MetricFlag};
use crate::domain::named::Named;
use crate::domain::threshold::{Quantity, Threshold, Verdict};

/// A value exactly on a bound passes, whatever rounding did to either.
const ROUNDING: f64 = 1e-12;
/// A timing from too few samples still fails if its best sample is this many times as bad as the
/// bound. Otherwise a step could pass by being so slow that few of them fit in `max_time`.
const CLEAR_FAILURE_FACTOR: f64 = 2.0;

pub struct Decision {
    pub verdict: Verdict,
    /// Absent for a pass.
    pub reason: Option<String>,
}

impl Decision {
    fn inconclusive(reason: impl Into<String>) -> Self {
        Self { verdict: Verdict::Inconclusive, reason: Some(reason.into()) }
    }
}

/// An estimate passes if its whole range is inside the bounds, and fails if all of it is outside.
pub fn check(threshold: &Threshold, estimate: &Estimate) -> Decision {
    let metric = Metric::parse(&threshold.metric);
    if estimate.few_samples && !is_clear_failure(threshold, estimate) {
        return Decision::inconclusive(how_to_get_more_samples(metric));
    }
    let min = threshold.min.map_or(f64::NEG_INFINITY, |min| min - min.abs() * ROUNDING);
    let max = threshold.max.map_or(f64::INFINITY, |max| max + max.abs() * ROUNDING);
    let Interval { low, high } = estimate.range;
    if min <= low && high <= max {
        return Decision { verdict: Verdict::Pass, reason: None };
    }
    if high < min || max < low {
        let distance = threshold.unit.format(-threshold.margin(estimate.value));
        let side = if high < min { "below the minimum" } else { "above the maximum" };
        return Decision { verdict: Verdict::Fail, reason: Some(format!("{distance} {side}")) };
    }
    if metric.is_some_and(|metric| metric.has(MetricFlag::StopsAtLimit)) {
        return Decision::inconclusive("the search stopped at its limit; raise `up_to`");
    }
    let interval = estimate.range.text(&threshold.unit);
    Decision::inconclusive(format!(
        "its interval, {interval}, straddles the bound; raise `min_samples` or `repeats`"
    ))
}

/// Whether even the best end of a timing's range is [`CLEAR_FAILURE_FACTOR`] times as bad as a bound.
fn is_clear_failure(threshold: &Threshold, estimate: &Estimate) -> bool {
    if !estimate.is_timing {
        return false;
    }
    let Interval { mut low, mut high } = estimate.range;
    let mut min = threshold.min;
    let mut max = threshold.max;
    if threshold.quantity == Quantity::Saving {
        // A factor applies to the ratio of two times, which is one less the saving.
        low = 1.0 - estimate.range.high;
        high = 1.0 - estimate.range.low;
        min = threshold.max.map(|saving| 1.0 - saving);
        max = threshold.min.map(|saving| 1.0 - saving);
    }
    let factor = CLEAR_FAILURE_FACTOR * (1.0 - ROUNDING);
    let is_far_above = max.is_some_and(|max| low > max && low >= max * factor);
    let is_far_below = min.is_some_and(|min| high < min && high * factor <= min);
    is_far_above || is_far_below
}

/// `metric` is absent for a user's own.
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
