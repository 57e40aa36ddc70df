//! Joins the shards of a run.

use std::sync::Arc;

use super::verdicts;
use crate::domain::run::{Entry, Listing, Run, RunInfo, Status};

/// Shards that belong together: at each index the newest finished one, if there is any.
pub struct ShardSet<'a> {
    pub shards: Vec<Option<&'a Listing>>,
}

/// Whether two runs are of one spec, commit, flags and kind of device.
pub fn are_alike(a: &Listing, b: &Listing) -> bool {
    fn what(run: &Listing) -> impl PartialEq {
        let RunInfo {
            spec_text,
            git_commit,
            git_dirty,
            filters,
            overrides,
            device,
            runner_version,
            shard,
            joins,
            ..
        } = &run.info;
        (
            &run.experiment,
            spec_text,
            git_commit,
            git_dirty,
            filters,
            overrides,
            device,
            runner_version,
            shard.map_or(joins.len(), |shard| shard.count),
        )
    }
    what(a) == what(b)
}

/// The newest sets come first. A shard that was run twice leaves an older set, which may have gaps.
pub fn sets(runs: &[Listing]) -> Vec<ShardSet<'_>> {
    let mut newest_first: Vec<&Listing> = runs.iter().collect();
    newest_first
        .sort_by(|a, b| (&b.info.started_at, b.info.id).cmp(&(&a.info.started_at, a.info.id)));
    let mut sets: Vec<ShardSet> = Vec::new();
    for (run, shard) in newest_first.into_iter().filter_map(|run| Some((run, run.info.shard?))) {
        if run.info.status != Status::Finished || !(1..=shard.count).contains(&shard.index) {
            continue;
        }
        let has_room = |set: &ShardSet| {
            set.shards.iter().flatten().all(|other| are_alike(run, other))
                && set.shards[shard.index - 1].is_none()
        };
        let place = sets.iter().position(has_room).unwrap_or_else(|| {
            sets.push(ShardSet { shards: vec![None; shard.count] });
            sets.len() - 1
        });
        sets[place].shards[shard.index - 1] = Some(run);
    }
    sets
}

/// One run of all the cases in their first order, judged as a whole. Absent if the shards, which are
/// in order, were not dealt from one plan.
pub fn join(shards: Vec<Run>) -> Option<Run> {
    let first = shards.first()?;
    let cases: usize = shards.iter().map(|shard| shard.entries.len()).sum();
    let dealt = |index: usize| (cases + shards.len() - 1 - index) / shards.len();
    if shards.iter().enumerate().any(|(index, shard)| {
        shard.experiment != first.experiment || shard.entries.len() != dealt(index)
    }) {
        return None;
    }
    let infos = || shards.iter().map(|shard| &shard.info);
    let mut warnings: Vec<String> = infos().flat_map(|info| info.warnings.clone()).collect();
    warnings.sort();
    warnings.dedup();
    // The same shards give the same UUID, wherever they are joined.
    let uuid = infos()
        .filter_map(|info| info.uuid.parse::<uuid::Uuid>().ok())
        .fold(1, |all: u128, uuid| all.wrapping_add(uuid.as_u128()));
    let info = RunInfo {
        uuid: uuid::Builder::from_random_bytes(uuid.to_be_bytes()).into_uuid().to_string(),
        label: first
            .info
            .label
            .clone()
            .filter(|label| infos().all(|info| info.label.as_ref() == Some(label))),
        started_at: infos().map(|info| info.started_at.clone()).min()?,
        finished_at: infos().filter_map(|info| info.finished_at.clone()).max(),
        strict: infos().any(|info| info.strict),
        joins: infos().map(|info| info.uuid.clone()).collect(),
        warnings,
        shard: None,
        ..first.info.clone()
    };
    let mut run = Run {
        info,
        experiment: first.experiment.clone(),
        entries: Vec::with_capacity(cases),
        judgements: Vec::new(),
    };
    let mut hands: Vec<_> = shards.into_iter().map(|shard| shard.entries.into_iter()).collect();
    for position in 0..cases {
        let count = hands.len();
        let mut entry: Entry = hands[position % count].next()?;
        // The cases of one definition share it.
        if let Some(last) =
            run.entries.last().filter(|last| last.case.definition == entry.case.definition)
        {
            entry.case.definition = Arc::clone(&last.case.definition);
        }
        run.entries.push(entry);
    }
    run.judgements = verdicts::judge(&run);
    Some(run)
}
