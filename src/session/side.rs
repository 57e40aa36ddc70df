//! The one or two runs of a session.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use tempfile::TempDir;

use super::spec_file::SpecFile;
use crate::domain::run::Run;
use crate::executor::Setup;
use crate::git::Repository;
use crate::secrets::Secrets;

/// One thing for each run of a session. Only a comparison has a base.
pub struct Sides<T> {
    pub base: Option<T>,
    pub new: T,
}

impl<T> Sides<T> {
    /// The base comes first.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.base.iter().chain([&self.new])
    }

    /// The base comes first.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.base.iter_mut().chain([&mut self.new])
    }
}

/// A run, with what it takes to execute its cases.
pub struct Side<'a> {
    pub spec: &'a CheckedOutSpec,
    pub run: Run,
    /// One for each of the run's cases, by position. Empty until the models are prepared.
    pub setups: Vec<Arc<Setup>>,
    /// What must be kept out of the run and its records.
    pub secrets: Secrets,
    project_folders: OnceLock<Vec<PathBuf>>,
}

impl<'a> Side<'a> {
    /// `run` is as it was planned, and not yet masked.
    pub fn new(spec: &'a CheckedOutSpec, run: Run) -> Self {
        let secrets = Secrets::of_run(&run.info);
        Self { spec, secrets, run, setups: Vec::new(), project_folders: OnceLock::new() }
    }

    /// What the paths in an explanation are relative to.
    pub fn project_folders(&self) -> &[PathBuf] {
        self.project_folders.get_or_init(|| self.spec.project_folders())
    }
}

/// The spec as one checkout has it.
pub struct CheckedOutSpec {
    pub file: SpecFile,
    /// The `--set` arguments that were applied to it.
    pub overrides: Vec<String>,
    /// The absolute path of the spec's file in the working tree.
    pub working_tree_path: PathBuf,
    /// Absent if the checkout is the working tree.
    pub commit: Option<CheckedOutCommit>,
}

/// A commit's files in a temporary folder, which is deleted when this is dropped.
pub struct CheckedOutCommit {
    pub id: String,
    /// The top of the commit's files, in that folder.
    pub tree: PathBuf,
    /// The top of the repository's working tree.
    pub working_tree: PathBuf,
    /// Where the spec's file is in that folder.
    pub spec_path: PathBuf,
    /// The spec's file as git names it, such as `main:experiments/dqn.toml`.
    pub spec_name: String,
    pub _folder: TempDir,
}

impl CheckedOutSpec {
    /// The top of the commit's files and of the working tree. Outside a repository, the spec's folder.
    fn project_folders(&self) -> Vec<PathBuf> {
        if let Some(commit) = &self.commit {
            return vec![commit.tree.clone(), commit.working_tree.clone()];
        }
        match Repository::holding(&self.working_tree_path).root() {
            Ok(root) => vec![root],
            Err(_) => self.folders(),
        }
    }

    /// What the spec's paths are relative to, in the order in which they are tried. A commit falls
    /// back on the working tree, which has the untracked files, such as checkpoints.
    pub fn folders(&self) -> Vec<PathBuf> {
        let mut spec_paths = Vec::new();
        if let Some(commit) = &self.commit {
            spec_paths.push(&commit.spec_path);
        }
        spec_paths.push(&self.working_tree_path);
        spec_paths.into_iter().map(|path| path.parent().unwrap_or(path).to_owned()).collect()
    }
}
