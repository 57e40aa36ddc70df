//! Tells a run that is still going from one that was killed.
//!
//! A run's process locks one byte of the database's file, far past any data. The kernel releases
//! that lock however the process ends.

use std::fs::File;
use std::time::Duration;

use super::connection::Store;
use crate::sys::locks;

/// A run's byte is at this offset plus its id. SQLite's own locks are at 1 GiB.
const FIRST_BYTE: u64 = 1 << 48;
/// A merge locks this byte.
const MERGE_BYTE: u64 = FIRST_BYTE - 1;
const MERGE_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// This process's locks on runs. They last until this is dropped.
///
/// Closing any descriptor of a file releases SQLite's locks on it, so this must outlive the store's
/// transactions.
pub struct Claims {
    /// Absent if the database cannot be opened for writing.
    file: Option<File>,
}

impl Store {
    pub fn claims(&self) -> Claims {
        Claims { file: File::options().read(true).write(true).open(&self.path).ok() }
    }
}

impl Claims {
    /// Locks a run, and gives false if another process has it. Where the file system has no locks,
    /// every run counts as free.
    pub fn take(&self, run_id: u64) -> bool {
        let Some(file) = &self.file else { return true };
        locks::lock_byte(file, FIRST_BYTE + run_id).unwrap_or(true)
    }

    /// Waits until no other process is merging into the database, and keeps the others out.
    pub fn take_turn_to_merge(&self) {
        let Some(file) = &self.file else { return };
        while !locks::lock_byte(file, MERGE_BYTE).unwrap_or(true) {
            std::thread::sleep(MERGE_POLL_INTERVAL);
        }
    }

    /// Whether another process has locked any run.
    pub fn are_held_by_others(&self) -> bool {
        let Some(file) = &self.file else { return false };
        locks::is_locked_from(file, FIRST_BYTE).unwrap_or(false)
    }
}
