//! Makes one run of a complete set of shards.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use uuid::{Builder, Uuid};

use crate::analysis::verdicts;
use crate::domain::run::{Entry, Run, RunInfo};
use crate::domain::shard_code::ShardCode;

const UNCHECKED_CODE: &str = "Whether the shards ran the same code was not checked, since an \
    earlier release of runner made them.";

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
    joined.shard_code = ShardCode::default();
    joined.joins.clear();
    joined.warnings = doubts_about_code(shards);
    for Run { info, .. } in shards {
        if info.label != joined.label {
            joined.label = None;
        }
        joined.started_at = joined.started_at.min(info.started_at.clone());
        joined.finished_at = joined.finished_at.max(info.finished_at.clone());
        joined.strict |= info.strict;
        joined.git_dirty = joined.git_dirty.max(info.git_dirty);
        joined.joins.push(info.uuid.clone());
        joined.warnings.extend_from_slice(&info.warnings);
    }
    joined.warnings.sort();
    joined.warnings.dedup();
    Some(joined)
}

/// A warning for each reason why the shards may not have run the same code after all.
fn doubts_about_code(shards: &[Run]) -> Vec<String> {
    let mut programs = BTreeSet::new();
    let mut is_unchecked = false;
    for (index, Run { info: one, .. }) in shards.iter().enumerate() {
        for Run { info: other, .. } in &shards[..index] {
            programs.extend(one.shard_code.differing_names(&other.shard_code));
            let is_recorded =
                !one.shard_code.parts.is_empty() && !other.shard_code.parts.is_empty();
            is_unchecked |= !is_recorded && one.code != other.code;
        }
    }
    let mut warnings = Vec::new();
    for program in programs {
        warnings.push(format!("The shards ran with different copies of {program}."));
    }
    if is_unchecked {
        warnings.push(UNCHECKED_CODE.into());
    }
    warnings
}

/// The same shards give the same UUID, wherever they are joined. It holds the time of the newest,
/// so a set that is joined anew, with a shard that was run again, is the newer run.
fn joined_uuid(shards: &[Run]) -> Uuid {
    // Starting at 1 keeps a lone shard from giving its own UUID.
    let mut sum: u128 = 1;
    let mut newest_millisecond = None;
    for shard in shards {
        if let Ok(uuid) = shard.info.uuid.parse::<Uuid>() {
            sum = sum.wrapping_add(uuid.as_u128());
            newest_millisecond = newest_millisecond.max(millisecond_in(uuid));
        }
    }
    let bytes = sum.to_be_bytes();
    let builder = match (newest_millisecond, bytes.last_chunk()) {
        (Some(time), Some(last_bytes)) => Builder::from_unix_timestamp_millis(time, last_bytes),
        _ => Builder::from_random_bytes(bytes),
    };
    builder.into_uuid()
}

fn millisecond_in(uuid: Uuid) -> Option<u64> {
    let (seconds, nanoseconds) = uuid.get_timestamp()?.to_unix();
    u64::try_from(Duration::new(seconds, nanoseconds).as_millis()).ok()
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
    use crate::domain::run::Shard;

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
