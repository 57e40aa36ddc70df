//! The folder that holds what is built on first use. It can be deleted whenever nothing is running.

use std::fs::{self, DirEntry, File, TryLockError};
use std::path::{self, Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, io, thread};

use tempfile::TempDir;

use super::error::BuildError;
use crate::sys;

/// An entry is deleted once it has not been used for this long. A job may wait days in Slurm's queue.
pub const MAX_IDLE_TIME: Duration = Duration::from_hours(14 * 24);
const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(100);

pub struct Cache {
    root: PathBuf,
}

impl Cache {
    /// Finds the cache's path in the environment. The folder need not exist yet.
    pub fn locate() -> Result<Self, BuildError> {
        let root = if let Some(folder) = folder_from_environment("RUNNER_CACHE_DIR") {
            folder
        } else if let Some(folder) = folder_from_environment("XDG_CACHE_HOME") {
            folder.join("runner")
        } else if let Some(home) = folder_from_environment("HOME") {
            home.join(".cache/runner")
        } else {
            return Err(io::Error::other("HOME is not set").into());
        };
        // Links are resolved, since cargo builds candle again whenever the cache's path changes.
        let root = root.canonicalize().or_else(|_| path::absolute(root))?;
        if root.to_string_lossy().contains([':', ';']) {
            let problem =
                format!("{} holds a `:` or `;`, which LD_LIBRARY_PATH cannot", root.display());
            return Err(io::Error::other(problem).into());
        }
        Ok(Self { root })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    fn create_folder(&self) -> io::Result<()> {
        fs::create_dir_all(&self.root)
            .map_err(|error| io::Error::other(format!("{}: {error}", self.root.display())))
    }

    /// A temporary folder inside the cache, from which a finished entry can be renamed into place.
    pub fn scratch(&self) -> io::Result<TempDir> {
        self.create_folder()?;
        tempfile::tempdir_in(&self.root)
    }

    /// Notes that `used` is in use. Then deletes the other entries whose names start with `prefix`,
    /// and which have been idle for longer than `max_idle_time`. They are made again if needed.
    pub fn prune(&self, prefix: &str, used: &Path, max_idle_time: Duration) {
        let _ = File::open(used).and_then(|file| file.set_modified(SystemTime::now()));
        let Ok(entries) = fs::read_dir(&self.root) else {
            return;
        };
        for entry in entries.flatten() {
            let has_prefix = entry.file_name().to_string_lossy().starts_with(prefix);
            let path = entry.path();
            if has_prefix && path != used && age(&entry).is_some_and(|age| age > max_idle_time) {
                let _ =
                    if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
            }
        }
    }

    /// Takes the lock that lets one process use `entry` at a time, and calls `on_wait` if another has it.
    /// The lock is held for as long as any process has the returned file open.
    pub fn lock(&self, entry: &str, on_wait: impl FnOnce()) -> Result<File, BuildError> {
        self.create_folder()?;
        let path = self.path(&format!("{entry}.lock"));
        let file = File::options().read(true).append(true).create(true).open(path)?;
        let mut on_wait = Some(on_wait);
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::Error(error)) => return Err(error.into()),
                Err(TryLockError::WouldBlock) => {}
            }
            if sys::interrupted() {
                return Err(BuildError::Interrupted);
            }
            if let Some(on_wait) = on_wait.take() {
                on_wait();
            }
            thread::sleep(LOCK_RETRY_INTERVAL);
        }
    }
}

/// An empty variable counts as unset.
fn folder_from_environment(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable)?;
    if value.is_empty() { None } else { Some(value.into()) }
}

/// The time since a file was last written.
fn age(entry: &DirEntry) -> Option<Duration> {
    let modified = entry.metadata().ok()?.modified().ok()?;
    modified.elapsed().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_idle_entries_of_a_prefix_are_pruned() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { root: folder.path().into() };
        fs::create_dir(cache.path("worker-folder")).unwrap();
        for name in ["worker-idle", "worker-used", "worker-recent", "other"] {
            fs::write(cache.path(name), "").unwrap();
        }
        for name in ["worker-folder", "worker-idle", "worker-used", "other"] {
            File::open(cache.path(name)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }

        cache.prune("worker-", &cache.path("worker-used"), MAX_IDLE_TIME);
        cache.prune("worker-", &cache.path("worker-recent"), MAX_IDLE_TIME);

        let mut left: Vec<_> =
            fs::read_dir(folder.path()).unwrap().flatten().map(|it| it.file_name()).collect();
        left.sort();
        assert_eq!(left, ["other", "worker-recent", "worker-used"]);
    }
}
