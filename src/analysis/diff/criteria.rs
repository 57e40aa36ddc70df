//! Decides whether a figure changed between two records. `diff` and `history` both ask this.

use super::amounts;
use super::change::{ChangeStatus, Note};
use super::observation::{FigureChange, Observation};
use super::times::TimeCriteria;
use super::tolerances;
use super::usable::UsableChange;
use crate::analysis::slowdown::TimingTest;
use crate::domain::metric::DiffRule;
use crate::domain::record::Record;
use crate::domain::run::Run;

/// The test for the timings of one diff, given the result of [`match_cases`](super::match_cases).
/// The cases that both sides have share the chance of a false alarm, with those of `other_diffs`.
pub fn timing_test(
    base: &Run,
    new: &Run,
    matches: &[Option<usize>],
    other_diffs: usize,
) -> TimingTest {
    let comparisons = matches.iter().flatten().count() * (1 + other_diffs);
    TimingTest::new(tolerances::stricter(base, new).time, comparisons)
}

/// Whether the processes of two runs took turns, as they do under `--against`.
pub fn are_interleaved(one: &Run, other: &Run) -> bool {
    one.info.paired_with.as_ref() == Some(&other.info.uuid)
        || other.info.paired_with.as_ref() == Some(&one.info.uuid)
}

/// What it takes for a figure to count as changed between two particular runs.
pub struct Criteria {
    memory_tolerance: f64,
    times: TimeCriteria,
    usable_change: Option<UsableChange>,
}

impl Criteria {
    /// `matches` is the result of [`match_cases`](super::match_cases) for the two runs.
    pub fn new(base: &Run, new: &Run, matches: &[Option<usize>], other_diffs: usize) -> Self {
        Self {
            memory_tolerance: tolerances::stricter(base, new).memory,
            times: TimeCriteria {
                test: timing_test(base, new, matches, other_diffs),
                interleaved: are_interleaved(base, new),
            },
            usable_change: UsableChange::between(base, new),
        }
    }

    /// How a metric changed between two records of one case. Absent if it did not change, or if
    /// a side has no figure of it to compare.
    pub fn compare(&self, metric: &str, base: &Record, new: &Record) -> Option<FigureChange> {
        let base = Observation::comparable(base, metric)?;
        let new = Observation::comparable(new, metric)?;
        let base_gauge = &base.figure.gauge;
        let new_gauge = &new.figure.gauge;
        if base_gauge.unit != new_gauge.unit {
            let note = Note::Text("its unit changed");
            return Some(FigureChange { status: ChangeStatus::Regression, relative: None, note });
        }

        let mut change = if new_gauge.diff_rule() == DiffRule::Timed {
            self.times.compare(base, new)?
        } else {
            amounts::compare(base, new, self.memory_tolerance)?
        };
        if base_gauge.better != new_gauge.better && change.status == ChangeStatus::Improvement {
            change.status = ChangeStatus::Regression;
            change.note = Note::Text("worse by the base's `better`");
        }
        if self.usable_change.is_some_and(|usable_change| usable_change.moves(metric)) {
            change.status = ChangeStatus::Inconclusive;
            change.note = Note::Text("the target's usable memory changed");
        }
        Some(change)
    }
}
