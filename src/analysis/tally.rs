//! Counts a run's outcomes and verdicts, and concludes from them whether it passed.

use serde::Serialize;

use crate::domain::record::Outcome;
use crate::domain::run::{Run, Status};
use crate::domain::threshold::{Level, Verdict};

/// How a command ended. The values are the exit codes, and a worse conclusion is greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Conclusion {
    Passed = 0,
    /// A threshold failed, or a diff found a regression.
    Failed = 1,
    /// A case crashed or timed out, or no case gave a result.
    Broken = 3,
    Interrupted = 130,
}

/// How many cases had each outcome, and how many judgements had each verdict.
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
            match &entry.record {
                Some(record) => tally.count_outcome(record.outcome),
                None => tally.not_run += 1,
            }
        }
        for judgement in &run.judgements {
            let level = run.experiment.thresholds[judgement.threshold].level;
            tally.count_verdict(judgement.verdict, level);
        }
        tally
    }

    fn count_outcome(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Ok => self.ok += 1,
            Outcome::Oom => self.oom += 1,
            Outcome::Timeout => self.timeout += 1,
            Outcome::Crashed => self.crashed += 1,
            Outcome::Unsupported => self.unsupported += 1,
        }
    }

    fn count_verdict(&mut self, verdict: Verdict, level: Level) {
        match verdict {
            Verdict::Pass => self.pass += 1,
            Verdict::Fail if level == Level::Error => self.fail += 1,
            Verdict::Fail => self.warn += 1,
            Verdict::Inconclusive => self.inconclusive += 1,
            Verdict::Skipped => self.skipped += 1,
        }
        if level == Level::Error && matches!(verdict, Verdict::Inconclusive | Verdict::Skipped) {
            self.undecided += 1;
        }
    }

    pub fn conclusion(&self, run: &Run) -> Conclusion {
        // What a shard leaves undecided is judged once the shards are joined.
        let is_whole = run.info.shard.is_none();
        let has_fault = self.crashed + self.timeout > 0;
        let is_all_unsupported = is_whole && self.unsupported == self.cases;
        let fails_strict = is_whole && run.info.strict && self.undecided > 0;
        if run.info.status != Status::Finished {
            Conclusion::Interrupted
        } else if has_fault || is_all_unsupported {
            Conclusion::Broken
        } else if self.fail > 0 || fails_strict {
            Conclusion::Failed
        } else {
            Conclusion::Passed
        }
    }
}
