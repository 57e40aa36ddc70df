//! What changed between two runs, and what could not be compared.

mod amounts;
mod cases;
mod change;
mod criteria;
mod definitions;
mod figures;
mod findings;
mod gaps;
mod grown;
mod less_work;
mod matching;
mod observation;
mod options;
#[cfg(test)]
mod tests;
mod thresholds;
mod times;
mod tolerances;
mod usable;
mod verdicts;
mod warnings;

pub use self::change::{Aspect, Change, ChangeStatus, Note, PredictionCheck, Side};
pub use self::criteria::{Criteria, are_interleaved, timing_test};
pub use self::findings::Counts;
use self::findings::Findings;
pub use self::gaps::{Gap, GapCause};
pub use self::grown::GrownCase;
pub use self::matching::match_cases;
pub use self::observation::is_comparable;
pub use self::options::{Allowance, DiffOptions};
use super::growth::Growth;
use super::tally::Conclusion;
use crate::domain::run::Run;

/// The comparison of a new run with a base run.
pub struct Diff<'a> {
    pub base: &'a Run,
    pub new: &'a Run,
    pub options: &'a DiffOptions,
    /// Whether the two runs' processes took turns.
    pub interleaved: bool,
    /// Worst first.
    pub changes: Vec<Change<'a>>,
    /// What was not checked, in the order of the causes.
    pub gaps: Vec<Gap<'a>>,
    /// The regressed cases whose peaks grew most.
    pub grown: Vec<GrownCase>,
    pub prediction_checks: Vec<PredictionCheck<'a>>,
    pub counts: Counts,
    pub warnings: Vec<String>,
    /// Whether any case gave a result, `ok` or `oom`, on both sides.
    pub has_common_result: bool,
    /// Whether a case has newly crashed or timed out.
    has_new_fault: bool,
}

impl<'a> Diff<'a> {
    pub fn new(base: &'a Run, new: &'a Run, options: &'a DiffOptions) -> Self {
        let mut findings = Findings::new(options);
        let matches = match_cases(base, new);
        for cause in gaps::of_whole_runs(base, new) {
            findings.add_gap(cause, None, None);
        }
        cases::compare(base, new, &matches, &mut findings);
        if base.is_prediction() == new.is_prediction() {
            tolerances::compare(base, new, &mut findings);
            let threshold_matches = thresholds::compare(base, new, &mut findings);
            verdicts::compare(base, new, &matches, &threshold_matches, &mut findings);
        }
        findings.sort_worst_first();
        Self {
            base,
            new,
            options,
            interleaved: are_interleaved(base, new),
            grown: grown::worst(base, new, &matches, &findings.changes),
            changes: findings.changes,
            gaps: findings.gaps,
            prediction_checks: findings.prediction_checks,
            counts: findings.counts,
            warnings: warnings::between(base, new),
            has_common_result: findings.has_common_result,
            has_new_fault: findings.has_new_fault,
        }
    }

    /// Where the peak grew, for each of the `grown` cases that both runs explain.
    pub fn growth(&self) -> Vec<Growth<'a>> {
        let growth_of = |grown: &GrownCase| {
            let new = &self.new.entries[grown.new];
            let base = &self.base.entries[grown.base];
            Growth::of(&new.case, base.record.as_ref()?, new.record.as_ref()?)
        };
        self.grown.iter().filter_map(growth_of).collect()
    }

    /// Whether the diff is strict, and left something unchecked that `--allow` does not accept.
    pub fn fails_for_gaps(&self) -> bool {
        self.options.strict && self.counts.unchecked > 0
    }

    pub fn conclusion(&self) -> Conclusion {
        if self.has_new_fault || !self.has_common_result || self.fails_for_gaps() {
            Conclusion::Broken
        } else if self.counts.regressions > 0 {
            Conclusion::Failed
        } else {
            Conclusion::Passed
        }
    }
}
