//! Finds the shards that belong to one run, and joins them.

mod join;
mod known;
mod sets;

pub use self::join::join;
pub use self::known::{Difference, KnownShard, newest_tries};
pub use self::sets::{Mismatch, ShardSet, sets};
