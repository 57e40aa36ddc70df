//! A JSON list that is never in memory as a whole.

use serde::{Serialize, Serializer};

/// Serializes an iterator, making each item as it is written. A run can have 100,000 cases.
pub struct LazyList<Items>(pub Items);

impl<Items> Serialize for LazyList<Items>
where
    Items: Iterator<Item: Serialize> + Clone,
{
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(items) = self;
        serializer.collect_seq(items.clone())
    }
}
