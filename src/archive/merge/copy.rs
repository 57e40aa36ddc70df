//! Copies the inputs' runs into the output.

use std::collections::{HashMap, HashSet};

use crate::domain::run::{Run, RunInfo, Status};
use crate::error::Result;
use crate::store::{Detail, Store};

#[derive(Default)]
pub struct Copied {
    pub added_runs: usize,
    /// Runs of which the output had an earlier, unfinished copy.
    pub updated_runs: usize,
}

/// Adds the runs that the output lacks, oldest first, and updates those that have got further.
/// A shard that has gone into a joined run is left out.
pub fn copy_runs(inputs: &[Store], output: &Store) -> Result<Copied> {
    let mut input_runs: Vec<(&Store, RunInfo)> = Vec::new();
    for input in inputs {
        input_runs.extend(input.runs()?.into_iter().map(|run| (input, run.info)));
    }
    input_runs.sort_by_cached_key(|(_, info)| info.start_time());

    let mut copies = HashMap::new();
    for run in output.runs()? {
        copies.insert(run.info.uuid.clone(), run.info);
    }
    let all_runs = copies.values().chain(input_runs.iter().map(|(_, info)| info));
    let joined: HashSet<String> = all_runs.flat_map(|info| info.joins.clone()).collect();

    let mut copied = Copied::default();
    for (input, info) in input_runs {
        let copy = copies.get(&info.uuid);
        if joined.contains(&info.uuid) || copy.is_some_and(|copy| copy.status == Status::Finished) {
            continue;
        }
        let mut run = input.load(info.id, Detail::Everything)?;
        if let Some(copy) = copy {
            let copy = output.load(copy.id, Detail::Everything)?;
            if !is_further_along(&run, &copy) {
                continue;
            }
            take_over(&mut run, copy);
            output.replace_run(&run)?;
            copied.updated_runs += 1;
        } else {
            output.add_runs([&mut run])?;
            copied.added_runs += 1;
        }
        copies.insert(info.uuid, run.info);
    }
    Ok(copied)
}

fn is_further_along(run: &Run, copy: &Run) -> bool {
    (run.records().count(), run.info.status) > (copy.records().count(), copy.info.status)
}

/// Gives `run` the id of its earlier copy, and the records that only the copy has. The copy's other
/// records go, since it may have been taken while one of them was half written.
fn take_over(run: &mut Run, copy: Run) {
    run.info.id = copy.info.id;
    for (entry, copied_entry) in run.entries.iter_mut().zip(copy.entries) {
        if entry.record.is_none() {
            entry.record = copied_entry.record;
        }
    }
}
