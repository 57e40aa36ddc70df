//! What a session is asked to do.

use std::path::{Path, PathBuf};

use super::builds::Builds;
use crate::analysis::stopping::PairBudget;
use crate::domain::case::Case;
use crate::domain::run::Shard;
use crate::domain::target::Target;

#[derive(Default)]
pub struct Options {
    /// The spec's file. Its folder is what the spec's own paths are relative to.
    pub spec_path: PathBuf,
    /// A spec that was built in memory. It stands in for the file, which then need not exist.
    pub spec_text: Option<String>,
    /// The code to run. In a comparison, this is the new side.
    pub checkout: Checkout,
    /// Whether it is an error if a commit lacks some code, which the working tree would then lend.
    pub needs_committed_code: bool,
    pub comparison: Option<Comparison>,
    /// `KEY=VALUE` for each `--only`. They choose a subset of the cases.
    pub filters: Vec<String>,
    /// Of the cases that the filters leave, only these run. Absent for all.
    pub cases: Option<Vec<Case>>,
    /// `MODEL.PARAM=VALUE` for each `--set`.
    pub overrides: Vec<String>,
    /// Replaces the card of the spec's target, on both sides.
    pub card: Option<Target>,
    pub shard: Option<Shard>,
    /// The default is `results/<name>.db`.
    pub database: Option<PathBuf>,
    pub label: Option<String>,
    /// Whether skipped and inconclusive verdicts fail the run.
    pub strict: bool,
    /// Whether to finish a stored run that was cut short, if there is one.
    pub resume: bool,
    /// Whether cargo may write to this process's standard error while it builds.
    pub shows_cargo_output: bool,
    /// Whether a prediction records who holds each case's peak.
    pub explains: bool,
    /// Whether a prediction tries the ways to save memory, for a model that does not fit.
    pub advises: bool,
    pub builds: Builds,
}

pub fn default_database(experiment: &str) -> PathBuf {
    Path::new("results").join(format!("{experiment}.db"))
}

/// A state of the repository that holds the spec.
#[derive(Default)]
pub enum Checkout {
    #[default]
    WorkingTree,
    /// Any revision that git understands.
    Commit(String),
}

/// A second run, which takes turns with the first and is the base of their diff.
pub struct Comparison {
    pub base: Checkout,
    /// `KEY=VALUE` for each `--allow`.
    pub allow: Vec<String>,
    /// Whether anything that could not be compared fails the diff.
    pub strict: bool,
    /// Whether timings are left out. Each side then runs only its `repeats`.
    pub memory_only: bool,
    pub budget: PairBudget,
    /// How many other diffs share the chance of a false alarm with this one.
    pub other_diffs: usize,
}
