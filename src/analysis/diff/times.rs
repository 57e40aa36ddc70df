//! Decides whether a time or a rate changed.

use super::change::{ChangeStatus, Note};
use super::observation::{FigureChange, Observation};
use crate::analysis::slowdown::{Finding, MIN_PAIRS, TimingTest};
use crate::domain::metric::{Better, Gauge, Metric};
use crate::domain::stats::Sorted;

/// How the timings of two particular runs are compared.
pub struct TimeCriteria {
    pub test: TimingTest,
    /// Whether the runs' processes took turns.
    pub interleaved: bool,
}

impl TimeCriteria {
    /// Absent if the timing is unchanged.
    pub fn compare(&self, base: Observation, new: Observation) -> Option<FigureChange> {
        let gauge = &new.figure.gauge;
        let base_medians = base.record.medians(&gauge.metric);
        let new_medians = new.record.medians(&gauge.metric);
        let medians = || base_medians.iter().chain(&new_medians);
        let are_positive = medians().all(|&median| median > 0.0);
        let are_negative = medians().all(|&median| median < 0.0);
        if !are_positive && !are_negative {
            return compare_around_zero(base, new, base_medians, new_medians);
        }

        // The tests take positive times, of which less is better.
        let is_larger_better = (gauge.better == Better::Higher) == are_positive;
        let as_time =
            |median: &f64| if is_larger_better { median.abs().recip() } else { median.abs() };
        let base_times: Vec<f64> = base_medians.iter().map(as_time).collect();
        let new_times: Vec<f64> = new_medians.iter().map(as_time).collect();
        let pairs = base_times.len().min(new_times.len());

        let result;
        let mut doubt = None;
        let note;
        if self.uses_pairs(gauge, pairs) {
            result = self.test.paired(&base_times, &new_times)?;
            note = Note::Pairs(pairs);
        } else {
            result = self.test.unpaired(&base_times, &new_times, step_cv(base))?;
            doubt = reason_to_distrust(base, new, result.finding);
            note = Note::from_reason(doubt);
        }
        let status = match result.finding {
            Finding::Unchanged => return None,
            Finding::Slower if doubt.is_none() => ChangeStatus::Regression,
            Finding::Faster if doubt.is_none() => ChangeStatus::Improvement,
            Finding::Slower | Finding::Faster | Finding::Inconclusive => ChangeStatus::Inconclusive,
        };
        let ratio = if is_larger_better { result.ratio.recip() } else { result.ratio };
        let relative = if are_positive { ratio - 1.0 } else { 1.0 - ratio };
        Some(FigureChange { status, relative: Some(relative), note })
    }

    /// Whether a timing is judged by its pairs of processes.
    fn uses_pairs(&self, gauge: &Gauge, pairs: usize) -> bool {
        // Most timings that a diff does not gate on, such as `throughput`, have one value for a
        // whole case. That one pair could never show a step in their history.
        self.interleaved && (gauge.is_gated() || pairs >= MIN_PAIRS)
    }
}

/// How much the steps behind a `latency` varied; 0 for any other timing. Only the base is asked,
/// so that a change cannot excuse a slowdown by making its steps erratic.
fn step_cv(base: Observation) -> f64 {
    if base.figure.gauge.built_in() != Some(Metric::Latency) {
        return 0.0;
    }
    base.record.value(Metric::LatencyCv).unwrap_or(0.0)
}

/// For values that reach zero or cross it, and so have no ratio to test. No drift of a machine
/// explains such a move, so it counts once every process of one side is beyond those of the other.
fn compare_around_zero(
    base: Observation,
    new: Observation,
    base_medians: Vec<f64>,
    new_medians: Vec<f64>,
) -> Option<FigureChange> {
    if base.figure.value == new.figure.value {
        return None;
    }
    let base_range = Sorted::new(base_medians)?.range();
    let new_range = Sorted::new(new_medians)?.range();
    let doubt = if base_range.overlaps(new_range) { Some("its values overlap") } else { None };
    Some(FigureChange::between(base.figure, new.figure, doubt))
}

/// Why the times of two separate runs decide nothing, if there is a reason.
fn reason_to_distrust(
    base: Observation,
    new: Observation,
    finding: Finding,
) -> Option<&'static str> {
    // A slowdown is itself a cause of few samples, so it cannot be excused by them.
    let new_has_too_few = new.figure.few_samples && finding != Finding::Slower;
    if !base.record.machine.is_like(&new.record.machine) {
        Some("other hardware")
    } else if base.record.was_crowded() || new.record.was_crowded() {
        Some("the machine was busy")
    } else if base.figure.few_samples || new_has_too_few {
        Some("too few samples")
    } else {
        None
    }
}
