//! Lists the shards of a merge, and joins the complete sets.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use crate::analysis::shards::{self, KnownShard};
use crate::archive::reports;
use crate::domain::run::{Listing, Run, Status};
use crate::error::{CommandError, Result};
use crate::report::templates::Templates;
use crate::store::{Detail, Store};

/// Every shard, once, and the newest first. The inputs' runs must have been copied.
///
/// A shard that was joined is no longer in the output, so its listing is that of an input. Any
/// other is listed as the output has it, which is as far along as in any input.
pub fn list(inputs: &[Store], output: &Store) -> Result<Vec<KnownShard>> {
    let output_runs = output.runs()?;
    let joined: HashSet<String> =
        output_runs.iter().flat_map(|run| run.info.joins.clone()).collect();
    let mut known = Vec::new();
    let mut input_by_uuid = HashMap::new();
    for (position, input) in inputs.iter().enumerate() {
        for run in input.runs()? {
            let uuid = run.info.uuid.clone();
            if !joined.contains(&uuid) {
                input_by_uuid.insert(uuid, position);
            } else if run.info.status == Status::Finished && !input_by_uuid.contains_key(&uuid) {
                input_by_uuid.insert(uuid, position);
                known.extend(describe(run, input, Some(position), true)?);
            }
        }
    }
    for run in output_runs {
        if !joined.contains(&run.info.uuid) {
            let input = input_by_uuid.get(&run.info.uuid).copied();
            known.extend(describe(run, output, input, false)?);
        }
    }
    // Of two that started at once, the one that was stored later counts as the newer.
    known.reverse();
    known.sort_by_cached_key(|shard| Reverse(shard.listing.info.start_time()));
    Ok(known)
}

/// Absent for a run that is no shard.
fn describe(
    listing: Listing,
    store: &Store,
    input: Option<usize>,
    is_joined: bool,
) -> Result<Option<KnownShard>> {
    let Some(shard) = listing.info.shard.filter(|shard| shard.is_in_range()) else {
        return Ok(None);
    };
    let experiment = store.experiment(listing.info.id)?;
    Ok(Some(KnownShard { listing, shard, experiment, input, is_joined }))
}

/// Replaces each complete set of shards with one run, oldest first, and writes its reports.
pub fn join_complete_sets(
    inputs: &[Store],
    output: &Store,
    output_path: &Path,
    on_warning: &mut dyn FnMut(&str),
) -> Result<Vec<Arc<Run>>> {
    let known = list(inputs, output)?;
    let mut joined = Vec::new();
    for set in shards::sets(&known).iter().rev() {
        if !set.is_ready_to_join(&known) {
            continue;
        }
        let mut parts = Vec::new();
        for shard in set.members() {
            let store = match shard.input {
                Some(position) if shard.is_joined => &inputs[position],
                _ => output,
            };
            parts.push(store.load(shard.listing.info.id, Detail::Everything)?);
        }
        let experiment = parts[0].experiment.name.clone();
        let Some(mut run) = shards::join(parts) else {
            return Err(CommandError::with_hint(
                format!("the shards of `{experiment}` have different cases"),
                "run them all with the same flags",
            ));
        };
        output.add_runs([&mut run])?;
        let run = Arc::new(run);
        let written = reports::write(&run, output, &Templates::new(None)?, output_path, None)?;
        for warning in &written.warnings {
            on_warning(warning);
        }
        joined.push(run);
    }
    Ok(joined)
}
