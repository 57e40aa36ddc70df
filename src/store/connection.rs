//! An open database. The other files of this folder give it its methods.

use std::path::PathBuf;

use rusqlite::{Connection, Transaction, TransactionBehavior};
use tempfile::TempDir;

use super::error::{Cause, StoreError};

/// A connection to a results database.
pub struct Store {
    pub(super) connection: Connection,
    /// The file that the user named, even where a copy of it is read.
    pub(super) path: PathBuf,
    /// Holds a temporary copy, if the file needs a migration or a recovery before it can be read.
    /// A command that only reads must not change the user's file.
    pub(super) _copy: Option<TempDir>,
}

impl Store {
    /// Runs `work` in one transaction, which sees a consistent snapshot even of a run in progress.
    pub(super) fn read<T>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Cause>,
    ) -> Result<T, StoreError> {
        self.in_transaction(TransactionBehavior::Deferred, work)
    }

    /// Runs `work` under the write lock. It stores either all of its changes or none.
    pub(super) fn write(
        &self,
        work: impl FnOnce(&Connection) -> Result<(), Cause>,
    ) -> Result<(), StoreError> {
        self.in_transaction(TransactionBehavior::Immediate, work)
    }

    fn in_transaction<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Connection) -> Result<T, Cause>,
    ) -> Result<T, StoreError> {
        transact(&self.connection, behavior, work)
            .map_err(|cause| StoreError::new(&self.path, cause))
    }
}

/// Commits what `work` does, or rolls it back if that fails.
pub fn transact<T>(
    connection: &Connection,
    behavior: TransactionBehavior,
    work: impl FnOnce(&Connection) -> Result<T, Cause>,
) -> Result<T, Cause> {
    let transaction = Transaction::new_unchecked(connection, behavior)?;
    let result = work(&transaction)?;
    transaction.commit()?;
    Ok(result)
}
