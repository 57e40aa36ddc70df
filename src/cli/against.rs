//! `--against` and `--allow`: the other commit's spec, how many pairs to take, and what may change.

use std::path::PathBuf;

use tempfile::TempDir;

use super::Failure;
use super::spec_file::{SpecArguments, SpecFile};
use crate::analysis::diff::Allowance;
use crate::analysis::slowdown::TimingTest;
use crate::analysis::stopping::PairBudget;
use crate::domain::run::Run;
use crate::domain::units::Unit;
use crate::executor::Pairs;
use crate::git::Repository;
use crate::spec::options::{self, Override};
use crate::spec::{Vocabulary, find_metric};

#[derive(clap::Args)]
#[command(next_help_heading = "Comparing with another commit")]
pub struct AgainstArguments {
    /// Also run the spec as this commit has it, taking turns case by case, and diff the two
    #[arg(long, value_name = "REV")]
    against: Option<String>,
    /// Accept the regressions of the cases with this `where` key, or of `metric=NAME`
    #[arg(long, value_name = "KEY=VALUE", requires = "against")]
    pub allow: Vec<String>,
    /// The most pairs of processes to take for one case's timing
    #[arg(long, value_name = "N", requires = "against", default_value_t = 120)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    max_pairs: u32,
    /// Take no further pair of a case after this long, once it has six
    #[arg(long, value_name = "TIME", requires = "against", default_value = "1min", value_parser = seconds)]
    max_pair_time: f64,
}

fn seconds(text: &str) -> Result<f64, String> {
    Unit::Seconds.parse(text).map_err(|error| error.fix)
}

/// The spec at the other commit.
pub struct Baseline {
    pub commit: String,
    pub file: SpecFile,
    /// The `--set` arguments for the models that it has.
    pub overrides: Vec<String>,
    /// The spec's folder within the checkout.
    pub folder: PathBuf,
    _checkout: TempDir,
}

impl AgainstArguments {
    pub fn baseline(&self, arguments: &SpecArguments) -> Result<Option<Baseline>, Failure> {
        let Some(revision) = &self.against else { return Ok(None) };
        let (repository, spec) = (Repository::holding(&arguments.spec), arguments.spec.display());
        let root = repository.root().map_err(|why| {
            Failure::with_hint(format!("--against needs {spec} to be in a git repository"), why)
        })?;
        let commit = repository.commit(revision).ok_or_else(|| {
            let hint = "in a shallow clone, as CI makes, fetch it first";
            Failure::with_hint(
                format!("the repository at {} has no commit `{revision}`", root.display()),
                hint,
            )
        })?;
        let cannot = |why: String| Failure::new(format!("cannot check `{revision}` out: {why}"));
        let scratch = tempfile::tempdir().map_err(|error| cannot(error.to_string()))?;
        let tree = repository.check_out(&commit, scratch.path()).map_err(cannot)?;
        let own = arguments.spec.canonicalize().map_err(|error| cannot(error.to_string()))?;
        let relative = own.strip_prefix(&root).map_err(|error| cannot(error.to_string()))?;
        let (path, name) = (tree.join(relative), format!("{revision}:{}", relative.display()));
        if !path.exists() {
            let hint = "the spec is newer than that commit, so there is nothing to compare it with";
            return Err(Failure::with_hint(format!("{name} does not exist"), hint));
        }
        let plain = SpecFile::load_as(&path, &name, &[])?;
        let has_model = |set: &&String| {
            Override::parse(set).is_ok_and(|set| plain.spec.experiment.model(&set.model).is_some())
        };
        let overrides: Vec<String> = arguments.set.iter().filter(has_model).cloned().collect();
        let file =
            if overrides.is_empty() { plain } else { SpecFile::load_as(&path, &name, &overrides)? };
        let folder = path.parent().unwrap_or(&tree).into();
        Ok(Some(Baseline { commit, file, overrides, folder, _checkout: scratch }))
    }

    pub fn is_enough(&self, pairs: &Pairs, test: &TimingTest) -> bool {
        let budget =
            PairBudget { max_pairs: self.max_pairs as usize, max_time: self.max_pair_time };
        budget.should_stop(test, pairs.base, pairs.new, pairs.elapsed)
    }
}

/// Reads the `--allow` arguments, which may name whatever either run has.
pub fn allowance(
    arguments: &[String],
    base: &Run,
    new: &Run,
) -> Result<Option<Allowance>, Failure> {
    if arguments.is_empty() {
        return Ok(None);
    }
    let (mut metrics, mut others) = (Vec::new(), Vec::new());
    for argument in arguments {
        match argument.split_once('=').filter(|(key, _)| key.trim() == "metric") {
            Some((_, names)) => {
                for name in names.split(',') {
                    metrics.push(find_metric(name, new.experiment.declared())?.0);
                }
            }
            None => others.push(argument.clone()),
        }
    }
    let mut vocabulary =
        Vocabulary::of(base.entries.iter().chain(&new.entries).map(|entry| &entry.case));
    // Only so that a misspelling of it is recognized.
    vocabulary.params.insert("metric".into());
    Ok(Some(Allowance { cases: options::selector("--allow", &others, &vocabulary)?, metrics }))
}
