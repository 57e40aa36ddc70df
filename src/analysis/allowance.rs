//! Reads the `--allow` arguments, which name the regressions and gaps that a diff accepts.

use super::diff::Allowance;
use crate::domain::run::Run;
use crate::spec::{SpecError, Vocabulary, find_metric, options};

/// Each argument is `KEY=VALUE`, and may name whatever either run has. No arguments allow nothing.
pub fn parse(arguments: &[String], base: &Run, new: &Run) -> Result<Option<Allowance>, SpecError> {
    if arguments.is_empty() {
        return Ok(None);
    }
    let declared = new.experiment.declared().chain(base.experiment.declared());
    let mut metrics = Vec::new();
    let mut case_arguments = Vec::new();
    for argument in arguments {
        if let Some((key, names)) = argument.split_once('=')
            && key.trim() == "metric"
        {
            for name in names.split(',') {
                let metric = find_metric(name, declared.clone())?.name;
                metrics.push(metric);
            }
        } else {
            case_arguments.push(argument.clone());
        }
    }
    let all_cases = base.entries.iter().chain(&new.entries).map(|entry| &entry.case);
    let mut vocabulary = Vocabulary::of(all_cases);
    // So that a misspelling of `metric` gets it as a suggestion.
    vocabulary.params.insert("metric".into());
    let cases = options::selector("--allow", &case_arguments, &vocabulary)?;
    Ok(Some(Allowance { cases, metrics }))
}
