//! What a session returns.

use std::path::PathBuf;
use std::sync::Arc;

use crate::analysis::diff::{Diff, DiffOptions};
use crate::analysis::tally::{Conclusion, Tally};
use crate::domain::run::Run;
use crate::store::Store;
use crate::sys;

/// The runs, judged and stored.
pub struct Finished {
    pub new: Arc<Run>,
    /// Present after a comparison.
    pub base: Option<Run>,
    pub(super) diff_options: DiffOptions,
    /// The open database that holds them.
    pub store: Store,
    pub database: PathBuf,
}

pub struct Assessment<'a> {
    /// Present after a comparison.
    pub diff: Option<Diff<'a>>,
    /// The worse of the new run's own conclusion and the diff's.
    pub conclusion: Conclusion,
}

impl Finished {
    pub fn assess(&self) -> Assessment<'_> {
        let diff = self.base.as_ref().map(|base| Diff::new(base, &self.new, &self.diff_options));
        let mut conclusion = Tally::of(&self.new).conclusion(&self.new);
        if conclusion == Conclusion::Interrupted && !sys::interrupted() {
            // Cases are missing though nobody interrupted the run: a cluster lost some tasks.
            conclusion = Conclusion::Broken;
        }
        if let Some(diff) = &diff {
            conclusion = conclusion.max(diff.conclusion());
        }
        Assessment { diff, conclusion }
    }
}
