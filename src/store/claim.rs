//! Tells a run that is still going from one that was killed: its process holds a lock, on a byte of
//! the database's file far past any data. The kernel lets go of it however the process ends.

use std::fs::File;

use super::Store;
use crate::sys::locks;

/// SQLite's own locks are at 1 GiB.
const FIRST_BYTE: u64 = 1 << 48;

/// Closing any descriptor of a file drops SQLite's locks on it, so this must outlive the transactions.
pub struct Claims(Option<File>);

impl Store {
    pub fn claims(&self) -> Claims {
        Claims(File::options().read(true).write(true).open(&self.path).ok())
    }
}

impl Claims {
    /// False if another process has the run. Where the file system has no locks, nobody does.
    pub fn take(&self, run: u64) -> bool {
        self.0.as_ref().is_none_or(|file| locks::lock_byte(file, FIRST_BYTE + run).unwrap_or(true))
    }

    /// Whether another process has any run.
    pub fn are_held_by_others(&self) -> bool {
        self.0.as_ref().is_some_and(|file| locks::is_locked_from(file, FIRST_BYTE).unwrap_or(false))
    }
}
