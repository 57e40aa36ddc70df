//! Decides whether a figure changed between two records. `diff` and `history` both ask this.

use std::collections::HashMap;

use super::change::{ChangeStatus, Note};
use crate::analysis::slowdown::{Finding, MIN_PAIRS, TimingTest};
use crate::domain::metric::{Better, DiffRule, Gauge, Measurement, MetricFlag};
use crate::domain::record::{Outcome, Record};
use crate::domain::run::Run;
use crate::domain::units::MIB;

/// Memory that is polled, or charged by the system, moves by itself. Such a figure has changed only
/// if it moves by more than this share of its value, and by more than this many bytes.
const UNSTEADY_SHARE: f64 = 0.25;
const UNSTEADY_BYTES: f64 = (16 * MIB) as f64;
/// A move of exactly the tolerance is no change, whatever rounding did to either.
const ROUNDING: f64 = 1e-12;

/// For each case of `new`, the position of the same case in `base`.
pub fn match_cases(base: &Run, new: &Run) -> Vec<Option<usize>> {
    let mut positions = HashMap::with_capacity(base.entries.len());
    for (position, entry) in base.entries.iter().enumerate() {
        positions.insert(entry.case.key(), position);
    }
    new.entries.iter().map(|entry| positions.get(&entry.case.key()).copied()).collect()
}

/// The test for the timings of one diff, given the result of [`match_cases`]. The tolerance is the
/// new run's, and the cases that both sides have share the chance of a false alarm.
pub fn timing_test(new: &Run, matches: &[Option<usize>]) -> TimingTest {
    let comparisons = matches.iter().flatten().count();
    TimingTest::new(new.experiment.tolerance.time, comparisons)
}

/// Whether the processes of two runs took turns, as they do under `--against`.
pub fn are_interleaved(one: &Run, other: &Run) -> bool {
    one.info.paired_with.as_ref() == Some(&other.info.uuid)
        || other.info.paired_with.as_ref() == Some(&one.info.uuid)
}

/// Whether a case with this outcome has a figure of this gauge that is worth comparing.
pub fn is_comparable(outcome: Outcome, gauge: &Gauge) -> bool {
    match outcome {
        Outcome::Ok => true,
        // Its memory was still counted, but its times and its own metrics may be partial.
        Outcome::Oom => {
            gauge.built_in().is_some_and(|metric| metric.diff_rule() != DiffRule::Timed)
        }
        Outcome::Timeout | Outcome::Crashed | Outcome::Unsupported => false,
    }
}

/// A figure that changed, or a timing that may have changed.
pub struct FigureChange<'a> {
    pub base: &'a Measurement,
    pub new: &'a Measurement,
    /// A regression, an improvement, or inconclusive.
    pub status: ChangeStatus,
    /// 0.1 for a figure that grew by 10%.
    pub relative: Option<f64>,
    pub note: Note<'static>,
}

/// What it takes for a figure to count as changed between two particular runs.
pub struct Criteria {
    memory_tolerance: f64,
    timing_test: TimingTest,
    interleaved: bool,
}

/// One side of a comparison: a figure, and the record that holds it.
#[derive(Clone, Copy)]
struct Observation<'a> {
    record: &'a Record,
    figure: &'a Measurement,
}

impl Criteria {
    /// `matches` is the result of [`match_cases`] for the two runs.
    pub fn new(base: &Run, new: &Run, matches: &[Option<usize>]) -> Self {
        Self {
            memory_tolerance: new.experiment.tolerance.memory,
            timing_test: timing_test(new, matches),
            interleaved: are_interleaved(base, new),
        }
    }

    /// How a metric changed between two records of one case. Absent if it did not change, or if
    /// the two cannot be compared.
    pub fn compare<'a>(
        &self,
        metric: &str,
        base: &'a Record,
        new: &'a Record,
    ) -> Option<FigureChange<'a>> {
        let base = Observation::comparable(base, metric)?;
        let new = Observation::comparable(new, metric)?;
        if base.figure.gauge.unit != new.figure.gauge.unit {
            return None;
        }
        if new.figure.gauge.diff_rule() == DiffRule::Timed {
            self.compare_times(base, new)
        } else {
            self.compare_amounts(base.figure, new.figure)
        }
    }

    fn compare_amounts<'a>(
        &self,
        base: &'a Measurement,
        new: &'a Measurement,
    ) -> Option<FigureChange<'a>> {
        if base.few_samples || new.few_samples || !self.has_amount_moved(base, new) {
            return None;
        }
        let has_grown = new.value > base.value;
        let is_worse = has_grown == (new.gauge.better == Better::Lower);
        let status = if is_worse { ChangeStatus::Regression } else { ChangeStatus::Improvement };
        let relative = if base.value == 0.0 {
            None
        } else {
            Some((new.value - base.value) / base.value.abs())
        };
        Some(FigureChange { base, new, status, relative, note: Note::None })
    }

    fn has_amount_moved(&self, base: &Measurement, new: &Measurement) -> bool {
        let distance = (new.value - base.value).abs();
        if distance <= self.memory_tolerance * base.value.abs() * (1.0 + ROUNDING) {
            return false;
        }
        // A user's own metric may scatter. Where its values do, they must have moved apart.
        let overlap = base.range().low <= new.range().high && new.range().low <= base.range().high;
        if overlap && new.gauge.built_in().is_none() {
            return false;
        }
        let both_exact =
            base.gauge.diff_rule() == DiffRule::Exact && new.gauge.diff_rule() == DiffRule::Exact;
        both_exact || distance > UNSTEADY_BYTES.max(UNSTEADY_SHARE * base.value)
    }

    fn compare_times<'a>(
        &self,
        base: Observation<'a>,
        new: Observation<'a>,
    ) -> Option<FigureChange<'a>> {
        let is_rate = new.figure.gauge.better == Better::Higher;
        let base_times = base.time_of_each_process(is_rate);
        let new_times = new.time_of_each_process(is_rate);
        let pairs = base_times.len().min(new_times.len());

        let result;
        let mut note = Note::None;
        let mut can_decide = true;
        if self.uses_pairs(&new.figure.gauge, pairs) {
            result = self.timing_test.paired(&base_times, &new_times)?;
            note = Note::Pairs(pairs);
        } else {
            result = self.timing_test.unpaired(&base_times, &new_times)?;
            if let Some(reason) = reason_to_distrust_times(base, new) {
                note = Note::Text(reason);
                can_decide = false;
            }
        }
        if !result.ratio.is_finite() {
            return None;
        }

        let status = match result.finding {
            Finding::Unchanged => return None,
            Finding::Slower if can_decide => ChangeStatus::Regression,
            Finding::Faster if can_decide => ChangeStatus::Improvement,
            Finding::Slower | Finding::Faster | Finding::Inconclusive => ChangeStatus::Inconclusive,
        };
        let ratio = if is_rate { result.ratio.recip() } else { result.ratio };
        let relative = Some(ratio - 1.0);
        Some(FigureChange { base: base.figure, new: new.figure, status, relative, note })
    }

    /// Whether a timing is judged by its pairs of processes.
    fn uses_pairs(&self, gauge: &Gauge, pairs: usize) -> bool {
        // Most timings that a diff does not gate on, such as `throughput`, have one value for a
        // whole case. That one pair could never show a step in their history.
        self.interleaved && (is_gated_timing_or_declared(gauge) || pairs >= MIN_PAIRS)
    }
}

/// Whether a gauge reads a timing that a diff gates on, or a metric that a user's model declares.
pub fn is_gated_timing_or_declared(gauge: &Gauge) -> bool {
    gauge.built_in().is_none_or(|metric| metric.has(MetricFlag::GateTime))
}

impl<'a> Observation<'a> {
    /// Absent if the record has no figure of the metric that is worth comparing.
    fn comparable(record: &'a Record, metric: &str) -> Option<Self> {
        let figure = record.get(metric)?;
        if !is_comparable(record.outcome, &figure.gauge) {
            return None;
        }
        Some(Self { record, figure })
    }

    /// Each process's median. A rate is turned into the time that one item takes.
    fn time_of_each_process(self, is_rate: bool) -> Vec<f64> {
        let medians = self.record.medians(&self.figure.gauge.metric);
        if is_rate { medians.into_iter().map(f64::recip).collect() } else { medians }
    }
}

/// Why the times of two separate runs decide nothing, if there is a reason.
fn reason_to_distrust_times(base: Observation, new: Observation) -> Option<&'static str> {
    if !base.record.machine.is_like(&new.record.machine) {
        Some("other hardware")
    } else if base.record.was_crowded() || new.record.was_crowded() {
        Some("the machine was busy")
    } else if base.figure.few_samples || new.figure.few_samples {
        Some("too few samples")
    } else {
        None
    }
}
