//! The Hugging Face cache, which is shared with Python's `huggingface_hub`.
//!
//! ```text
//! models--OWNER--NAME/
//!   blobs/ETAG              a file's content
//!   snapshots/COMMIT/FILE   a link to a blob
//!   refs/REVISION           the commit that a branch or tag last pointed to
//! .locks/models--OWNER--NAME/ETAG.lock
//! ```

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::environment;
use crate::sys::atomic_file;

/// One repository's part of the cache.
pub struct RepositoryCache {
    folder: PathBuf,
    lock_folder: PathBuf,
}

impl RepositoryCache {
    pub fn new(id: &str) -> io::Result<Self> {
        let Some(root) = environment::cache_root() else {
            return Err(io::Error::other("neither HOME nor HF_HOME is set"));
        };
        let root = std::path::absolute(root)?;
        let name = format!("models--{}", id.replace('/', "--"));
        Ok(Self { folder: root.join(&name), lock_folder: root.join(".locks").join(&name) })
    }

    /// The file as `revision` had it when it was last fetched.
    pub fn find(&self, revision: &str, file: &str) -> Option<PathBuf> {
        // A revision without a ref may be a commit itself.
        let commit = self.read_ref(revision).unwrap_or_else(|| revision.to_owned());
        let path = self.snapshot_path(commit.trim(), file);
        if path.is_file() { Some(path) } else { None }
    }

    pub fn blob_path(&self, etag: &str) -> PathBuf {
        self.folder.join("blobs").join(etag)
    }

    /// Waits for the right to write a blob, which lasts until the returned file is dropped.
    pub fn lock_blob(&self, etag: &str) -> io::Result<File> {
        create_parent_folder(&self.blob_path(etag))?;
        fs::create_dir_all(&self.lock_folder)?;
        let path = self.lock_folder.join(format!("{etag}.lock"));
        let lock = File::options().append(true).create(true).open(path)?;
        lock.lock()?;
        Ok(lock)
    }

    /// Links a whole blob into its commit's snapshot as `file`, and gives the link's path.
    pub fn link_blob(&self, commit: &str, file: &str, etag: &str) -> io::Result<PathBuf> {
        let link = self.snapshot_path(commit, file);
        if !link.is_file() {
            // A link whose blob was deleted may be in the way.
            let _ = fs::remove_file(&link);
            create_parent_folder(&link)?;
            // The link is in `snapshots/COMMIT/`, or in a subfolder of that.
            let depth = 2 + file.matches('/').count();
            symlink(format!("{}blobs/{etag}", "../".repeat(depth)), &link)?;
        }
        Ok(link)
    }

    /// Records the commit that `revision` points to.
    pub fn update_ref(&self, revision: &str, commit: &str) -> io::Result<()> {
        if revision == commit || self.read_ref(revision).as_deref() == Some(commit) {
            return Ok(());
        }
        atomic_file::write(&self.ref_path(revision), commit)
    }

    fn read_ref(&self, revision: &str) -> Option<String> {
        fs::read_to_string(self.ref_path(revision)).ok()
    }

    fn ref_path(&self, revision: &str) -> PathBuf {
        self.folder.join("refs").join(revision)
    }

    fn snapshot_path(&self, commit: &str, file: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit).join(file)
    }
}

fn create_parent_folder(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(parent) => fs::create_dir_all(parent),
        None => Ok(()),
    }
}
