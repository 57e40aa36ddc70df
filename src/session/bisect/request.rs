//! What `runner bisect` is asked to do.

use std::path::PathBuf;

use crate::analysis::stopping::PairBudget;
use crate::domain::target::Target;
use crate::session::backend::BackendChoice;

pub struct Request {
    pub spec_path: PathBuf,
    pub good: String,
    pub bad: String,
    /// The virtual GPU, unless the commits are to be measured.
    pub backend: BackendChoice,
    pub filters: Vec<String>,
    pub overrides: Vec<String>,
    pub allow: Vec<String>,
    pub card: Option<Target>,
    /// The default is one in the cache, so that the working tree stays as it is.
    pub database: Option<PathBuf>,
    pub reuses_runs: bool,
    /// Whether anything that the two ends' diff could not compare leaves the answer undecided.
    pub strict: bool,
    pub budget: PairBudget,
}
