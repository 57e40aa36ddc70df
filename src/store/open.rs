//! Opening a database: recognizing it, migrating it, and leaving it untouched when only reading.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, TransactionBehavior, ffi};

use super::check;
use super::connection::{Store, transact};
use super::error::{Cause, StoreError};

/// Marks the file as ours: "runr".
const APPLICATION_ID: i32 = 0x7275_6e72;
/// A released migration never changes.
const MIGRATIONS: [&str; 2] = [include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];
/// A database's format is the number of migrations that it has had, kept in `user_version`.
const CURRENT_FORMAT: usize = MIGRATIONS.len();
/// How long to wait for another process to release its lock.
const LOCK_WAIT: Duration = Duration::from_secs(60);

const SELECT_IDENTITY: &str = "
    SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
    FROM pragma_application_id, pragma_user_version";

impl Store {
    /// Opens a database for writing, and creates it and its folder if need be.
    pub fn create(path: &Path) -> Result<Self, StoreError> {
        open_for_writing(path).map_err(|cause| StoreError::new(path, cause))
    }

    /// Opens a database for reading. Neither it nor its folder is written to.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        open_for_reading(path).map_err(|cause| StoreError::new(path, cause))
    }

    /// Opens a database as it is at this moment, and checks all of it for damage.
    pub fn open_input(path: &Path) -> Result<Self, StoreError> {
        open_checked_copy(path).map_err(|cause| StoreError::new(path, cause.for_an_input()))
    }
}

fn open_for_writing(path: &Path) -> Result<Store, Cause> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
    let connection = connect(path, flags)?;
    // A file that is not ours is refused as such, before it could be called damaged.
    read_format(&connection)?;
    check::pages(&connection)?;
    migrate(&connection)?;
    Ok(Store { connection, path: path.into(), _copy: None })
}

fn open_for_reading(path: &Path) -> Result<Store, Cause> {
    let connection = connect_read_only(path)?;
    match read_format(&connection) {
        Ok(CURRENT_FORMAT) => Ok(Store { connection, path: path.into(), _copy: None }),
        Err(cause) if !needs_rollback(&cause) => Err(cause),
        _ => {
            let copy = open_copy(path, &connection)?;
            migrate(&copy.connection)?;
            Ok(copy)
        }
    }
}

fn open_checked_copy(path: &Path) -> Result<Store, Cause> {
    let copy = open_copy(path, &connect_read_only(path)?)?;
    if read_format(&copy.connection)? == 0 {
        return Err(Cause::Damaged("it is empty".into()));
    }
    check::pages_and_indexes(&copy.connection)?;
    migrate(&copy.connection)?;
    check::contents(&copy.connection)?;
    Ok(copy)
}

/// Opens a temporary copy, which can be rolled back and migrated while the original stays as it is.
fn open_copy(path: &Path, original: &Connection) -> Result<Store, Cause> {
    let folder = tempfile::tempdir().map_err(Cause::NoCopy)?;
    let copy = folder.path().join("copy.db");
    let journal = journal_of(&path.canonicalize()?);
    // From its first read on, a transaction keeps writers from changing the file.
    let copied = transact(original, TransactionBehavior::Deferred, |original| {
        read_format(original)?;
        copy_contents(path, &copy).map_err(Cause::NoCopy)
    });
    if copied.as_ref().is_err_and(needs_rollback) {
        copy_contents(path, &copy).map_err(Cause::NoCopy)?;
        copy_contents(&journal, &journal_of(&copy)).map_err(Cause::NoCopy)?;
    } else {
        copied?;
    }
    let connection = connect(&copy, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    Ok(Store { connection, path: path.into(), _copy: Some(folder) })
}

/// Unlike `fs::copy`, this does not carry over a read-only mode.
fn copy_contents(from: &Path, to: &Path) -> io::Result<()> {
    io::copy(&mut File::open(from)?, &mut File::create(to)?)?;
    Ok(())
}

/// Where SQLite keeps what it needs to undo an unfinished transaction.
fn journal_of(database: &Path) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push("-journal");
    name.into()
}

/// Whether a writer was killed in a transaction, which a read-only connection cannot undo.
fn needs_rollback(cause: &Cause) -> bool {
    let Cause::Sqlite(rusqlite::Error::SqliteFailure(error, _)) = cause else { return false };
    error.extended_code.get() == ffi::SQLITE_READONLY_ROLLBACK
}

fn connect_read_only(path: &Path) -> Result<Connection, Cause> {
    if !path.try_exists()? {
        return Err(Cause::Missing);
    }
    connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
}

/// This keeps SQLite's default rollback journal, so that the file alone is the whole database.
fn connect(path: &Path, flags: OpenFlags) -> Result<Connection, Cause> {
    if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(Cause::Folder);
    }
    // An absolute path cannot be mistaken for a URI or for `:memory:`.
    let path = std::path::absolute(path)?;
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(LOCK_WAIT)?;
    Ok(connection)
}

/// The database's format, which is 0 if it is empty. Fails for one that is not ours, or too new.
fn read_format(connection: &Connection) -> Result<usize, Cause> {
    let (application_id, user_version, schema_objects): (i32, i64, i64) =
        connection.query_row(SELECT_IDENTITY, [], |row| row.try_into())?;
    if application_id == 0 && user_version == 0 && schema_objects == 0 {
        return Ok(0);
    }
    if application_id != APPLICATION_ID || user_version < 1 {
        return Err(Cause::Foreign);
    }
    let format = user_version as usize;
    if format > CURRENT_FORMAT {
        return Err(Cause::Newer { found: format, known: CURRENT_FORMAT });
    }
    Ok(format)
}

fn migrate(connection: &Connection) -> Result<(), Cause> {
    if read_format(connection)? == CURRENT_FORMAT {
        return Ok(());
    }
    transact(connection, TransactionBehavior::Immediate, |connection| {
        // Another process may have migrated it meanwhile, so look again under the lock.
        let format = read_format(connection)?;
        for migration in &MIGRATIONS[format..] {
            connection.execute_batch(migration)?;
        }
        connection.pragma_update(None, "application_id", APPLICATION_ID)?;
        connection.pragma_update(None, "user_version", CURRENT_FORMAT)?;
        Ok(())
    })
}
