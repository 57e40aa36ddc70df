//! The folder that holds what is built on first use. It can be deleted whenever nothing is running.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use super::BuildError;
use crate::sys;

pub struct Cache {
    root: PathBuf,
}

impl Cache {
    pub fn locate() -> Result<Self, BuildError> {
        let under = |variable, path| {
            Some(
                Path::new(&std::env::var_os(variable).filter(|value| !value.is_empty())?)
                    .join(path),
            )
        };
        let root = under("RUNNER_CACHE_DIR", "")
            .or(under("XDG_CACHE_HOME", "runner"))
            .or(under("HOME", ".cache/runner"));
        let root = std::path::absolute(root.ok_or_else(|| io::Error::other("HOME is not set"))?)?;
        if root.as_os_str().as_encoded_bytes().iter().any(|byte| b":;".contains(byte)) {
            let problem =
                format!("{} holds a `:` or `;`, which LD_LIBRARY_PATH cannot", root.display());
            return Err(io::Error::other(problem).into());
        }
        Ok(Self { root })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    fn create(&self) -> io::Result<()> {
        fs::create_dir_all(&self.root)
            .map_err(|error| io::Error::other(format!("{}: {error}", self.root.display())))
    }

    /// Somewhere to put a thing together, before a rename makes it appear whole.
    pub fn scratch(&self) -> io::Result<TempDir> {
        self.create()?;
        tempfile::tempdir_in(&self.root)
    }

    /// Deletes the programs with this prefix that were built over a month ago. Any is built again on demand.
    pub fn prune(&self, prefix: &str) {
        const KEPT: Duration = Duration::from_secs(30 * 86_400);
        for entry in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            let age = entry
                .metadata()
                .and_then(|file| file.modified())
                .ok()
                .and_then(|time| time.elapsed().ok());
            if entry.file_name().to_string_lossy().starts_with(prefix) && age > Some(KEPT) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    /// Waits for the right to build, which lasts as long as any process has the file open.
    pub fn lock(&self, on_wait: impl FnOnce()) -> Result<File, BuildError> {
        self.create()?;
        let file = File::options().read(true).append(true).create(true).open(self.path("lock"))?;
        let mut on_wait = Some(on_wait);
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::Error(error)) => return Err(error.into()),
                Err(TryLockError::WouldBlock) if sys::interrupted() => {
                    return Err(BuildError::Interrupted);
                }
                Err(TryLockError::WouldBlock) => on_wait.take().into_iter().for_each(|tell| tell()),
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}
