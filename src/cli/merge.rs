//! `runner merge`.

use std::path::PathBuf;

use super::output;
use crate::analysis::tally::Conclusion;
use crate::archive::merge::{self, IncompleteShards};
use crate::domain::units::count;
use crate::error::Result;
use crate::report::text::{self, Page};
use crate::report::view::Summary;

/// How many missing shards a warning names.
const SHARDS_LISTED: usize = 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// The database to add to, which is created if need be
    out: PathBuf,
    /// The databases to take runs from
    #[arg(required = true)]
    inputs: Vec<PathBuf>,
}

pub fn main(arguments: &Arguments) -> Result<Conclusion> {
    let merged = merge::merge(&arguments.inputs, &arguments.out)?;
    for IncompleteShards { experiment, missing } in &merged.incomplete {
        let missing: Vec<_> = missing.iter().take(SHARDS_LISTED).map(ToString::to_string).collect();
        output::log_line(&format!(
            "warning: `{experiment}` is not joined or judged, for want of a finished shard {} of \
             the same spec, commit, flags and kind of device",
            missing.join(", ")
        ));
    }

    let mut page = Page::default();
    for run in &merged.joined {
        text::summary(&Summary::brief(run), &mut page);
        let shards = count(run.info.joins.len(), "shard");
        page.heading(&format!("Joined {shards} into run #{}", run.info.id));
    }
    let mut changes = format!("Added {}", count(merged.added_runs, "run"));
    if merged.updated_runs > 0 {
        changes += &format!(" and brought {} up to date", merged.updated_runs);
    }
    page.line(&format!("{changes}; {} now holds {}", arguments.out.display(), merged.total_runs));
    output::print_page(page)?;
    Ok(merged.conclusion)
}
