//! Why the executor stopped without a record. A case that fails still has one.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum Halt {
    #[error("interrupted")]
    Interrupted,
    #[error("cannot start a worker: {0}")]
    Spawn(#[from] io::Error),
}
