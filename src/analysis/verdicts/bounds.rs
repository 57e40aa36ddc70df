//! Checks an estimate against a threshold's bounds.

use super::estimate::Estimate;
use crate::domain::metric::{Interval, Metric, MetricFlag};
use crate::domain::named::Named;
use crate::domain::threshold::{Threshold, Verdict};

/// A value exactly on a bound passes, whatever rounding did to either.
const ROUNDING: f64 = 1e-12;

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
    if estimate.few_samples {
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
