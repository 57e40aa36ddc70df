//! A run in a few counts, and what they mean for a gate.

use serde::Serialize;

use crate::domain::record::Outcome;
use crate::domain::run::{Run, Status};
use crate::domain::threshold::{Level, Verdict};

/// Ordered so that the worst that applies is the greatest. The values are the exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Conclusion {
    Passed = 0,
    Failed = 1,
    Broken = 3,
    Interrupted = 130,
}

#[derive(Debug, Default, Serialize)]
pub struct Tally {
    pub cases: usize,
    pub ok: usize,
    pub oom: usize,
    pub timeout: usize,
    pub crashed: usize,
    pub unsupported: usize,
    pub not_run: usize,
    pub pass: usize,
    /// Failures at level `error`.
    pub fail: usize,
    /// Failures at level `warn`.
    pub warn: usize,
    pub inconclusive: usize,
    pub skipped: usize,
    /// The skipped and inconclusive verdicts at level `error`, on which `--strict` fails.
    pub undecided: usize,
}

impl Tally {
    pub fn of(run: &Run) -> Self {
        let mut tally = Self { cases: run.entries.len(), ..Self::default() };
        for entry in &run.entries {
            *match entry.record.as_ref().map(|record| record.outcome) {
                Some(Outcome::Ok) => &mut tally.ok,
                Some(Outcome::Oom) => &mut tally.oom,
                Some(Outcome::Timeout) => &mut tally.timeout,
                Some(Outcome::Crashed) => &mut tally.crashed,
                Some(Outcome::Unsupported) => &mut tally.unsupported,
                None => &mut tally.not_run,
            } += 1;
        }
        for judgement in &run.judgements {
            let gates = run.experiment.thresholds[judgement.threshold].level == Level::Error;
            *match judgement.verdict {
                Verdict::Pass => &mut tally.pass,
                Verdict::Fail if gates => &mut tally.fail,
                Verdict::Fail => &mut tally.warn,
                Verdict::Inconclusive => &mut tally.inconclusive,
                Verdict::Skipped => &mut tally.skipped,
            } += 1;
            tally.undecided += usize::from(
                gates && matches!(judgement.verdict, Verdict::Inconclusive | Verdict::Skipped),
            );
        }
        tally
    }

    pub fn conclusion(&self, run: &Run) -> Conclusion {
        // What a shard leaves undecided is judged once the shards are joined.
        let is_whole = run.info.shard.is_none();
        if run.info.status != Status::Finished {
            Conclusion::Interrupted
        } else if self.crashed + self.timeout > 0 || (is_whole && self.unsupported == self.cases) {
            Conclusion::Broken
        } else if self.fail > 0 || (is_whole && run.info.strict && self.undecided > 0) {
            Conclusion::Failed
        } else {
            Conclusion::Passed
        }
    }
}
