//! The code that a shard ran, in a form that can be compared between folders and machines.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Shards have different cases, and so need different files. Only the parts that two shards both
/// have are compared. A shard of the first release has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShardCode {
    /// By a key that is the same in every checkout, such as a path from the spec's folder.
    pub parts: BTreeMap<String, CodePart>,
}

/// A file, a crate's source, or `runner` itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CodePart {
    /// What a message calls it.
    pub name: String,
    pub digest: String,
    /// For a file that depends on the machine, such as a compiled program, a digest of its host and
    /// path. Two builds of one source can differ, so it shows other code only in the same place.
    pub place: Option<String>,
}

impl ShardCode {
    /// The name of a part that shows that the two shards ran different code.
    pub fn first_change(&self, other: &Self) -> Option<&str> {
        let mut differences = self.differences(other);
        let (part, _) = differences.find(|(ours, theirs)| ours.place == theirs.place)?;
        Some(&part.name)
    }

    /// The names of the parts that differ, whether or not that shows a change.
    pub fn differing_names<'a>(&'a self, other: &Self) -> impl Iterator<Item = &'a str> {
        self.differences(other).map(|(part, _)| part.name.as_str())
    }

    fn differences<'a, 'b>(
        &'a self,
        other: &'b Self,
    ) -> impl Iterator<Item = (&'a CodePart, &'b CodePart)> {
        let shared =
            self.parts.iter().filter_map(|(key, ours)| Some((ours, other.parts.get(key)?)));
        shared.filter(|(ours, theirs)| ours.digest != theirs.digest)
    }
}
