//! The files that a case's params name, such as a program's arguments, and what became of them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A path that a case may read or write. It need not exist.
pub struct NamedFile {
    pub path: PathBuf,
    /// A program or a script. If it changes while a case runs, the user has edited it.
    pub is_code: bool,
}

/// Digests of a named file around one case. A digest is absent where there was no such file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileState {
    /// Its place among the case's named files. Unlike a path, that holds in any checkout.
    pub index: usize,
    pub before: Option<u64>,
    pub after: Option<u64>,
    /// Whether it was written while the case ran, even with the content that it had.
    pub was_written: bool,
}
