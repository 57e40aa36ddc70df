//! The order of a database's runs, which decides what "the newest run" means to every command.

use crate::domain::run::Listing;

/// Sorts runs by their start, and then by id. They must be given in the order of their ids.
///
/// A shard that a join left over, such as a try that was cancelled, comes before the joined run.
pub fn sort_oldest_first(runs: &mut [Listing]) {
    let joined_runs: Vec<Listing> =
        runs.iter().filter(|run| !run.info.joins.is_empty()).cloned().collect();
    runs.sort_by_cached_key(|run| {
        let mut start = run.info.start_time();
        if run.info.shard.is_some()
            && let Some(joined) = joined_runs.iter().find(|joined| is_left_over(run, joined))
        {
            start = start.min(joined.info.start_time());
        }
        (start, run.info.id)
    });
}

fn is_left_over(shard: &Listing, joined: &Listing) -> bool {
    shard.info.id < joined.info.id
        && shard.has_flags_of(joined)
        && shard.info.git_commit == joined.info.git_commit
        && shard.info.spec_text == joined.info.spec_text
}
