//! Finds the code that both sides of a comparison take from one place, outside their checkouts.
//! A change to such a file is on both sides at once, so no diff can show it.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::side::{CheckedOutCommit, Side};
use crate::domain::note::{Note, NoteKind};
use crate::domain::record::Record;
use crate::domain::used_file::{FileRole, UsedFile};
use crate::error::{CommandError, Result};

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
    let paths = project_code(new, commit, |path| of_base.contains(path));
    paths.iter().map(|path| note_about(path)).collect()
}

pub fn is_noted_in(record: &Record) -> bool {
    record.note_of_kind(NoteKind::SharedCode).is_some()
}

/// Fails if a commit's cases would take some of the project from elsewhere, as from the working tree.
pub fn check_all_is_committed(side: &Side) -> Result<()> {
    let Some(commit) = &side.spec.commit else { return Ok(()) };
    for position in 0..side.setups.len() {
        let case = CaseOfSide { side, position };
        if let Some(path) =
            project_code(case, commit, |path| !path.starts_with(&commit.tree)).first()
        {
            let problem = format!("it would use {}, which is not the commit's own", path.display());
            return Err(CommandError::new(problem));
        }
    }
    Ok(())
}

/// Those of the case's shared files that are part of the project.
fn project_code(
    case: CaseOfSide,
    commit: &CheckedOutCommit,
    is_shared: impl Fn(&Path) -> bool,
) -> BTreeSet<PathBuf> {
    let (shared, own): (Vec<_>, Vec<_>) =
        case.used_files().into_iter().partition(|file| is_shared(&file.path));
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
    paths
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
