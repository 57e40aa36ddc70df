//! Which verdicts changed. A threshold is known across runs by its name.

use std::collections::HashMap;

use super::{Aspect, Change, Diff, Note, Side, Standing};
use crate::domain::run::Run;
use crate::domain::threshold::{Judgement, Level, Quantifier, Threshold, Verdict};

/// With `cases = "any"` the verdict is the threshold's, whichever case was the best.
fn about<'a>(run: &'a Run, judgement: &Judgement) -> (&'a Threshold, Option<usize>) {
    let threshold = &run.experiment.thresholds[judgement.threshold];
    (threshold, judgement.case.filter(|_| threshold.cases == Quantifier::All))
}

impl Diff<'_> {
    pub(super) fn compare_verdicts(&mut self, matches: &[Option<usize>]) {
        let (base, new) = (self.base, self.new);
        let keyed = |judgement| {
            let (threshold, case) = about(base, judgement);
            ((&*threshold.name, case), judgement.verdict)
        };
        let earlier: HashMap<_, _> = base.judgements.iter().map(keyed).collect();
        for judgement in &new.judgements {
            let (threshold, case) = about(new, judgement);
            let base_case = case.map_or(Some(None), |case| matches[case].map(Some));
            let Some(&before) = base_case.and_then(|case| earlier.get(&(&*threshold.name, case)))
            else {
                continue;
            };
            let standing = match (before, judgement.verdict) {
                (before, after) if before == after => continue,
                (Verdict::Pass, Verdict::Fail) if threshold.level == Level::Error => {
                    Standing::Regression
                }
                (Verdict::Fail, Verdict::Pass) => Standing::Improvement,
                _ => Standing::Changed,
            };
            let change = Change {
                standing,
                aspect: Aspect::Verdict,
                case: judgement.case.map(|case| &new.entries[case].case),
                subject: &threshold.name,
                base: Side::text(before),
                new: Side::text(judgement.verdict),
                relative: None,
                note: judgement.reason.as_deref().map_or(Note::None, Note::Text),
            };
            self.add(change, Some(&threshold.metric));
        }
    }
}
