//! Which thresholds and verdicts changed.

use std::collections::HashMap;

use super::{Aspect, Change, Diff, Note, Side, Standing};
use crate::domain::run::Run;
use crate::domain::threshold::{Judgement, Level, Quantifier, Threshold, Verdict};

/// With `cases = "any"` the verdict is the threshold's, whichever case was the best.
fn case_of(run: &Run, judgement: &Judgement) -> Option<usize> {
    judgement
        .case
        .filter(|_| run.experiment.thresholds[judgement.threshold].cases == Quantifier::All)
}

/// For each new threshold, the old one of that name, or else one that bounds the same thing: the
/// name that is made up for a threshold changes with its bounds.
fn match_thresholds(base: &[Threshold], new: &[Threshold]) -> Vec<Option<usize>> {
    let mut matches: Vec<_> =
        new.iter().map(|new| base.iter().position(|old| old.name == new.name)).collect();
    for (index, new) in new.iter().enumerate() {
        let is_alike = |old: &Threshold| {
            (&old.metric, &old.selector, &old.versus, old.quantity)
                == (&new.metric, &new.selector, &new.versus, new.quantity)
        };
        matches[index] = matches[index].or_else(|| {
            (0..base.len()).find(|&old| is_alike(&base[old]) && !matches.contains(&Some(old)))
        });
    }
    matches
}

impl<'a> Diff<'a> {
    fn compare_claims(&mut self, base: Option<&'a Threshold>, new: Option<&'a Threshold>) {
        let claim = |threshold: Option<&Threshold>| {
            threshold.map_or(Side::Absent, |it| {
                Side::Text(format!("{} {}, level {}", it.metric, it.expectation(), it.level))
            })
        };
        let (Some(threshold), base, new) = (new.or(base), claim(base), claim(new)) else { return };
        if base != new {
            let (standing, aspect, subject) =
                (Standing::Changed, Aspect::Threshold, &*threshold.name);
            self.add(
                Change {
                    standing,
                    aspect,
                    case: None,
                    subject,
                    base,
                    new,
                    relative: None,
                    note: Note::None,
                },
                None,
            );
        }
    }

    pub(super) fn compare_verdicts(&mut self, cases: &[Option<usize>]) {
        let (base, new) = (self.base, self.new);
        let (old_ones, new_ones) = (&base.experiment.thresholds, &new.experiment.thresholds);
        let thresholds = match_thresholds(old_ones, new_ones);
        new_ones
            .iter()
            .zip(&thresholds)
            .for_each(|(new, old)| self.compare_claims(old.map(|old| &old_ones[old]), Some(new)));
        (0..old_ones.len())
            .filter(|&old| !thresholds.contains(&Some(old)))
            .for_each(|old| self.compare_claims(Some(&old_ones[old]), None));

        let earlier: HashMap<_, _> = base
            .judgements
            .iter()
            .map(|it| ((it.threshold, case_of(base, it)), it.verdict))
            .collect();
        for judgement in &new.judgements {
            let threshold = &new_ones[judgement.threshold];
            let base_case =
                case_of(new, judgement).map_or(Some(None), |case| cases[case].map(Some));
            let before = thresholds[judgement.threshold]
                .zip(base_case)
                .and_then(|key| earlier.get(&key).copied());
            let standing = match (before, judgement.verdict) {
                (Some(Verdict::Pass), Verdict::Fail) if threshold.level == Level::Error => {
                    Standing::Regression
                }
                (Some(Verdict::Fail), Verdict::Pass) => Standing::Improvement,
                (Some(before), after) if before != after => Standing::Changed,
                (None, Verdict::Fail) => Standing::Changed,
                _ => continue,
            };
            let change = Change {
                standing,
                aspect: Aspect::Verdict,
                case: judgement.case.map(|case| &new.entries[case].case),
                subject: &threshold.name,
                base: before.map_or(Side::Absent, Side::text),
                new: Side::text(judgement.verdict),
                relative: None,
                note: judgement.reason.as_deref().map_or(Note::None, Note::Text),
            };
            self.add(change, Some(&threshold.metric));
        }
    }
}
