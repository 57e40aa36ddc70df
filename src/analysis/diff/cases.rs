//! Goes through the cases of two runs: which came, which went, and how the rest changed.

use std::collections::HashSet;
use std::sync::Arc;

use super::change::{Aspect, Change, ChangeStatus, Note, PredictionCheck, Side};
use super::criteria::{Criteria, are_interleaved};
use super::figures::FigureComparer;
use super::findings::Findings;
use super::gaps::GapCause;
use super::usable::UsableChange;
use super::{definitions, less_work, matching};
use crate::domain::case::{Case, DeviceKind};
use crate::domain::metric::Metric;
use crate::domain::note::NoteKind;
use crate::domain::record::{Outcome, Record};
use crate::domain::run::{Entry, Run};

/// `matches` has, for each case of `new`, its position in `base`.
pub fn compare<'a>(
    base: &'a Run,
    new: &'a Run,
    matches: &[Option<usize>],
    findings: &mut Findings<'a>,
) {
    let mut comparer = CaseComparer {
        figures: FigureComparer::new(Criteria::new(
            base,
            new,
            matches,
            findings.options.other_diffs,
        )),
        interleaved: are_interleaved(base, new),
        has_target_changed: base.experiment.target != new.experiment.target,
        usable_change: UsableChange::between(base, new),
        are_runs_alike: base.is_prediction() == new.is_prediction(),
        findings,
    };
    let mut seen_definitions = HashSet::new();
    for (new_entry, base_position) in new.entries.iter().zip(matches) {
        let Some(base_position) = *base_position else {
            comparer.list_added(new_entry);
            continue;
        };
        let base_entry = &base.entries[base_position];
        let is_first_of_definition =
            seen_definitions.insert(Arc::as_ptr(&new_entry.case.definition));
        if is_first_of_definition {
            definitions::compare(&base_entry.case, &new_entry.case, comparer.findings);
        }
        comparer.compare_entries(base_entry, new_entry);
    }
    let new_positions = matching::invert(matches, base.entries.len());
    for (base_entry, new_position) in base.entries.iter().zip(new_positions) {
        if new_position.is_none() {
            comparer.list_removed(base_entry);
        }
    }
}

struct CaseComparer<'a, 'f> {
    figures: FigureComparer,
    interleaved: bool,
    has_target_changed: bool,
    usable_change: Option<UsableChange>,
    /// Whether both runs are predictions, or both measurements.
    are_runs_alike: bool,
    findings: &'f mut Findings<'a>,
}

impl<'a> CaseComparer<'a, '_> {
    fn list_added(&mut self, entry: &'a Entry) {
        let added = Change::bare(ChangeStatus::Added, Aspect::Case, Some(&entry.case), "");
        self.findings.add(Change { new: outcome_text(entry), ..added }, None);
        if let Some(record) = &entry.record
            && self.are_runs_alike
        {
            self.list_if_new_fault(&entry.case, None, record);
        }
    }

    fn list_removed(&mut self, entry: &'a Entry) {
        let removed = Change::bare(ChangeStatus::Removed, Aspect::Case, Some(&entry.case), "");
        self.findings.add(Change { base: outcome_text(entry), ..removed }, None);
        self.findings.add_gap(GapCause::Removed, Some(&entry.case), None);
    }

    fn compare_entries(&mut self, base_entry: &'a Entry, new_entry: &'a Entry) {
        let case = &new_entry.case;
        let (Some(base), Some(new)) = (&base_entry.record, &new_entry.record) else {
            self.findings.counts.not_compared += 1;
            self.findings.add_gap(GapCause::NotRun, Some(case), None);
            if let Some(new) = &new_entry.record
                && self.are_runs_alike
            {
                self.list_if_new_fault(case, None, new);
            }
            return;
        };

        let base_is_predicted = base_entry.case.device == DeviceKind::Virtual;
        let new_is_predicted = case.device == DeviceKind::Virtual;
        let mut gap = None;
        if base_is_predicted == new_is_predicted {
            self.compare_outcomes(case, base, new);
            let does_less = less_work::list(case, base, new, self.findings);
            self.figures.compare(case, base, new, does_less, self.findings);
            gap = self.find_gap(case, base, new);
        } else {
            let predicted = if base_is_predicted { base } else { new };
            let measured = if base_is_predicted { new } else { base };
            self.findings.prediction_checks.push(PredictionCheck { case, predicted, measured });
            // Otherwise the whole diff has this gap already.
            if self.are_runs_alike {
                gap = Some(GapCause::Prediction);
            }
        }

        let has_both_results = base.outcome.is_result() && new.outcome.is_result();
        self.findings.has_common_result |= has_both_results;
        if has_both_results && gap.is_none() {
            self.findings.counts.compared += 1;
        } else {
            self.findings.counts.not_compared += 1;
        }
        if let Some(cause) = gap {
            self.findings.add_gap(cause, Some(case), None);
        }
    }

    /// Why the case could have got worse without its records showing it, if it could.
    fn find_gap(&self, case: &Case, base: &Record, new: &Record) -> Option<GapCause> {
        // Only a prediction goes on to the end of a case that does not fit.
        let is_need_known = |record: &Record| {
            case.device == DeviceKind::Virtual && record.value(Metric::PeakMemory).is_some()
        };
        let are_both_oom = (base.outcome == Outcome::Oom && new.outcome == Outcome::Oom)
            || self.is_oom_by_usable_change(base, new);
        // With another target, to fit now does not show that the case needs less.
        let fits_other_target = self.has_target_changed
            && base.outcome == Outcome::Oom
            && new.outcome == Outcome::Ok
            && !is_need_known(base);
        // Only the base's worker can see that its script imports the working tree's modules.
        let has_shared_code =
            [base, new].iter().any(|record| record.note_of_kind(NoteKind::SharedCode).is_some());
        if base.outcome.is_fault() {
            Some(GapCause::BaseFault)
        } else if base.outcome == Outcome::Unsupported {
            Some(GapCause::Unsupported)
        } else if (are_both_oom && !(is_need_known(base) && is_need_known(new)))
            || fits_other_target
        {
            Some(GapCause::Oom)
        } else if self.interleaved && has_shared_code {
            Some(GapCause::SharedCode)
        } else {
            None
        }
    }

    fn is_oom_by_usable_change(&self, base: &Record, new: &Record) -> bool {
        self.usable_change.is_some_and(|change| change.explains_oom(base, new))
    }

    fn compare_outcomes(&mut self, case: &'a Case, base: &Record, new: &'a Record) {
        if base.outcome == new.outcome || self.list_if_new_fault(case, Some(base), new) {
            return;
        }
        let status = match (base.outcome, new.outcome) {
            (Outcome::Ok, Outcome::Oom) if self.is_oom_by_usable_change(base, new) => {
                ChangeStatus::Changed
            }
            (Outcome::Ok, Outcome::Oom) | (Outcome::Ok | Outcome::Oom, Outcome::Unsupported) => {
                ChangeStatus::Regression
            }
            // A commit's checkout lacks the untracked files, so it may crash though its code is sound.
            (Outcome::Crashed, Outcome::Ok) if self.interleaved => ChangeStatus::Changed,
            (Outcome::Oom | Outcome::Timeout | Outcome::Crashed, Outcome::Ok) => {
                ChangeStatus::Improvement
            }
            _ => ChangeStatus::Changed,
        };
        self.findings.add(outcome_change(status, case, Some(base), new), None);
    }

    /// Lists a crash or a timeout that the base did not have, and says whether there was one.
    fn list_if_new_fault(
        &mut self,
        case: &'a Case,
        base: Option<&Record>,
        new: &'a Record,
    ) -> bool {
        if !new.outcome.is_fault() || base.is_some_and(|base| base.outcome.is_fault()) {
            return false;
        }
        let change = outcome_change(ChangeStatus::Regression, case, base, new);
        if self.findings.add(change, None) != ChangeStatus::Allowed {
            self.findings.has_new_fault = true;
        }
        true
    }
}

fn outcome_change<'a>(
    status: ChangeStatus,
    case: &'a Case,
    base: Option<&Record>,
    new: &'a Record,
) -> Change<'a> {
    Change {
        base: base.map_or(Side::Absent, |base| Side::text(base.outcome)),
        new: Side::text(new.outcome),
        note: Note::from_reason(new.reason.as_deref()),
        ..Change::bare(status, Aspect::Outcome, Some(case), "")
    }
}

fn outcome_text(entry: &Entry) -> Side<'static> {
    match &entry.record {
        Some(record) => Side::text(record.outcome),
        None => Side::text("not run"),
    }
}
