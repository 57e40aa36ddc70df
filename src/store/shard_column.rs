//! The `shard` column of a run.

use serde::{Deserialize, Serialize};

use crate::domain::run::{RunInfo, Shard};
use crate::domain::shard_code::ShardCode;

/// The first release wrote only `index` and `count`, and ignores the rest.
#[derive(Serialize, Deserialize)]
pub struct ShardColumn {
    #[serde(flatten)]
    pub shard: Shard,
    #[serde(default)]
    pub code: ShardCode,
}

impl ShardColumn {
    /// Absent for a run that is no shard.
    pub fn of(info: &RunInfo) -> Option<Self> {
        Some(Self { shard: info.shard?, code: info.shard_code.clone() })
    }
}
