//! A digest of the code and files that a run's cases use, by which `--resume` notices a change.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use super::side::Side;
use crate::builder;
use crate::executor::file_digest;
use crate::git::Repository;

/// Covers this program, the working tree's uncommitted changes, users' crates and the input files.
pub fn code_digest(side: &Side) -> String {
    code_digest_assuming(side, &HashMap::new())
}

/// What the digest would be if these files had these digests.
pub fn code_digest_assuming(side: &Side, files: &HashMap<&Path, Option<u64>>) -> String {
    let mut hasher = DefaultHasher::new();
    builder::source::program_fingerprint().hash(&mut hasher);
    uncommitted_changes(side).hash(&mut hasher);
    // Neighbouring cases often share a setup, whose files are then read only once.
    for shared in side.setups.chunk_by(Arc::ptr_eq) {
        let setup = &shared[0];
        // The name of a crate's binary holds a digest of its content.
        setup.program.as_deref().and_then(Path::file_name).hash(&mut hasher);
        for path in &setup.input_files {
            let assumed = files.get(path.as_path()).copied();
            assumed.unwrap_or_else(|| file_digest(path)).hash(&mut hasher);
        }
    }
    format!("{:016x}", hasher.finish())
}

fn uncommitted_changes(side: &Side) -> Option<String> {
    if side.spec.commit.is_some() || side.run.info.git_dirty != Some(true) {
        return None;
    }
    let changes = Repository::holding(&side.spec.working_tree_path).uncommitted_changes()?;
    // The changes may be little more than a password, and the code's digest is exported.
    if changes.is_empty() { None } else { Some(side.secrets.conceal(changes)) }
}
