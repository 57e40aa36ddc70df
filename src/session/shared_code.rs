//! Finds the code that both sides of a comparison take from one place, outside their checkouts.
//! A change to such a file is on both sides at once, so no diff can show it.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::side::{CheckedOutCommit, Side};
use crate::domain::note::{Note, NoteKind};
use crate::domain::used_file::{FileRole, UsedFile};

/// A case, by its position in a side's run.
#[derive(Clone, Copy)]
pub struct CaseOfSide<'a> {
    pub side: &'a Side<'a>,
    pub position: usize,
}

/// A note for each file or folder of the project that both cases would run or read.
pub fn notes(base: CaseOfSide, new: CaseOfSide) -> Vec<Note> {
    let Some(commit) = base.side.spec.commit.as_ref().or(new.side.spec.commit.as_ref()) else {
        return Vec::new();
    };
    let of_base: HashSet<PathBuf> = base.used_files().into_iter().map(|file| file.path).collect();
    let (shared, own): (Vec<_>, Vec<_>) =
        new.used_files().into_iter().partition(|file| of_base.contains(&file.path));
    let runs_own_script = own.iter().any(|file| file.role == FileRole::Code);

    let mut paths = BTreeSet::new();
    for UsedFile { path, role } in shared {
        let is_project_code = match role {
            // An installed program or library is only a tool, if the checkout has the script.
            FileRole::Entry => path.starts_with(&commit.working_tree) || !runs_own_script,
            FileRole::Code => true,
            FileRole::Data => is_in_commit(&path, commit),
        };
        if is_project_code {
            paths.insert(path);
        }
    }
    paths.iter().map(|path| note_about(path)).collect()
}

fn note_about(path: &Path) -> Note {
    let text = format!(
        "both sides use the same {}, not a copy from each checkout, so a change to it cannot show",
        path.display()
    );
    Note::new(NoteKind::SharedCode, text)
}

/// Whether the path is in the working tree, and the commit has its own version of it.
fn is_in_commit(path: &Path, commit: &CheckedOutCommit) -> bool {
    let relative = path.strip_prefix(&commit.working_tree);
    relative.is_ok_and(|relative| commit.tree.join(relative).exists())
}

impl CaseOfSide<'_> {
    /// The files and folders that exist, with every link resolved.
    fn used_files(&self) -> Vec<UsedFile> {
        let case = &self.side.run.entries[self.position].case;
        let mut files = Vec::new();
        for UsedFile { path, role } in self.side.setups[self.position].used_files(case) {
            if let Ok(path) = path.canonicalize() {
                files.push(UsedFile { path, role });
            }
        }
        files
    }
}
