//! The reasoning of `runner bisect`: which commit to try next, and what a diff says of it.

mod candidates;
mod watch;

use std::sync::Arc;

use serde::Serialize;

pub use self::candidates::{Candidates, Commit, CommitVerdict};
pub use self::watch::Watch;
use super::diff::{Diff, DiffOptions};
use super::tally::Conclusion;
use crate::domain::run::Run;

/// A commit that was tried.
#[derive(Serialize)]
pub struct Step {
    #[serde(flatten)]
    pub commit: Commit,
    pub verdict: CommitVerdict,
    /// Why it was skipped.
    pub reason: Option<String>,
    /// Whether a stored run stood for it.
    pub reused: bool,
}

/// The good commit's run, and another commit's.
pub struct Compared {
    pub good: Arc<Run>,
    pub other: Arc<Run>,
    pub options: DiffOptions,
}

impl Compared {
    pub fn diff(&self) -> Diff<'_> {
        Diff::new(&self.good, &self.other, &self.options)
    }
}

pub struct Culprit {
    pub commit: Commit,
    pub compared: Compared,
    /// Its parent's run, if a predicted peak grew.
    pub parent: Option<Arc<Run>>,
    /// The bad commit's run.
    pub bad_end: Arc<Run>,
}

impl Culprit {
    /// Its regressions are those that this commit does not account for.
    pub fn diff_to_bad_end(&self) -> Diff<'_> {
        Diff::new(&self.compared.other, &self.bad_end, &self.compared.options)
    }
}

pub enum Answer {
    FirstBad(Culprit),
    NoRegression(Compared),
    /// One of these is the first bad one. There are none if the two ends could not be compared.
    Undecided {
        candidates: Vec<Commit>,
        reason: String,
    },
}

pub struct Bisection {
    pub steps: Vec<Step>,
    /// How many times a commit's cases were predicted, or measured against the good one's.
    pub runs_made: usize,
    pub answer: Answer,
}

impl Bisection {
    pub fn conclusion(&self) -> Conclusion {
        match self.answer {
            Answer::FirstBad(_) => Conclusion::Failed,
            Answer::NoRegression(_) => Conclusion::Passed,
            Answer::Undecided { .. } => Conclusion::Broken,
        }
    }
}
