//! Finds the shards that belong to one run, and joins them.

use std::sync::Arc;

use uuid::Uuid;

use super::verdicts;
use crate::domain::run::{Entry, Listing, Run, RunInfo, Shard, Status};

/// Finished shards that belong together.
pub struct ShardSet<'a> {
    /// A slot for each shard, in their order. That of a missing shard is empty.
    pub shards: Vec<Option<&'a Listing>>,
}

impl ShardSet<'_> {
    /// Whether a run belongs with these shards, and its slot is still empty.
    fn has_room_for(&self, run: &Listing, shard: Shard) -> bool {
        self.shards.iter().flatten().all(|other| are_alike(run, other))
            && self.shards[shard.index - 1].is_none()
    }
}

/// Whether two runs are of one spec, commit, flags, kind of device and number of shards.
pub fn are_alike(one: &Listing, other: &Listing) -> bool {
    one.experiment == other.experiment
        && one.info.spec_text == other.info.spec_text
        && one.info.git_commit == other.info.git_commit
        && one.info.git_dirty == other.info.git_dirty
        && one.info.filters == other.info.filters
        && one.info.overrides == other.info.overrides
        && one.info.device == other.info.device
        && one.info.runner_version == other.info.runner_version
        && shard_count(&one.info) == shard_count(&other.info)
}

/// How many shards the run is one of, or was joined from.
fn shard_count(info: &RunInfo) -> usize {
    match info.shard {
        Some(shard) => shard.count,
        None => info.joins.len(),
    }
}

/// Groups the finished shards among these runs, the newest sets first. A shard that was run twice
/// leaves an older set, which may have gaps.
pub fn sets(runs: &[Listing]) -> Vec<ShardSet<'_>> {
    let mut newest_first: Vec<&Listing> = runs.iter().collect();
    newest_first.sort_by_key(|run| std::cmp::Reverse((&run.info.started_at, run.info.id)));

    let mut sets: Vec<ShardSet> = Vec::new();
    for run in newest_first {
        let Some(shard) = run.info.shard else { continue };
        if run.info.status != Status::Finished || !shard.is_in_range() {
            continue;
        }
        if let Some(set) = sets.iter_mut().find(|set| set.has_room_for(run, shard)) {
            set.shards[shard.index - 1] = Some(run);
        } else {
            let mut shards = vec![None; shard.count];
            shards[shard.index - 1] = Some(run);
            sets.push(ShardSet { shards });
        }
    }
    sets
}

/// Joins shards, which are given in order, into one run that is judged as a whole. Absent if they
/// do not come from one plan.
pub fn join(shards: Vec<Run>) -> Option<Run> {
    if !come_from_one_plan(&shards) {
        return None;
    }
    let experiment = shards.first()?.experiment.clone();
    let info = joined_info(&shards)?;
    let entries = interleave_entries(shards)?;
    let mut run = Run { info, experiment, entries, judgements: Vec::new() };
    run.judgements = verdicts::judge(&run);
    Some(run)
}

fn total_cases(shards: &[Run]) -> usize {
    shards.iter().map(|shard| shard.entries.len()).sum()
}

/// Whether the shards have one experiment, and each has its round-robin share of the cases.
fn come_from_one_plan(shards: &[Run]) -> bool {
    let total = total_cases(shards);
    for (index, shard) in shards.iter().enumerate() {
        let expected_cases = total.saturating_sub(index).div_ceil(shards.len());
        if shard.experiment != shards[0].experiment || shard.entries.len() != expected_cases {
            return false;
        }
    }
    true
}

fn joined_info(shards: &[Run]) -> Option<RunInfo> {
    let mut joined = shards.first()?.info.clone();
    joined.uuid = joined_uuid(shards).to_string();
    joined.shard = None;
    joined.joins.clear();
    joined.warnings.clear();
    for Run { info, .. } in shards {
        if info.label != joined.label {
            joined.label = None;
        }
        joined.started_at = joined.started_at.min(info.started_at.clone());
        joined.finished_at = joined.finished_at.max(info.finished_at.clone());
        joined.strict |= info.strict;
        joined.joins.push(info.uuid.clone());
        joined.warnings.extend_from_slice(&info.warnings);
    }
    joined.warnings.sort();
    joined.warnings.dedup();
    Some(joined)
}

/// The same shards give the same UUID, wherever they are joined.
fn joined_uuid(shards: &[Run]) -> Uuid {
    // Starting at 1 keeps a lone shard from giving its own UUID.
    let mut sum: u128 = 1;
    for shard in shards {
        if let Ok(uuid) = shard.info.uuid.parse::<Uuid>() {
            sum = sum.wrapping_add(uuid.as_u128());
        }
    }
    uuid::Builder::from_random_bytes(sum.to_be_bytes()).into_uuid()
}

/// Takes a case from each shard in turn, which restores the order of the plan.
fn interleave_entries(shards: Vec<Run>) -> Option<Vec<Entry>> {
    let total = total_cases(&shards);
    let shard_count = shards.len();
    let mut remaining: Vec<_> = shards.into_iter().map(|shard| shard.entries.into_iter()).collect();
    let mut entries: Vec<Entry> = Vec::with_capacity(total);
    for position in 0..total {
        let mut entry = remaining[position % shard_count].next()?;
        // The cases of one definition must share it, since they are grouped by its address.
        if let Some(previous) = entries.last()
            && previous.case.definition == entry.case.definition
        {
            entry.case.definition = Arc::clone(&previous.case.definition);
        }
        entries.push(entry);
    }
    Some(entries)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::fixtures::{DQN, peak, run};

    fn run_of_five_cases() -> Run {
        run(&format!("{DQN}batch_sizes = [1, 2, 3, 4, 5]"), &[], |_| peak(1.0))
    }

    /// Shard `index` of two.
    fn shard_of(whole: &Run, index: usize) -> Run {
        let mut part = whole.clone();
        part.info.uuid = Uuid::new_v4().to_string();
        part.info.shard = Some(Shard { index, count: 2 });
        part.entries = whole.entries.iter().skip(index - 1).step_by(2).cloned().collect();
        part
    }

    #[test]
    fn joining_restores_the_order_of_the_cases_and_spans_the_shards() {
        let whole = run_of_five_cases();
        let mut first = shard_of(&whole, 1);
        first.info.started_at = "2026-01-02".into();
        first.info.label = Some("only on one shard".into());
        let mut second = shard_of(&whole, 2);
        second.info.started_at = "2026-01-01".into();
        second.info.finished_at = Some("2026-01-03".into());
        let uuids = [first.info.uuid.clone(), second.info.uuid.clone()];

        let joined = join(vec![first, second]).unwrap();
        assert_eq!(joined.entries, whole.entries);
        assert_eq!(joined.info.started_at, "2026-01-01");
        assert_eq!(joined.info.finished_at.as_deref(), Some("2026-01-03"));
        assert_eq!(joined.info.label, None);
        assert_eq!(joined.info.joins, uuids);
    }

    #[test]
    fn shards_with_the_wrong_numbers_of_cases_are_not_joined() {
        let whole = run_of_five_cases();
        assert_eq!(join(vec![shard_of(&whole, 2), shard_of(&whole, 1)]), None);
    }
}
