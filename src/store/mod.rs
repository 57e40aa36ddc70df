//! The results database: one SQLite file, with a transaction per case.

mod claim;
mod columns;
mod details;
mod error;
mod open;
mod points;
mod read;
mod write;

use std::path::PathBuf;

use rusqlite::Connection;
use tempfile::TempDir;

pub use self::claim::Claims;
use self::error::Cause;
pub use self::error::StoreError;
pub use self::read::Detail;

pub struct Store {
    connection: Connection,
    path: PathBuf,
    /// Holds the copy that is read in place of a file that would have to be changed first.
    _copy: Option<TempDir>,
}

impl Store {
    /// Gives an error the database's name.
    fn attempt<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Cause>,
    ) -> Result<T, StoreError> {
        work(&self.connection).map_err(|cause| StoreError::new(&self.path, cause))
    }
}
