//! What to add to a spec so that its next run tries ways to save memory.

use crate::domain::case::{Case, Mode, Precision, show};
use crate::domain::metric::Metric;
use crate::domain::named::Named;
use crate::domain::run::Run;
use crate::domain::traits::MemorySaver;
use crate::kinds;

const TRAINING_PRECISIONS: &str = r#"precisions = ["f32", "bf16"]"#;
const INFERENCE_PRECISIONS: &str = r#"precisions = ["f32", "f16", "int8", "int4"]"#;

/// The lines to add to the case's model, as they suit its kind, mode and batch size.
pub fn suggest(run: &Run, case: &Case, has_other_variants: bool) -> Vec<String> {
    let traits = kinds::traits(&case.definition.kind);
    if traits.has_members {
        // Each member has its own precision, so there is none to suggest for the whole.
        return params_to_set(case, traits.memory_savers);
    }
    match case.mode {
        Mode::Training => {
            let mut lines = Vec::from_iter(sweep_over(case, traits.memory_savers));
            let mut of_model =
                run.entries.iter().filter(|entry| entry.case.model() == case.model());
            if !lines.is_empty() && of_model.all(|entry| entry.case.precision == Precision::F32) {
                lines.push(TRAINING_PRECISIONS.into());
            }
            lines
        }
        Mode::Inference => {
            // A kind that can run in other precisions reports their error.
            let has_precisions = run.experiment.can_give(case, Metric::OutputError.name());
            if has_precisions && !has_other_variants {
                vec![INFERENCE_PRECISIONS.into()]
            } else {
                Vec::new()
            }
        }
    }
}

/// The savers that the case does not set yet.
fn params_to_set(case: &Case, savers: &[MemorySaver]) -> Vec<String> {
    let unset = savers.iter().filter(|saver| !case.definition.params.contains_key(saver.param));
    unset.map(|saver| format!("{} # among its params", assignment(saver))).collect()
}

/// A sweep that runs the model as it is, and then with each saver that can help the case.
fn sweep_over(case: &Case, savers: &[MemorySaver]) -> Option<String> {
    let can_split_batch = case.batch_size > Some(1);
    let mut points = Vec::new();
    for saver in savers {
        let is_set = case
            .definition
            .params
            .get(saver.param)
            .is_some_and(|value| show(value) == saver.suggestion);
        if saver.mode == case.mode && !is_set && (can_split_batch || !saver.splits_batch) {
            points.push(format!("{{ {} }}", assignment(saver)));
        }
    }
    if points.is_empty() {
        return None;
    }
    Some(format!("sweep = [{{}}, {}]", points.join(", ")))
}

fn assignment(saver: &MemorySaver) -> String {
    format!("{} = {}", saver.param, saver.suggestion)
}
