//! Finds the code that both sides of a comparison take from one place, outside their checkouts.
//! A change to such a file is on both sides at once, so no diff can show it.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::side::{CheckedOutCommit, Side};
use crate::domain::named_file::NamedFile;
use crate::domain::note::{Note, NoteKind};

/// A program from one of these belongs to the system, and not to the project.
const SYSTEM_FOLDERS: [&str; 6] =
    ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/share"];
/// These run the file that their first argument names, wherever they are installed.
const INTERPRETERS: [&str; 12] = [
    "sh", "bash", "dash", "zsh", "python", "pypy", "node", "julia", "Rscript", "ruby", "perl",
    "lua",
];
/// These build or start the project's code from the working folder.
const LAUNCHERS: [&str; 14] = [
    "accelerate",
    "cargo",
    "conda",
    "deepspeed",
    "go",
    "just",
    "make",
    "micromamba",
    "mpirun",
    "npm",
    "poetry",
    "pytest",
    "torchrun",
    "uv",
];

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
    let of_base: HashSet<PathBuf> =
        base.used_files().into_iter().map(|file| file.real_path).collect();
    let (shared, own): (Vec<_>, Vec<_>) =
        new.used_files().into_iter().partition(|file| of_base.contains(&file.real_path));
    let runs_own_script = own.iter().any(|file| file.role == Role::Code);

    let mut paths = BTreeSet::new();
    for UsedFile { real_path, role } in shared {
        let is_project_code = match role {
            // An installed program that is given a script of the checkout only interprets it.
            Role::Program => real_path.starts_with(&commit.working_tree) || !runs_own_script,
            Role::Code => true,
            Role::Data => is_in_commit(&real_path, commit),
        };
        if is_project_code {
            paths.insert(real_path);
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

struct UsedFile {
    /// With every link resolved.
    real_path: PathBuf,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The program that the case starts.
    Program,
    /// A crate, or a script or program among the arguments.
    Code,
    /// Anything else, such as settings or a checkpoint.
    Data,
}

impl CaseOfSide<'_> {
    /// The files and folders that exist, but for the tools that run them.
    fn used_files(&self) -> Vec<UsedFile> {
        let setup = &self.side.setups[self.position];
        let named = setup.named_files(&self.side.run.entries[self.position].case);
        let mut candidates: Vec<(&Path, Role)> = Vec::new();
        for (index, file) in named.iter().enumerate() {
            candidates.push((&file.path, role_of(index, &named)));
        }
        candidates.extend(setup.crate_folder.iter().map(|folder| (folder.as_path(), Role::Code)));
        candidates.extend(setup.input_files.iter().map(|path| (path.as_path(), Role::Data)));

        let mut files = Vec::new();
        for (path, role) in candidates {
            if let Ok(real_path) = path.canonicalize()
                && (role == Role::Data || !is_tool(path, &real_path))
            {
                files.push(UsedFile { real_path, role });
            }
        }
        files
    }
}

/// The first of a case's named files is its program, and the second its first argument.
fn role_of(index: usize, named: &[NamedFile]) -> Role {
    let file = &named[index];
    let is_interpreted = index == 1 && is_named_as(&named[0].path, &INTERPRETERS);
    if index == 0 {
        Role::Program
    } else if file.path.is_file() && (file.is_code || is_interpreted || is_executable(&file.path)) {
        Role::Code
    } else {
        Role::Data
    }
}

/// Some file systems mark every file as executable, so one with an extension is not trusted to be.
fn is_executable(path: &Path) -> bool {
    let has_execute_bit = path.metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0);
    has_execute_bit && path.extension().is_none()
}

/// A tool goes by the name that it is called with: `cargo` is a link to `rustup`.
fn is_tool(path: &Path, real_path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| real_path.starts_with(folder))
        || is_named_as(path, &INTERPRETERS)
        || is_named_as(path, &LAUNCHERS)
}

/// A version at the end of the name does not matter, as in `python3.12`.
fn is_named_as(path: &Path, names: &[&str]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    names.contains(&name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.'))
}
