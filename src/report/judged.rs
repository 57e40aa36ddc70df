//! A run's verdicts, grouped by their threshold.

use crate::domain::run::Run;
use crate::domain::threshold::{Judgement, Threshold, Verdict};

/// A threshold, and its verdict on each of the cases that it selects.
pub struct JudgedThreshold<'a> {
    pub threshold: &'a Threshold,
    /// Never empty. A threshold that selects no case has one judgement, without a case.
    pub judgements: &'a [Judgement],
}

impl JudgedThreshold<'_> {
    pub fn with_verdict(&self, verdict: Verdict) -> impl Iterator<Item = &Judgement> {
        self.judgements.iter().filter(move |judgement| judgement.verdict == verdict)
    }
}

/// In the order of the spec.
pub fn judged_thresholds(run: &Run) -> Vec<JudgedThreshold<'_>> {
    let mut judged = Vec::new();
    for judgements in run.judgements.chunk_by(|a, b| a.threshold == b.threshold) {
        let threshold = &run.experiment.thresholds[judgements[0].threshold];
        judged.push(JudgedThreshold { threshold, judgements });
    }
    judged
}
