//! A digest of the code and files that a run's cases use, by which `--resume` notices a change.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use super::side::Side;
use crate::builder;
use crate::domain::units::MIB;
use crate::git::Repository;

/// A larger file is not read. Its size and modification time stand for its content.
const MAX_HASHED_BYTES: u64 = 4 * MIB;

/// Covers this program, the working tree's uncommitted changes, users' crates and the input files.
pub fn code_digest(side: &Side) -> String {
    let mut hasher = DefaultHasher::new();
    builder::source::program_fingerprint().hash(&mut hasher);
    uncommitted_changes(side).hash(&mut hasher);
    // Neighbouring cases often share a setup, whose files are then read only once.
    for shared in side.setups.chunk_by(Arc::ptr_eq) {
        let setup = &shared[0];
        // The name of a crate's binary holds a digest of its content.
        setup.program.as_deref().and_then(Path::file_name).hash(&mut hasher);
        for path in &setup.input_files {
            hash_file(path, &mut hasher);
        }
    }
    format!("{:016x}", hasher.finish())
}

fn uncommitted_changes(side: &Side) -> Option<String> {
    if side.spec.commit.is_some() || side.run.info.git_dirty != Some(true) {
        return None;
    }
    let changes = Repository::holding(&side.spec.working_tree_path).uncommitted_changes()?;
    if changes.is_empty() { None } else { Some(changes) }
}

fn hash_file(path: &Path, hasher: &mut DefaultHasher) {
    let Ok(metadata) = fs::metadata(path) else { return };
    if !metadata.is_file() {
        return;
    }
    if metadata.len() <= MAX_HASHED_BYTES {
        fs::read(path).ok().hash(hasher);
    } else {
        metadata.len().hash(hasher);
        metadata.modified().ok().hash(hasher);
    }
}
