//! Looks at the files that a case names before and after it, so that `--resume` can tell its
//! inputs from its outputs.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::time::SystemTime;

use super::assignment::Assignment;
use crate::domain::named_file::{FileState, NamedFile};
use crate::domain::units::MIB;

/// A larger file is not read. Its size and modification time stand for its content.
const MAX_HASHED_BYTES: u64 = 4 * MIB;

pub struct FileWatch {
    files: Vec<WatchedFile>,
}

/// A file as it was before the case.
struct WatchedFile {
    file: NamedFile,
    digest: Option<u64>,
    modified: Option<SystemTime>,
}

impl FileWatch {
    pub fn start(assignment: Assignment) -> Self {
        let mut files = Vec::new();
        for file in assignment.setup.named_files(assignment.case) {
            let digest = file_digest(&file.path);
            let modified = modification_time(&file.path);
            files.push(WatchedFile { file, digest, modified });
        }
        Self { files }
    }

    /// Leaves out each path that was a file neither before nor after the case.
    pub fn finish(self) -> Vec<FileState> {
        let mut states = Vec::new();
        for (index, WatchedFile { file, digest: before, modified }) in
            self.files.into_iter().enumerate()
        {
            let after = file_digest(&file.path);
            if before.is_none() && after.is_none() {
                continue;
            }
            let is_touched = after != before || modification_time(&file.path) != modified;
            let was_written = is_touched && !file.is_code;
            states.push(FileState { index, before, after, was_written });
        }
        states
    }
}

/// A digest of a file's content. Absent unless the path is that of a regular file.
pub fn file_digest(path: &Path) -> Option<u64> {
    let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    let mut hasher = DefaultHasher::new();
    metadata.len().hash(&mut hasher);
    if metadata.len() > MAX_HASHED_BYTES {
        metadata.modified().ok().hash(&mut hasher);
    } else if metadata.len() > 0 {
        // The files under `/proc` claim to be empty, and reading one can block.
        fs::read(path).ok().hash(&mut hasher);
    }
    Some(hasher.finish())
}

fn modification_time(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok()?.modified().ok()
}
