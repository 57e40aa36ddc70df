//! Adds the runs of several databases to one, and joins each complete set of shards into a run.

mod copy;
mod judge;
mod shards;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::copy::Copied;
pub use self::judge::{Judged, ShardWarning};
use super::reports;
use crate::domain::run::Run;
use crate::error::Result;
use crate::store::Store;

/// What a merge did.
pub struct Merged {
    pub copied: Copied,
    /// The runs that were made from shards, oldest first. Their reports are written.
    pub joined: Vec<Arc<Run>>,
    pub judged: Judged,
    /// How many runs the output holds now.
    pub total_runs: usize,
}

/// `on_warning` is told of each file that a report has moved aside.
pub fn merge(
    input_paths: &[PathBuf],
    output_path: &Path,
    on_warning: &mut dyn FnMut(&str),
) -> Result<Merged> {
    // Every input has to be sound before the output is touched.
    let mut inputs = Vec::new();
    for path in input_paths {
        inputs.push(Store::open_input(path)?);
    }
    reports::check_database_name(output_path)?;
    for is_prediction in [false, true] {
        reports::check_inputs(&reports::paths(output_path, None, is_prediction), input_paths)?;
    }
    let output = Store::create(output_path)?;
    let claims = output.claims();
    claims.take_turn_to_merge();

    let copied = copy::copy_runs(&inputs, &output)?;
    let joined = shards::join_complete_sets(&inputs, &output, output_path, on_warning)?;
    let judged = judge::judge(&inputs, &output, &joined)?;
    Ok(Merged { copied, joined, judged, total_runs: output.runs()?.len() })
}
