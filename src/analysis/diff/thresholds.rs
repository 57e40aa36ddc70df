//! Which thresholds and verdicts changed.

use std::collections::HashMap;

use super::change::{Aspect, Change, ChangeStatus, Note, Side};
use super::findings::Findings;
use crate::domain::run::Run;
use crate::domain::threshold::{Judgement, Level, Quantifier, Threshold, Verdict};

/// What a verdict is about, by positions in one run.
#[derive(PartialEq, Eq, Hash)]
struct VerdictKey {
    threshold: usize,
    /// Absent if the verdict is on the threshold as a whole.
    case: Option<usize>,
}

impl VerdictKey {
    fn of(run: &Run, judgement: &Judgement) -> Self {
        let case = match run.experiment.thresholds[judgement.threshold].cases {
            Quantifier::All => judgement.case,
            // The verdict is the threshold's, whichever case was the best.
            Quantifier::Any => None,
        };
        Self { threshold: judgement.threshold, case }
    }

    /// Turns a key of the new run into one of the base run, if that has its threshold and case.
    fn in_base(
        &self,
        threshold_matches: &[Option<usize>],
        case_matches: &[Option<usize>],
    ) -> Option<Self> {
        let case = match self.case {
            Some(position) => Some(case_matches[position]?),
            None => None,
        };
        Some(Self { threshold: threshold_matches[self.threshold]?, case })
    }
}

/// `case_matches` has, for each case of `new`, its position in `base`.
pub fn compare<'a>(
    base: &'a Run,
    new: &'a Run,
    case_matches: &[Option<usize>],
    findings: &mut Findings<'a>,
) {
    let base_thresholds = &base.experiment.thresholds;
    let new_thresholds = &new.experiment.thresholds;
    let threshold_matches = match_thresholds(base_thresholds, new_thresholds);
    compare_thresholds(base_thresholds, new_thresholds, &threshold_matches, findings);

    let mut base_verdicts = HashMap::new();
    for judgement in &base.judgements {
        base_verdicts.insert(VerdictKey::of(base, judgement), judgement.verdict);
    }
    for judgement in &new.judgements {
        let key = VerdictKey::of(new, judgement).in_base(&threshold_matches, case_matches);
        let base_verdict = key.and_then(|key| base_verdicts.get(&key).copied());
        compare_verdicts(base_verdict, new, judgement, findings);
    }
}

/// For each new threshold, the position of the base one with its name, or else of one that bounds
/// the same thing. A threshold without a name is named after its bounds, and those may change.
fn match_thresholds(base: &[Threshold], new: &[Threshold]) -> Vec<Option<usize>> {
    let mut matches = Vec::new();
    for threshold in new {
        matches.push(base.iter().position(|old| old.name == threshold.name));
    }
    for (index, threshold) in new.iter().enumerate() {
        if matches[index].is_none() {
            let mut unmatched = (0..base.len()).filter(|&old| !matches.contains(&Some(old)));
            matches[index] = unmatched.find(|&old| bound_the_same(&base[old], threshold));
        }
    }
    matches
}

fn bound_the_same(one: &Threshold, other: &Threshold) -> bool {
    one.metric == other.metric
        && one.selector == other.selector
        && one.versus == other.versus
        && one.quantity == other.quantity
}

/// Lists the thresholds that were added, edited or removed.
fn compare_thresholds<'a>(
    base: &'a [Threshold],
    new: &'a [Threshold],
    matches: &[Option<usize>],
    findings: &mut Findings<'a>,
) {
    for (threshold, base_position) in new.iter().zip(matches) {
        let before = base_position.map_or(Side::Absent, |position| describe(&base[position]));
        let after = describe(threshold);
        if before != after {
            findings.add(Change { base: before, new: after, ..change_of(threshold) }, None);
        }
    }
    for (position, threshold) in base.iter().enumerate() {
        if !matches.contains(&Some(position)) {
            findings.add(Change { base: describe(threshold), ..change_of(threshold) }, None);
        }
    }
}

fn change_of(threshold: &Threshold) -> Change<'_> {
    Change::bare(ChangeStatus::Changed, Aspect::Threshold, None, &threshold.name)
}

fn describe(threshold: &Threshold) -> Side<'static> {
    let Threshold { metric, level, .. } = threshold;
    Side::Text(format!("{metric} {}, level {level}", threshold.expectation()))
}

/// Lists a judgement of the new run if its verdict has changed, or if it is a new failure.
fn compare_verdicts<'a>(
    base_verdict: Option<Verdict>,
    new: &'a Run,
    judgement: &'a Judgement,
    findings: &mut Findings<'a>,
) {
    let threshold = &new.experiment.thresholds[judgement.threshold];
    let status = match (base_verdict, judgement.verdict) {
        (Some(Verdict::Pass), Verdict::Fail) if threshold.level == Level::Error => {
            ChangeStatus::Regression
        }
        (Some(Verdict::Fail), Verdict::Pass) => ChangeStatus::Improvement,
        (Some(before), after) if before != after => ChangeStatus::Changed,
        (None, Verdict::Fail) => ChangeStatus::Changed,
        _ => return,
    };
    let case = judgement.case.map(|position| &new.entries[position].case);
    let change = Change {
        base: base_verdict.map_or(Side::Absent, Side::text),
        new: Side::text(judgement.verdict),
        note: Note::from_reason(judgement.reason.as_deref()),
        ..Change::bare(status, Aspect::Verdict, case, &threshold.name)
    };
    findings.add(change, Some(&threshold.metric));
}
