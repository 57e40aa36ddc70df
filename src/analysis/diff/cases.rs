//! Goes through the cases of two runs: which came, which went, and how the rest changed.

use std::collections::HashSet;
use std::sync::Arc;

use super::change::{Aspect, Change, ChangeStatus, Note, PredictionCheck, Side};
use super::criteria::Criteria;
use super::definitions;
use super::figures::FigureComparer;
use super::findings::Findings;
use crate::domain::case::{Case, DeviceKind};
use crate::domain::record::{Outcome, Record};
use crate::domain::run::{Entry, Run};

/// `matches` has, for each case of `new`, its position in `base`.
pub fn compare<'a>(
    base: &'a Run,
    new: &'a Run,
    matches: &[Option<usize>],
    findings: &mut Findings<'a>,
) {
    let mut figures = FigureComparer::new(Criteria::new(base, new, matches));
    let mut is_matched = vec![false; base.entries.len()];
    let mut seen_definitions = HashSet::new();
    for (new_entry, base_position) in new.entries.iter().zip(matches) {
        let Some(base_position) = *base_position else {
            let added = Change::bare(ChangeStatus::Added, Aspect::Case, Some(&new_entry.case), "");
            findings.add(Change { new: outcome_text(new_entry), ..added }, None);
            continue;
        };
        is_matched[base_position] = true;
        let base_entry = &base.entries[base_position];
        let is_first_of_definition =
            seen_definitions.insert(Arc::as_ptr(&new_entry.case.definition));
        if is_first_of_definition {
            definitions::compare(&base_entry.case, &new_entry.case, findings);
        }
        compare_records(base_entry, new_entry, &mut figures, findings);
    }
    for (base_entry, is_matched) in base.entries.iter().zip(is_matched) {
        if !is_matched {
            let removed =
                Change::bare(ChangeStatus::Removed, Aspect::Case, Some(&base_entry.case), "");
            findings.add(Change { base: outcome_text(base_entry), ..removed }, None);
        }
    }
}

fn outcome_text(entry: &Entry) -> Side<'static> {
    match &entry.record {
        Some(record) => Side::text(record.outcome),
        None => Side::text("not run"),
    }
}

fn compare_records<'a>(
    base_entry: &'a Entry,
    new_entry: &'a Entry,
    figures: &mut FigureComparer,
    findings: &mut Findings<'a>,
) {
    let (Some(base), Some(new)) = (&base_entry.record, &new_entry.record) else {
        findings.counts.not_compared += 1;
        return;
    };
    if base.outcome.is_result() && new.outcome.is_result() {
        findings.counts.compared += 1;
    } else {
        findings.counts.not_compared += 1;
    }

    let case = &new_entry.case;
    let base_is_predicted = base_entry.case.device == DeviceKind::Virtual;
    let new_is_predicted = case.device == DeviceKind::Virtual;
    if base_is_predicted && !new_is_predicted {
        findings.prediction_checks.push(PredictionCheck { case, predicted: base, measured: new });
    } else if new_is_predicted && !base_is_predicted {
        findings.prediction_checks.push(PredictionCheck { case, predicted: new, measured: base });
    } else {
        compare_outcomes(case, base, new, findings);
        figures.compare(case, base, new, findings);
    }
}

fn compare_outcomes<'a>(
    case: &'a Case,
    base: &'a Record,
    new: &'a Record,
    findings: &mut Findings<'a>,
) {
    if base.outcome == new.outcome {
        return;
    }
    let is_new_fault = new.outcome.is_fault() && !base.outcome.is_fault();
    let stopped_fitting = base.outcome == Outcome::Ok && new.outcome == Outcome::Oom;
    let status = if is_new_fault || stopped_fitting {
        ChangeStatus::Regression
    } else if new.outcome == Outcome::Ok && base.outcome != Outcome::Unsupported {
        ChangeStatus::Improvement
    } else {
        ChangeStatus::Changed
    };
    let change = Change {
        base: Side::text(base.outcome),
        new: Side::text(new.outcome),
        note: Note::from_reason(new.reason.as_deref()),
        ..Change::bare(status, Aspect::Outcome, Some(case), "")
    };
    let is_allowed = findings.add(change, None) == ChangeStatus::Allowed;
    if is_new_fault && !is_allowed {
        findings.has_new_fault = true;
    }
}
