//! Records the code that a shard runs, so that `merge` can refuse shards of different code.
//!
//! The digest of `--resume` cannot tell that. It covers only the shard's own cases, and things that
//! differ from one machine to the next, such as modification times and the interpreter.

mod content;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use self::content::{Program, digest_file, digest_of};
use super::side::Side;
use crate::builder::{self, Cache};
use crate::domain::case::Definition;
use crate::domain::shard_code::{CodePart, ShardCode};
use crate::git::Repository;
use crate::secrets::Secrets;
use crate::sys;

/// What is compared of a user's crate. Its binary depends on where it was built.
const CRATE_SOURCE: [&str; 3] = ["Cargo.toml", "build.rs", "src"];

/// The code of the whole spec, other than the input files of this shard's cases.
#[derive(Default)]
pub struct SpecCode {
    /// Their other files are left out, since only running a command shows which of them it writes.
    pub scripts_of_other_shards: Vec<PathBuf>,
    pub crate_folders: Vec<PathBuf>,
}

/// The files that a shard's cases might write, with their modification times before any case ran.
#[derive(Default)]
pub struct PossibleOutputs {
    by_key: BTreeMap<String, (PathBuf, Option<SystemTime>)>,
}

impl PossibleOutputs {
    /// Leaves out the files that were written meanwhile. They are results, not code.
    pub fn remove_written(&self, code: &mut ShardCode) {
        for (key, (path, modified_before)) in &self.by_key {
            if modified(path) != *modified_before {
                code.parts.remove(key);
            }
        }
    }
}

/// The side's models must be prepared.
pub fn describe(side: &Side, spec_code: &SpecCode) -> (ShardCode, PossibleOutputs) {
    let mut recorder = CodeRecorder::new(side);
    recorder.add_text("the build of runner", builder::source::program_fingerprint());
    if side.run.info.git_dirty == Some(true)
        && let Some(changes) =
            Repository::holding(&side.spec.working_tree_path).uncommitted_changes()
    {
        recorder.add_text("the uncommitted changes", &side.secrets.conceal(changes));
    }

    for (entry, setup) in side.run.entries.iter().zip(&side.setups) {
        let user = Some(&*entry.case.definition);
        for path in &setup.input_files {
            recorder.add_file(path, Role::Input, user);
        }
        for file in setup.named_files(&entry.case) {
            if file.is_code {
                recorder.add_file(&file.path, Role::Code, user);
            } else if !setup.input_files.contains(&file.path) {
                recorder.add_file(&file.path, Role::Named, user);
            }
        }
    }
    for path in &spec_code.scripts_of_other_shards {
        recorder.add_file(path, Role::Code, None);
    }
    for folder in &spec_code.crate_folders {
        recorder.add_crate(folder);
    }
    (recorder.code, recorder.possible_outputs)
}

/// What is known of a file before any case has run.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// A program or a script, which no case writes.
    Code,
    /// Its kind takes it for an input, such as a checkpoint.
    Input,
    /// A command names it, for any purpose.
    Named,
}

struct CodeRecorder<'a> {
    /// The path of a key's file may itself be a secret value.
    secrets: &'a Secrets,
    spec_folder: PathBuf,
    /// The top of the repository, or else the spec's folder.
    project_folder: PathBuf,
    /// What is in there was made from other inputs, and differs with the machine.
    cache_folder: Option<PathBuf>,
    host: String,
    /// Many definitions name one file, which is read only once.
    digests: BTreeMap<PathBuf, Option<String>>,
    code: ShardCode,
    possible_outputs: PossibleOutputs,
}

impl<'a> CodeRecorder<'a> {
    fn new(side: &'a Side) -> Self {
        let spec_folder = resolve_folders(&side.spec.working_tree_path).with_file_name("");
        let repository_root = Repository::at(&spec_folder).root();
        Self {
            secrets: &side.secrets,
            project_folder: repository_root.unwrap_or_else(|_| spec_folder.clone()),
            spec_folder,
            cache_folder: Cache::locate().ok().and_then(|cache| cache.path("").canonicalize().ok()),
            host: sys::host::describe().name.unwrap_or_default(),
            digests: BTreeMap::new(),
            code: ShardCode::default(),
            possible_outputs: PossibleOutputs::default(),
        }
    }

    fn add_text(&mut self, name: &str, text: &str) {
        let part = CodePart { name: name.into(), digest: digest_of(text), place: None };
        self.code.parts.insert(name.into(), part);
    }

    fn add_file(&mut self, path: &Path, role: Role, user: Option<&Definition>) {
        if !path.is_file() {
            return;
        }
        let path = resolve_folders(path);
        if self.cache_folder.as_ref().is_some_and(|cache| path.starts_with(cache)) {
            return;
        }
        let digest = self.digests.entry(path.clone()).or_insert_with(|| digest_file(&path).ok());
        let Some(digest) = digest.clone() else { return };
        let name = self.secrets.mask_output(&self.portable_name(&path));
        let mut part = CodePart { name: format!("`{name}`"), digest, place: None };
        let mut keys = vec![name];

        let program = Program::at(&path);
        if self.depends_on_machine(&path, role, program.as_ref()) {
            part.place = Some(digest_of(&format!("{}:{}", self.host, path.display())));
        } else if let Some(definition) = user
            && !path.starts_with(&self.project_folder)
        {
            // Another machine may have it elsewhere, as with the hub's cache.
            let file_name = path.file_name().unwrap_or_default().display();
            keys.push(digest_of(&format!(
                "{} {} {file_name}",
                definition.model,
                definition.variant()
            )));
        }
        for key in keys {
            if role == Role::Code {
                self.possible_outputs.by_key.remove(&key);
            } else {
                self.possible_outputs.by_key.insert(key.clone(), (path.clone(), modified(&path)));
            }
            self.code.parts.insert(key, part.clone());
        }
    }

    fn add_crate(&mut self, folder: &Path) {
        let mut digests = BTreeMap::new();
        let mut paths: Vec<PathBuf> = CRATE_SOURCE.iter().map(PathBuf::from).collect();
        while let Some(relative) = paths.pop() {
            let path = folder.join(&relative);
            if let Ok(digest) = digest_file(&path) {
                digests.insert(relative, digest);
            } else if !path.is_symlink()
                && let Ok(entries) = fs::read_dir(&path)
            {
                paths.extend(entries.flatten().map(|entry| relative.join(entry.file_name())));
            }
        }
        let manifest = self.portable_name(&resolve_folders(&folder.join("Cargo.toml")));
        self.add_text(&format!("the source of the crate `{manifest}`"), &format!("{digests:?}"));
    }

    /// For a file of the project, its path from the spec's folder.
    fn portable_name(&self, path: &Path) -> String {
        let mut way_up = PathBuf::new();
        for folder in self.spec_folder.ancestors() {
            if folder.starts_with(&self.project_folder)
                && let Ok(way_down) = path.strip_prefix(folder)
            {
                return way_up.join(way_down).display().to_string();
            }
            way_up.push("..");
        }
        path.display().to_string()
    }

    /// Whether a file can differ between machines that have the same code.
    fn depends_on_machine(&self, path: &Path, role: Role, program: Option<&Program>) -> bool {
        let is_in_project = path.starts_with(&self.project_folder);
        match program {
            Some(Program::Binary) => true,
            // A script that was installed in a virtual environment names its interpreter there.
            Some(Program::Script { interpreter }) => {
                !is_in_project || Path::new(interpreter).starts_with(&self.project_folder)
            }
            None => !is_in_project && role == Role::Named,
        }
    }
}

/// The path without `..` or links among its folders. A link to the file itself keeps its name.
fn resolve_folders(path: &Path) -> PathBuf {
    if let Some(name) = path.file_name()
        && let Some(Ok(folder)) = path.parent().map(Path::canonicalize)
    {
        return folder.join(name);
    }
    path.into()
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}
