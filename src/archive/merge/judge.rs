//! Decides how a merge ends: with the worst result of all that it judges.

use std::collections::HashSet;
use std::sync::Arc;

use super::shards::list;
use crate::analysis::shards::{self, KnownShard, Mismatch, ShardSet};
use crate::analysis::tally::{Conclusion, Tally};
use crate::analysis::verdicts;
use crate::domain::run::{Run, Shard, Status};
use crate::error::Result;
use crate::store::{Detail, Store};

pub struct Judged {
    pub conclusion: Conclusion,
    /// The runs that did not pass, other than those that this merge joined.
    pub other_failures: Vec<Run>,
    pub warnings: Vec<ShardWarning>,
    /// The shards that were refused.
    pub mismatches: Vec<Mismatch>,
}

#[derive(PartialEq)]
pub enum ShardWarning {
    /// The shards that are present were judged one by one.
    Missing { experiment: String, missing: Vec<Shard> },
    /// The newest try of a shard did not finish, and an earlier one did.
    UnfinishedTry { experiment: String, shard: Shard },
}

/// Judges the runs that this merge joined, and what became of the newest try of each of the inputs'
/// shards: the run that it went into, in this merge or an earlier one, or else the shard itself
/// and those of its partners that are present.
pub fn judge(inputs: &[Store], output: &Store, joined: &[Arc<Run>]) -> Result<Judged> {
    let mut judged = Judged {
        conclusion: Conclusion::Passed,
        other_failures: Vec::new(),
        warnings: Vec::new(),
        mismatches: Vec::new(),
    };
    let mut judged_ids = HashSet::new();
    for run in joined {
        judged.conclusion = judged.conclusion.max(Tally::of(run).conclusion(run));
        judged_ids.insert(run.info.id);
    }

    let output_runs = output.runs()?;
    let known = list(inputs, output)?;
    let sets = shards::sets(&known);
    for shard in shards::newest_tries(&known) {
        let info = &shard.listing.info;
        let ids = match output_runs.iter().rfind(|run| run.info.joins.contains(&info.uuid)) {
            Some(joined_run) => vec![joined_run.info.id],
            None => {
                judged.explain_unjoined(shard, &sets, &known);
                ids_with_partners(shard, &sets)
            }
        };
        for id in ids {
            if judged_ids.insert(id) {
                judged.add_run(output.load(id, Detail::Figures)?);
            }
        }
    }
    Ok(judged)
}

/// The id of a shard that is not joined, and those of its partners that earlier merges brought.
fn ids_with_partners(shard: &KnownShard, sets: &[ShardSet]) -> Vec<u64> {
    let mut ids = vec![shard.listing.info.id];
    if let Some(set) = sets.iter().find(|set| set.contains(shard)) {
        let partners = set.members().filter(|member| member.input.is_none());
        ids.extend(partners.map(|partner| partner.listing.info.id));
    }
    ids
}

impl Judged {
    /// An unfinished shard is judged by the cases that it has.
    fn add_run(&mut self, mut run: Run) {
        let status = run.info.status;
        if status != Status::Finished {
            run.judgements = verdicts::judge(&run);
        }
        run.info.status = Status::Finished;
        let conclusion = Tally::of(&run).conclusion(&run);
        run.info.status = status;

        self.conclusion = self.conclusion.max(conclusion);
        if conclusion != Conclusion::Passed {
            self.other_failures.push(run);
        }
    }

    /// Records why a shard is in no joined run.
    fn explain_unjoined(&mut self, shard: &KnownShard, sets: &[ShardSet], known: &[KnownShard]) {
        let empty_set = ShardSet::empty(shard.shard.count);
        let own_set = sets.iter().find(|set| set.contains(shard));
        let set = own_set.or(sets.iter().find(|set| set.goes_with(shard))).unwrap_or(&empty_set);
        if let Some(mismatch) = set.find_mismatch(known) {
            if !self.mismatches.contains(&mismatch) {
                self.mismatches.push(mismatch);
            }
            return;
        }

        let experiment = shard.listing.experiment.clone();
        let missing = set.missing();
        if !missing.is_empty() {
            if shard.listing.info.strict {
                self.conclusion = self.conclusion.max(Conclusion::Failed);
            }
            self.warn(ShardWarning::Missing { experiment, missing });
        } else if !shard.is_finished() {
            self.warn(ShardWarning::UnfinishedTry { experiment, shard: shard.shard });
        }
    }

    fn warn(&mut self, warning: ShardWarning) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}
