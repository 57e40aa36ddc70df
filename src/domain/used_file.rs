//! The files and folders that a case runs or reads, as far as its params show them.

use std::path::PathBuf;

/// It need not exist.
pub struct UsedFile {
    pub path: PathBuf,
    pub role: FileRole,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FileRole {
    /// A crate, a script, or a program that is given as an argument.
    Code,
    /// The program that the case starts, or a folder in which a tool looks for code. It is the
    /// project's code, unless the case has a script for it to run.
    Entry,
    /// Anything else, such as settings or a checkpoint.
    Data,
}
