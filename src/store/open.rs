//! Opening a database: recognizing it, migrating it, and leaving it untouched when only reading.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior, ffi};

use super::{Cause, Store, StoreError};

/// Marks the file as ours: "runr".
const APPLICATION_ID: i32 = 0x7275_6e72;
/// `user_version` counts how many of these have been applied. A released one never changes.
const MIGRATIONS: [&str; 2] = [include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];
const LOCK_WAIT: Duration = Duration::from_secs(60);

impl Store {
    /// Opens a database for writing, and creates it and its folder if need be.
    pub fn create(path: &Path) -> Result<Self, StoreError> {
        let open = || {
            if let Some(folder) = path.parent() {
                fs::create_dir_all(folder)?;
            }
            let connection =
                connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
            version(&connection)?;
            check_soundness(&connection)?;
            migrate(&connection)?;
            Ok(Self { connection, path: path.into(), _copy: None })
        };
        open().map_err(|cause| StoreError::new(path, cause))
    }

    /// Opens a database for reading. Neither it nor its folder is written to.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let open = || {
            if !path.try_exists()? {
                return Err(Cause::Missing);
            }
            let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            match version(&connection) {
                Ok(version) if version == MIGRATIONS.len() => {
                    Ok(Self { connection, path: path.into(), _copy: None })
                }
                Ok(_) => Self::open_copy(path),
                Err(cause) if needs_rollback(&cause) => Self::open_copy(path),
                Err(cause) => Err(cause),
            }
        };
        open().map_err(|cause| StoreError::new(path, cause))
    }

    fn open_copy(path: &Path) -> Result<Self, Cause> {
        let folder = tempfile::tempdir()?;
        let copy = folder.path().join("copy.db");
        // Not `fs::copy`, which would carry over a read-only mode.
        let duplicate = |from: &Path, to: &Path| {
            std::io::copy(&mut fs::File::open(from)?, &mut fs::File::create(to)?)
        };
        duplicate(path, &copy)?;
        let hot_journal = journal(&path.canonicalize()?);
        if hot_journal.exists() {
            duplicate(&hot_journal, &journal(&copy))?;
        }
        let connection = connect(&copy, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        migrate(&connection)?;
        Ok(Self { connection, path: path.into(), _copy: Some(folder) })
    }
}

fn journal(database: &Path) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push("-journal");
    name.into()
}

/// A writer was killed in a transaction, which a read-only connection cannot undo.
fn needs_rollback(cause: &Cause) -> bool {
    let Cause::Sqlite(rusqlite::Error::SqliteFailure(error, _)) = cause else { return false };
    error.extended_code.get() == ffi::SQLITE_READONLY_ROLLBACK
}

/// The journal stays SQLite's default rollback one, so that the file alone is the whole database.
fn connect(path: &Path, flags: OpenFlags) -> Result<Connection, Cause> {
    if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(Cause::Folder);
    }
    // An absolute path cannot be mistaken for a URI or for `:memory:`.
    let connection = Connection::open_with_flags(
        std::path::absolute(path)?,
        flags | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    connection.busy_timeout(LOCK_WAIT)?;
    Ok(connection)
}

/// The format version; 0 for a database with nothing in it.
fn version(connection: &Connection) -> Result<usize, Cause> {
    let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    let found: (i32, i64, i64) = connection.query_row(query, [], |row| row.try_into())?;
    match found {
        (0, 0, 0) => Ok(0),
        (APPLICATION_ID, found @ 1.., _) if found as usize > MIGRATIONS.len() => {
            Err(Cause::Newer { found: found as usize, known: MIGRATIONS.len() })
        }
        (APPLICATION_ID, found @ 1.., _) => Ok(found as usize),
        _ => Err(Cause::Foreign),
    }
}

/// Writing to a damaged file would lose more of it, and perhaps the new run too.
fn check_soundness(connection: &Connection) -> Result<(), Cause> {
    match connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? {
        verdict if verdict == "ok" => Ok(()),
        problem => Err(Cause::Damaged(problem.lines().next_back().unwrap_or_default().into())),
    }
}

pub(super) fn begin_writing(connection: &Connection) -> rusqlite::Result<Transaction<'_>> {
    Transaction::new_unchecked(connection, TransactionBehavior::Immediate)
}

fn migrate(connection: &Connection) -> Result<(), Cause> {
    if version(connection)? == MIGRATIONS.len() {
        return Ok(());
    }
    let transaction = begin_writing(connection)?;
    // Another process may have got there first, so look again under the lock.
    for migration in &MIGRATIONS[version(&transaction)?..] {
        transaction.execute_batch(migration)?;
    }
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", MIGRATIONS.len())?;
    Ok(transaction.commit()?)
}
