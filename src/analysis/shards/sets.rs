//! Groups shards into the sets that each make one run.

use std::ptr;

use super::known::{Difference, KnownShard};
use crate::domain::run::Shard;

/// Finished shards that belong together.
pub struct ShardSet<'a> {
    /// A slot for each shard, in their order. That of a missing shard is empty.
    slots: Vec<Option<&'a KnownShard>>,
}

/// Two shards that would be parts of one run, but for one difference.
#[derive(PartialEq)]
pub struct Mismatch {
    pub experiment: String,
    /// The one of the two with the lower number.
    pub first: Shard,
    pub second: Shard,
    pub difference: Difference,
}

impl<'a> ShardSet<'a> {
    pub fn empty(count: usize) -> Self {
        Self { slots: vec![None; count] }
    }

    pub fn members(&self) -> impl Iterator<Item = &'a KnownShard> {
        self.slots.iter().flatten().copied()
    }

    pub fn contains(&self, shard: &KnownShard) -> bool {
        self.members().any(|member| ptr::eq(member, shard))
    }

    pub fn goes_with(&self, shard: &KnownShard) -> bool {
        self.members().all(|member| member.goes_with(shard))
    }

    pub fn missing(&self) -> Vec<Shard> {
        let count = self.slots.len();
        let shards = (1..=count).map(|index| Shard { index, count });
        shards.filter(|&shard| self.lacks(shard)).collect()
    }

    fn lacks(&self, shard: Shard) -> bool {
        shard.count == self.slots.len() && self.slots[shard.index - 1].is_none()
    }

    fn is_complete(&self) -> bool {
        !self.slots.iter().any(Option::is_none)
    }

    fn is_partly_joined(&self) -> bool {
        self.members().any(|shard| shard.is_joined) && self.members().any(|shard| !shard.is_joined)
    }

    /// Whether it is complete, and would give a run that no merge has made yet. Shards that were
    /// joined before are used again only with the newest try of another. `all` has the newest first.
    pub fn is_ready_to_join(&self, all: &[KnownShard]) -> bool {
        self.is_complete()
            && (self.members().all(|member| !member.is_joined)
                || self.members().any(|member| !member.is_joined && is_newest_try(member, all)))
    }

    /// A shard that would fill one of the gaps, if it were not of other code or for another target.
    pub fn find_mismatch(&self, all: &[KnownShard]) -> Option<Mismatch> {
        for other in all.iter().filter(|other| other.is_finished() && self.lacks(other.shard)) {
            for member in self.members() {
                if member.listing.has_flags_of(&other.listing)
                    && let Some(difference) = member.difference_from(other)
                    && is_meant_to_join(other, &difference)
                {
                    let mut pair = [member.shard, other.shard];
                    pair.sort_by_key(|shard| shard.index);
                    let [first, second] = pair;
                    let experiment = member.listing.experiment.clone();
                    return Some(Mismatch { experiment, first, second, difference });
                }
            }
        }
        None
    }
}

/// What remains of an earlier commit or spec is only history, unless it is offered for joining now.
fn is_meant_to_join(shard: &KnownShard, difference: &Difference) -> bool {
    matches!(difference, Difference::Code(_)) || (shard.input.is_some() && !shard.is_joined)
}

fn is_newest_try(shard: &KnownShard, all: &[KnownShard]) -> bool {
    let mut newer = all.iter().take_while(|other| !ptr::eq(*other, shard));
    !newer.any(|other| other.shard == shard.shard && other.is_finished() && other.goes_with(shard))
}

/// Groups the finished ones among `shards`, which has the newest first, and so has the result. A
/// shard that was run twice leaves an older set, which may have gaps.
pub fn sets(shards: &[KnownShard]) -> Vec<ShardSet<'_>> {
    let mut groups: Vec<Vec<&KnownShard>> = Vec::new();
    for shard in shards.iter().filter(|shard| shard.is_finished()) {
        match groups.iter_mut().find(|group| have_one_plan(group[0], shard)) {
            Some(group) => group.push(shard),
            None => groups.push(vec![shard]),
        }
    }

    let mut sets = Vec::new();
    for group in groups {
        // Sets that ran side by side, each on its own card or with its own label, must not mix.
        let unmixed = fill_sets(&group, |one, other| {
            one.listing.info.hardware == other.listing.info.hardware
                && one.listing.info.label == other.listing.info.label
        });
        if unmixed.iter().all(|set| set.is_complete() && !set.is_partly_joined()) {
            sets.extend(unmixed);
        } else {
            sets.extend(fill_sets(&group, |_, _| true));
        }
    }
    sets.sort_by_cached_key(|set| {
        std::cmp::Reverse(set.members().map(|shard| shard.listing.info.start_time()).max())
    });
    sets
}

/// Whether nothing but their code can keep two shards apart.
fn have_one_plan(one: &KnownShard, other: &KnownShard) -> bool {
    one.listing.has_flags_of(&other.listing)
        && matches!(one.difference_from(other), None | Some(Difference::Code(_)))
}

/// Puts each shard into the first set that has room for it.
fn fill_sets<'a>(
    shards: &[&'a KnownShard],
    may_mix: fn(&KnownShard, &KnownShard) -> bool,
) -> Vec<ShardSet<'a>> {
    let mut sets: Vec<ShardSet> = Vec::new();
    for &known in shards {
        let with_room = sets.iter().position(|set| {
            set.lacks(known.shard)
                && set.members().all(|member| may_mix(member, known))
                && set.goes_with(known)
        });
        let position = with_room.unwrap_or(sets.len());
        if position == sets.len() {
            sets.push(ShardSet::empty(known.shard.count));
        }
        sets[position].slots[known.shard.index - 1] = Some(known);
    }
    sets
}
