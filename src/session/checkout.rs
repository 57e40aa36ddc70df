//! Reads each side's spec, from the working tree or from a commit.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::options::{Checkout, Options};
use super::side::{CheckedOutCommit, CheckedOutSpec, Sides};
use super::spec_file::SpecFile;
use crate::error::{CommandError, Result};
use crate::git::Repository;
use crate::spec::options::Override;
use crate::spec::source;

pub fn load_specs(options: &Options) -> Result<Sides<CheckedOutSpec>> {
    let new = load_new(options)?;
    let base = match &options.comparison {
        Some(comparison) => Some(load_base(options, &comparison.base)?),
        None => None,
    };
    let mut specs = Sides { base, new };
    if let Some(card) = &options.card {
        for side in specs.iter_mut() {
            side.file.spec.replace_card(card);
        }
    }
    Ok(specs)
}

fn load_new(options: &Options) -> Result<CheckedOutSpec> {
    let commit = check_out(options, &options.checkout)?;
    let overrides = options.overrides.clone();
    let file = read_spec(options, commit.as_ref(), &overrides)?;
    Ok(CheckedOutSpec { file, overrides, working_tree_path: working_tree_path(options)?, commit })
}

/// The base may lack a model of the new side, so it takes only the overrides of its own models.
fn load_base(options: &Options, checkout: &Checkout) -> Result<CheckedOutSpec> {
    let commit = check_out(options, checkout)?;
    let mut file = read_spec(options, commit.as_ref(), &[])?;
    let mut overrides = Vec::new();
    for argument in &options.overrides {
        if file.spec.experiment.model(&Override::parse(argument)?.model).is_some() {
            overrides.push(argument.clone());
        }
    }
    if !overrides.is_empty() {
        file = read_spec(options, commit.as_ref(), &overrides)?;
    }
    Ok(CheckedOutSpec { file, overrides, working_tree_path: working_tree_path(options)?, commit })
}

fn read_spec(
    options: &Options,
    commit: Option<&CheckedOutCommit>,
    overrides: &[String],
) -> Result<SpecFile> {
    let path = commit.map_or(&options.spec_path, |commit| &commit.spec_path);
    let shown_name = commit.map_or(path.display().to_string(), |commit| commit.spec_name.clone());
    let text = match &options.spec_text {
        Some(text) => text.clone(),
        None if commit.is_some() && !path.exists() => {
            return Err(CommandError::with_hint(
                format!("{shown_name} does not exist"),
                "the spec is newer than that commit, so there is nothing to compare it with",
            ));
        }
        None => source::read(path)?,
    };
    SpecFile::parse(text, path, &shown_name, overrides)
}

/// Links are resolved, unless the spec is no file: it may be a pipe, or built in memory.
fn working_tree_path(options: &Options) -> Result<PathBuf> {
    let path = &options.spec_path;
    path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(CommandError::new)
}

/// The working tree needs no checking out, so it gives `None`.
fn check_out(options: &Options, checkout: &Checkout) -> Result<Option<CheckedOutCommit>> {
    match checkout {
        Checkout::WorkingTree => Ok(None),
        Checkout::Commit(revision) => check_out_commit(options, revision).map(Some),
    }
}

/// The full id of a commit of the repository that holds the spec.
pub fn find_commit(spec_path: &Path, revision: &str) -> Result<String> {
    let repository = Repository::holding(spec_path);
    let root = repository.root().map_err(|why| {
        let spec = spec_path.display();
        CommandError::with_hint(
            format!("to compare commits, {spec} has to be in a git repository"),
            why,
        )
    })?;
    repository.commit(revision).ok_or_else(|| {
        CommandError::with_hint(
            format!("the repository at {} has no commit `{revision}`", root.display()),
            "in a shallow clone, as CI makes, fetch it first",
        )
    })
}

fn check_out_commit(options: &Options, revision: &str) -> Result<CheckedOutCommit> {
    let id = find_commit(&options.spec_path, revision)?;
    let repository = Repository::holding(&options.spec_path);
    let failed =
        |why: &dyn Display| CommandError::new(format!("cannot check `{revision}` out: {why}"));
    let folder = tempfile::tempdir().map_err(|error| failed(&error))?;
    let root = repository.root().map_err(|why| failed(&why))?;
    let scratch = folder.path().canonicalize().map_err(|error| failed(&error))?;
    let tree = repository.check_out(&id, &scratch).map_err(|why| failed(&why))?;
    let absolute = working_tree_path(options)?;
    let relative: &Path = absolute.strip_prefix(&root).map_err(|error| failed(&error))?;
    Ok(CheckedOutCommit {
        id,
        spec_path: tree.join(relative),
        spec_name: format!("{revision}:{}", relative.display()),
        tree,
        working_tree: root,
        _folder: folder,
    })
}
