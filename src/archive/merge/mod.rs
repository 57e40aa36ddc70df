//! Adds the runs of several databases to one, and joins each complete set of shards into a run.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::reports;
use crate::analysis::shards::{self, are_alike};
use crate::analysis::tally::{Conclusion, Tally};
use crate::domain::run::{Listing, Run, Shard, Status};
use crate::error::{CommandError, Result};
use crate::report::templates::Templates;
use crate::store::{Detail, Store};

/// What a merge did.
pub struct Merged {
    pub added_runs: usize,
    /// Runs of which the output had an earlier, unfinished copy.
    pub updated_runs: usize,
    /// How many runs the output holds now.
    pub total_runs: usize,
    /// The runs that were made from shards. Their reports are written.
    pub joined: Vec<Arc<Run>>,
    pub incomplete: Vec<IncompleteShards>,
    pub conclusion: Conclusion,
}

/// An experiment whose shards cannot be joined yet.
pub struct IncompleteShards {
    pub experiment: String,
    pub missing: Vec<Shard>,
}

/// A run of one of the inputs.
struct InputRun<'a> {
    store: &'a Store,
    listing: Listing,
}

pub fn merge(inputs: &[PathBuf], output: &Path) -> Result<Merged> {
    // Every input has to open before the output is touched.
    let mut input_stores = Vec::new();
    for path in inputs {
        input_stores.push(Store::open(path)?);
    }
    let mut input_runs = Vec::new();
    for store in &input_stores {
        for listing in store.runs()? {
            input_runs.push(InputRun { store, listing });
        }
    }
    input_runs.sort_by(|a, b| a.listing.info.started_at.cmp(&b.listing.info.started_at));

    reports::check_database_name(output)?;
    let store = Store::create(output)?;
    let mut merged = Merged {
        added_runs: 0,
        updated_runs: 0,
        total_runs: 0,
        joined: Vec::new(),
        incomplete: Vec::new(),
        conclusion: Conclusion::Passed,
    };
    copy_runs(&input_runs, &store, &mut merged)?;
    merged.joined = join_shards(&store, output)?;
    judge_shards(&input_runs, &store, &mut merged)?;
    merged.total_runs = store.runs()?.len();
    Ok(merged)
}

/// Adds the runs that the output lacks, and updates those that have got further since.
fn copy_runs(input_runs: &[InputRun], output: &Store, merged: &mut Merged) -> Result<()> {
    let output_runs = output.runs()?;
    let mut copies: HashMap<_, _> =
        output_runs.iter().map(|run| (run.info.uuid.clone(), run.info.clone())).collect();
    for InputRun { store, listing } in runs_to_copy(input_runs, &output_runs) {
        let copy = copies.get(&listing.info.uuid);
        if copy.is_some_and(|copy| copy.status == Status::Finished) {
            continue;
        }
        let mut run = store.load(listing.info.id, Detail::Everything)?;
        if let Some(copy) = copy {
            if !is_further_along(&run, &output.load(copy.id, Detail::Figures)?) {
                continue;
            }
            run.info.id = copy.id;
            output.update_run(&run)?;
            merged.updated_runs += 1;
        } else {
            output.add_runs([&mut run])?;
            merged.added_runs += 1;
        }
        copies.insert(run.info.uuid.clone(), run.info);
    }
    Ok(())
}

/// Leaves out the shards that were joined before. Such a shard is needed again only if a different
/// shard of its set has been run anew.
fn runs_to_copy<'a>(input_runs: &'a [InputRun], output_runs: &[Listing]) -> Vec<&'a InputRun<'a>> {
    let input_listings = input_runs.iter().map(|run| &run.listing);
    let all_listings = output_runs.iter().chain(input_listings.clone());
    let joined: HashSet<_> = all_listings.flat_map(|run| &run.info.joins).collect();
    let in_output: HashSet<_> = output_runs.iter().map(|run| &run.info.uuid).collect();
    let new_shards: Vec<_> = input_listings
        .filter(|run| run.info.shard.is_some())
        .filter(|run| !joined.contains(&run.info.uuid) && !in_output.contains(&run.info.uuid))
        .collect();

    let completes_a_new_set = |old: &Listing| {
        let set: Vec<_> = new_shards.iter().filter(|new| are_alike(old, new)).collect();
        !set.is_empty() && set.iter().all(|new| new.info.shard != old.info.shard)
    };
    input_runs
        .iter()
        .filter(|run| !joined.contains(&run.listing.info.uuid) || completes_a_new_set(&run.listing))
        .collect()
}

fn is_further_along(run: &Run, copy: &Run) -> bool {
    (run.records().count(), run.info.status) > (copy.records().count(), copy.info.status)
}

/// Replaces each complete set of shards with one run, oldest first, and writes its reports.
fn join_shards(store: &Store, database: &Path) -> Result<Vec<Arc<Run>>> {
    let listings = store.runs()?;
    let mut joined = Vec::new();
    for set in shards::sets(&listings).into_iter().rev() {
        let Some(complete) = set.shards.into_iter().collect::<Option<Vec<_>>>() else { continue };
        let mut parts = Vec::new();
        for shard in &complete {
            parts.push(store.load(shard.info.id, Detail::Everything)?);
        }
        let Some(mut run) = shards::join(parts) else {
            let experiment = &complete[0].experiment;
            return Err(CommandError::with_hint(
                format!("the shards of `{experiment}` have different targets or cases"),
                "run them all with the same flags",
            ));
        };
        store.add_runs([&mut run])?;
        let run = Arc::new(run);
        reports::write(&run, store, &Templates::new(None)?, database, None)?;
        joined.push(run);
    }
    Ok(joined)
}

/// Judges, for each experiment and device among the inputs, the run that its newest shard went
/// into. That need not have been joined by this merge, so merging again gives the same conclusion.
fn judge_shards(input_runs: &[InputRun], output: &Store, merged: &mut Merged) -> Result<()> {
    let output_runs = output.runs()?;
    let mut judged = HashSet::new();
    for InputRun { listing: newest, .. } in input_runs.iter().rev() {
        let Some(shard) = newest.info.shard else { continue };
        if !judged.insert((&newest.experiment, newest.info.device)) {
            continue;
        }
        let joined = output_runs.iter().rfind(|run| run.info.joins.contains(&newest.info.uuid));
        let conclusion = if let Some(joined) = joined {
            let run = output.load(joined.info.id, Detail::Figures)?;
            Tally::of(&run).conclusion(&run)
        } else {
            let missing = missing_shards(newest, shard.count, &output_runs);
            merged
                .incomplete
                .push(IncompleteShards { experiment: newest.experiment.clone(), missing });
            if newest.info.strict { Conclusion::Failed } else { Conclusion::Passed }
        };
        merged.conclusion = merged.conclusion.max(conclusion);
    }
    Ok(())
}

/// The shards, out of `count`, of which `runs` has no finished one that goes with `shard`.
fn missing_shards(shard: &Listing, count: usize, runs: &[Listing]) -> Vec<Shard> {
    let mut finished = HashSet::new();
    for run in runs {
        if let Some(other) = run.info.shard
            && run.info.status == Status::Finished
            && are_alike(run, shard)
        {
            finished.insert(other.index);
        }
    }
    let missing = (1..=count).filter(|index| !finished.contains(index));
    missing.map(|index| Shard { index, count }).collect()
}
