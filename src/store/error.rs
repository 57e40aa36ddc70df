//! What can go wrong with a database, in words that say what to do.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

/// A failure to use a database, with the database's path.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the database {}: {cause}", path.display())]
pub struct StoreError {
    path: PathBuf,
    cause: Cause,
}

/// Why a database cannot be used. Each message follows its path.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("there is no such file")]
    Missing,
    #[error("it is a folder; name a file in it")]
    Folder,
    #[error("it is not a runner database, and was left as it is")]
    Foreign,
    #[error(
        "a newer runner wrote it (format {found}; this one reads up to {known}), so upgrade runner"
    )]
    Newer { found: usize, known: usize },
    #[error(
        "it is damaged ({0}), and was left as it is; \
         use another --db, or try `sqlite3 FILE .recover`"
    )]
    Damaged(String),
    #[error(
        "it is damaged ({0}). So is a copy that was taken while a run wrote to the database: \
         merge the original, or copy it again"
    )]
    DamagedInput(String),
    #[error("it cannot be copied to the temporary folder ({0}); TMPDIR names another")]
    NoCopy(io::Error),
    #[error("{0}; check its folder, or use another --db")]
    Io(#[from] io::Error),
    #[error("{}", explain(.0))]
    Sqlite(#[from] rusqlite::Error),
}

impl Cause {
    /// Gives damage the advice that suits an input of a merge.
    pub(super) fn for_an_input(self) -> Self {
        match self {
            Self::Damaged(problem) => Self::DamagedInput(problem),
            Self::Sqlite(error) if shows_damage(&error) => Self::DamagedInput(error.to_string()),
            cause => cause,
        }
    }
}

/// An error without a code is a stored value that makes no sense.
fn shows_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt) | None)
}

impl StoreError {
    pub(super) fn new(path: &Path, cause: Cause) -> Self {
        Self { path: path.into(), cause }
    }
}

/// What an error of SQLite means for the user, and what to do about it.
fn explain(error: &rusqlite::Error) -> String {
    const NOTHING_LOST: &str = "the cases stored so far are safe, and --resume runs the rest";
    const LOCKED: &str = "another program keeps it locked; close that, or use another --db";
    const NO_ACCESS: &str = "it is read-only, or cannot be opened; \
                             check its permissions and its folder's, or use another --db";
    if shows_damage(error) {
        return Cause::Damaged(error.to_string()).to_string();
    }
    match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => Cause::Foreign.to_string(),
        Some(ErrorCode::DatabaseBusy) => LOCKED.into(),
        Some(ErrorCode::DiskFull) => format!("the disk is full; {NOTHING_LOST}"),
        Some(ErrorCode::SystemIoFailure) => {
            format!("the disk failed, or a quota or size limit was reached; {NOTHING_LOST}")
        }
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) => NO_ACCESS.into(),
        _ => error.to_string(),
    }
}
