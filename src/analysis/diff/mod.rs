//! What changed between two runs.

mod cases;
mod change;
mod criteria;
mod definitions;
mod figures;
mod findings;
#[cfg(test)]
mod tests;
mod thresholds;
mod warnings;

pub use self::change::{Aspect, Change, ChangeStatus, Note, PredictionCheck, Side};
pub use self::criteria::{Criteria, are_interleaved, is_comparable, match_cases, timing_test};
use self::findings::Findings;
pub use self::findings::{Allowance, Counts};
use super::tally::Conclusion;
use crate::domain::run::Run;

/// The comparison of a new run with a base run.
pub struct Diff<'a> {
    pub base: &'a Run,
    pub new: &'a Run,
    /// Whether the two runs' processes took turns.
    pub interleaved: bool,
    /// Worst first.
    pub changes: Vec<Change<'a>>,
    pub prediction_checks: Vec<PredictionCheck<'a>>,
    pub counts: Counts,
    pub warnings: Vec<String>,
    /// Whether a case has newly crashed or timed out.
    has_new_fault: bool,
}

impl<'a> Diff<'a> {
    pub fn new(base: &'a Run, new: &'a Run, allowance: Option<&'a Allowance>) -> Self {
        let mut findings = Findings::new(allowance);
        let matches = match_cases(base, new);
        cases::compare(base, new, &matches, &mut findings);
        if base.is_prediction() == new.is_prediction() {
            thresholds::compare(base, new, &matches, &mut findings);
        }
        findings.sort_worst_first();
        Self {
            base,
            new,
            interleaved: are_interleaved(base, new),
            changes: findings.changes,
            prediction_checks: findings.prediction_checks,
            counts: findings.counts,
            warnings: warnings::between(base, new),
            has_new_fault: findings.has_new_fault,
        }
    }

    pub fn conclusion(&self) -> Conclusion {
        if self.has_new_fault || self.counts.compared == 0 {
            Conclusion::Broken
        } else if self.counts.regressions > 0 {
            Conclusion::Failed
        } else {
            Conclusion::Passed
        }
    }
}
