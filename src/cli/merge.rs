//! `runner merge`.

use std::path::{Path, PathBuf};

use super::{error, output};
use crate::analysis::shards::{Difference, Mismatch};
use crate::analysis::tally::Conclusion;
use crate::archive::merge::{self, Merged, ShardWarning};
use crate::domain::units::count;
use crate::error::{CommandError, Result};
use crate::report::text::{self, Page};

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
    let merged = merge::merge(&arguments.inputs, &arguments.out, &mut output::log_warning)?;
    let judged = &merged.judged;
    for warning in &judged.warnings {
        output::log_warning(&describe_warning(warning));
    }
    output::print_page(summary_page(&merged, &arguments.out))?;

    if judged.mismatches.is_empty() {
        return Ok(judged.conclusion);
    }
    let refusal = refusal(&judged.mismatches);
    // Of two exit codes the higher is used, and that of a crash is above that of a refusal.
    if judged.conclusion < Conclusion::Broken {
        return Err(refusal);
    }
    error::report(&refusal);
    Ok(judged.conclusion)
}

fn summary_page(merged: &Merged, out: &Path) -> Page {
    let mut page = Page::default();
    for run in &merged.judged.other_failures {
        text::brief_summary(run, &mut page);
    }
    for run in &merged.joined {
        text::brief_summary(run, &mut page);
        let shards = count(run.info.joins.len(), "shard");
        page.heading(&format!("Joined {shards} into run #{}", run.info.id));
    }
    let mut changes = format!("Added {}", count(merged.copied.added_runs, "run"));
    if merged.copied.updated_runs > 0 {
        changes += &format!(" and brought {} up to date", merged.copied.updated_runs);
    }
    page.line(&format!("{changes}; {} now holds {}", out.display(), merged.total_runs));
    page
}

fn describe_warning(warning: &ShardWarning) -> String {
    match warning {
        ShardWarning::Missing { experiment, missing } => {
            let listed: Vec<_> =
                missing.iter().take(SHARDS_LISTED).map(ToString::to_string).collect();
            format!(
                "`{experiment}` is not joined, for want of a finished shard {} of the same spec, \
                 code, flags and kind of device. Only the shards that are present are judged",
                listed.join(", ")
            )
        }
        ShardWarning::UnfinishedTry { experiment, shard } => format!(
            "the newest try of shard {shard} of `{experiment}` did not finish, so the joined run \
             has an earlier one"
        ),
    }
}

fn refusal(mismatches: &[Mismatch]) -> CommandError {
    let mut lines = Vec::new();
    for Mismatch { experiment, first, second, difference } in mismatches {
        let reason = match difference {
            Difference::Commit => "they ran at different commits".into(),
            Difference::Spec => "they have different specs".into(),
            Difference::Secret => "a masked value differs between their specs".into(),
            Difference::RunnerVersion => "different versions of runner made them".into(),
            Difference::Target => "they have different targets".into(),
            Difference::Code(name) => format!("they ran different code: they differ in {name}"),
        };
        lines.push(format!("cannot join shards {first} and {second} of `{experiment}`: {reason}"));
    }
    let hint = "run every shard with the same code and flags; these are stored as they are";
    CommandError::with_hint(lines.join("\n"), hint)
}
