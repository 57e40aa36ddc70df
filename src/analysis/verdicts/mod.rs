//! Judges a run's thresholds.

mod bounds;
mod estimate;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;

use self::estimate::NoValue;
use crate::domain::case_index::CaseIndex;
use crate::domain::run::{Entry, Run};
use crate::domain::threshold::{Judgement, Quantifier, Threshold, Verdict};
use crate::domain::twins::Twins;

/// The judgements on every threshold, in the order of the spec. Each threshold has at least one.
pub fn judge(run: &Run) -> Vec<Judgement> {
    let cases = CaseIndex::new(run.entries.iter().map(|entry| &entry.case));
    let mut twins = Twins::new(&run.experiment, &cases);
    let mut judgements = Vec::new();
    for (index, threshold) in run.experiment.thresholds.iter().enumerate() {
        let of_cases = judge_selected_cases(run, index, &cases, &mut twins);
        if of_cases.is_empty() {
            judgements.push(Judgement {
                threshold: index,
                case: None,
                verdict: Verdict::Skipped,
                value: None,
                reason: Some(why_no_case_is_selected(run, threshold)),
                evidence: None,
            });
            continue;
        }
        match threshold.cases {
            Quantifier::All => judgements.extend(of_cases),
            Quantifier::Any => judgements.push(judge_by_best_case(run, threshold, &of_cases)),
        }
    }
    judgements
}

/// A judgement for each case that the threshold at `index` selects.
fn judge_selected_cases(
    run: &Run,
    index: usize,
    cases: &CaseIndex,
    twins: &mut Twins,
) -> Vec<Judgement> {
    let threshold = &run.experiment.thresholds[index];
    let mut judgements = Vec::new();
    for position in run.experiment.select(threshold, cases) {
        let mut twin = None;
        if let Some(versus) = &threshold.versus
            && let Some(&twin_position) = twins.of(&run.entries[position].case, versus).first()
        {
            twin = Some(&run.entries[twin_position]);
        }
        judgements.push(judge_case(run, index, position, twin));
    }
    judgements
}

/// Judges the case at `position` by the threshold at `index`.
fn judge_case(run: &Run, index: usize, position: usize, twin: Option<&Entry>) -> Judgement {
    let threshold = &run.experiment.thresholds[index];
    match estimate::of_case(threshold, &run.entries[position], twin) {
        Ok(estimate) => {
            let decision = bounds::check(threshold, &estimate);
            Judgement {
                threshold: index,
                case: Some(position),
                verdict: decision.verdict,
                value: Some(estimate.value),
                reason: decision.reason,
                evidence: estimate.evidence,
            }
        }
        Err(NoValue { verdict, reason }) => Judgement {
            threshold: index,
            case: Some(position),
            verdict,
            value: None,
            reason: Some(reason),
            evidence: None,
        },
    }
}

fn why_no_case_is_selected(run: &Run, threshold: &Threshold) -> String {
    if threshold.planned == 0 && run.info.overrides.is_empty() {
        format!("it selects no case in a run on {}", run.info.device)
    } else if threshold.planned == 0 {
        "it selects no case on this device, with --set applied".into()
    } else if run.info.shard.is_some() {
        "its cases are not in this shard".into()
    } else {
        "--only leaves out the cases that it selects".into()
    }
}

/// For `cases = "any"`: the first of the judgements that come nearest to passing. There must be at
/// least one. The threshold cannot fail while a case that might pass it has not run.
fn judge_by_best_case(run: &Run, threshold: &Threshold, judgements: &[Judgement]) -> Judgement {
    let mut best = &judgements[0];
    let mut cases_run = 0;
    for judgement in judgements {
        if compare_nearness_to_passing(threshold, judgement, best).is_gt() {
            best = judgement;
        }
        if judgement.case.is_some_and(|position| run.entries[position].record.is_some()) {
            cases_run += 1;
        }
    }
    let mut best = best.clone();
    let not_run = threshold.planned.saturating_sub(cases_run);
    if best.verdict == Verdict::Fail && not_run > 0 {
        best.verdict = Verdict::Skipped;
        best.reason =
            Some(format!("none passed, but {not_run} of the cases that it selects did not run"));
    }
    best
}

/// The greater judgement has the better verdict, or else the value further inside the bounds.
fn compare_nearness_to_passing(
    threshold: &Threshold,
    one: &Judgement,
    other: &Judgement,
) -> Ordering {
    let rank = |judgement: &Judgement| match judgement.verdict {
        Verdict::Pass => 3,
        Verdict::Inconclusive => 2,
        Verdict::Fail => 1,
        Verdict::Skipped => 0,
    };
    let margin = |judgement: &Judgement| match judgement.value {
        Some(value) => threshold.margin(value),
        None => f64::NEG_INFINITY,
    };
    rank(one).cmp(&rank(other)).then(margin(one).total_cmp(&margin(other)))
}
