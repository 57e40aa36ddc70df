//! What a merge knows about each shard, and how two shards relate.

use crate::domain::experiment::Experiment;
use crate::domain::run::{Listing, Shard, Status};

/// A shard in one of the databases of a merge.
pub struct KnownShard {
    /// Its id is the output's. Once the shard is joined, only an input has it, and so the id.
    pub listing: Listing,
    pub shard: Shard,
    pub experiment: Experiment,
    /// The position of the input that has it. Absent if only the output has it.
    pub input: Option<usize>,
    /// Whether it has gone into a joined run.
    pub is_joined: bool,
}

/// What keeps two shards with the same flags from being parts of one run.
#[derive(Clone, PartialEq)]
pub enum Difference {
    Commit,
    Spec,
    /// Their specs differ only in a value that is masked.
    Secret,
    RunnerVersion,
    /// Their spec is the same, but not what it came to, as with another `--gpu`.
    Target,
    /// With the name of what differs.
    Code(String),
}

impl KnownShard {
    pub fn is_finished(&self) -> bool {
        self.listing.info.status == Status::Finished
    }

    /// Whether the two could be parts of one run, if their numbers differ.
    pub fn goes_with(&self, other: &Self) -> bool {
        self.listing.has_flags_of(&other.listing) && self.difference_from(other).is_none()
    }

    pub(super) fn difference_from(&self, other: &Self) -> Option<Difference> {
        let ours = &self.listing.info;
        let theirs = &other.listing.info;
        // Without that record, any uncommitted change has to be taken for one to the code.
        let is_code_recorded =
            !ours.shard_code.parts.is_empty() && !theirs.shard_code.parts.is_empty();
        if ours.git_commit != theirs.git_commit {
            Some(Difference::Commit)
        } else if ours.spec_text != theirs.spec_text {
            Some(Difference::Spec)
        } else if self.experiment.secrets_digest != other.experiment.secrets_digest {
            Some(Difference::Secret)
        } else if ours.runner_version != theirs.runner_version {
            Some(Difference::RunnerVersion)
        } else if self.experiment != other.experiment {
            Some(Difference::Target)
        } else if let Some(name) = ours.shard_code.first_change(&theirs.shard_code) {
            Some(Difference::Code(name.into()))
        } else if ours.git_dirty != theirs.git_dirty && !is_code_recorded {
            Some(Difference::Code("the uncommitted changes".into()))
        } else {
            None
        }
    }

    /// Whether the two come from one command, though the spec or the code may have changed since.
    fn has_command_of(&self, other: &Self) -> bool {
        let ours = &self.listing.info;
        let theirs = &other.listing.info;
        self.listing.experiment == other.listing.experiment
            && ours.device == theirs.device
            && ours.filters == theirs.filters
            && ours.overrides == theirs.overrides
            && self.experiment.target == other.experiment.target
            && (ours.spec_path == theirs.spec_path || ours.spec_text == theirs.spec_text)
    }

    /// Whether this shard, which is the newer, takes the place of `older`. One of another spec or
    /// other code does so only within its own database: two projects may name their specs alike.
    fn replaces(&self, older: &Self) -> bool {
        self.is_finished()
            && (self.is_joined || self.shard == older.shard)
            && self.has_command_of(older)
            && (self.input == older.input || self.difference_from(older).is_none())
    }
}

/// The inputs' shards that no newer one replaces. `shards` has the newest first.
///
/// A database that is used again and again keeps its old failures, which must not fail every merge.
pub fn newest_tries(shards: &[KnownShard]) -> Vec<&KnownShard> {
    let inputs: Vec<_> = shards.iter().filter(|shard| shard.input.is_some()).collect();
    let mut newest = Vec::new();
    for (position, &shard) in inputs.iter().enumerate() {
        if !inputs[..position].iter().any(|newer| newer.replaces(shard)) {
            newest.push(shard);
        }
    }
    newest
}
