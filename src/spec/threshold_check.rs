//! Refuses a threshold that could never be judged, before anything runs.

use std::collections::HashSet;

use super::error::{Result, SpecError};
use super::node::{Node, Table};
use super::selector::{Vocabulary, WrittenSelector};
use crate::domain::case::Case;
use crate::domain::experiment::Experiment;
use crate::domain::threshold::Threshold;
use crate::domain::twins::Twins;

/// Checks a threshold that was read from `table`. `cases` are those of all devices together.
pub fn check(
    table: Table,
    threshold: &Threshold,
    experiment: &Experiment,
    vocabulary: &Vocabulary,
    cases: &[Case],
) -> Result<()> {
    for WrittenSelector { node, selector } in written_selectors(table, threshold) {
        if !cases.iter().any(|case| selector.matches(case)) {
            return Err(vocabulary.no_match_error(node, cases));
        }
    }
    check_versus_has_no_device(table)?;
    if !cases.iter().any(|case| experiment.selects(threshold, case)) {
        return Err(nothing_selected_error(table, threshold, experiment, cases));
    }
    if let Some(versus_node) = table.get("versus") {
        check_each_case_has_one_twin(versus_node, threshold, experiment, cases)?;
    }
    Ok(())
}

/// The threshold's `where`, `except` and `versus` tables.
fn written_selectors<'a>(table: Table<'a>, threshold: &'a Threshold) -> Vec<WrittenSelector<'a>> {
    let mut selectors = Vec::new();
    if let Some(node) = table.get("where") {
        selectors.push(WrittenSelector { node, selector: &threshold.selector });
    }
    selectors.extend(WrittenSelector::list(&table.items_of("except"), &threshold.except));
    if let Some(node) = table.get("versus")
        && let Some(versus) = &threshold.versus
    {
        selectors.push(WrittenSelector { node, selector: versus });
    }
    selectors
}

fn check_versus_has_no_device(table: Table) -> Result<()> {
    if let Some(versus) = table.get("versus")
        && let Some(device) = versus.table()?.get("device")
    {
        let hint = "pin a second model with `device = \"cpu\"`, and name that model here";
        return Err(device.error("a model runs on one device in a run", hint));
    }
    Ok(())
}

/// Blames the metric if no case that `where` matches can give it, and else `except` or `versus`.
fn nothing_selected_error(
    table: Table,
    threshold: &Threshold,
    experiment: &Experiment,
    cases: &[Case],
) -> SpecError {
    let title = "this threshold selects no case";
    let mut matched = cases.iter().filter(|case| threshold.selector.matches(case));
    if !matched.any(|case| experiment.can_give(case, &threshold.metric)) {
        let hint = "no case that it matches can give this metric; \
                    some need training, `max_batch`, `train_steps` or a `text`";
        return table.error_at("metric", title, hint);
    }
    let blamed = table.get("except").or(table.get("versus")).unwrap_or(table.node);
    blamed.error(title, "this leaves none of the cases that `where` matches")
}

fn check_each_case_has_one_twin(
    versus_node: Node,
    threshold: &Threshold,
    experiment: &Experiment,
    cases: &[Case],
) -> Result<()> {
    let Some(versus) = &threshold.versus else {
        return Ok(());
    };
    // `cases` repeats a case for each device, and those repeats are not different twins.
    let mut candidates = Vec::new();
    let mut seen = HashSet::new();
    for case in cases {
        if versus.matches(case) && seen.insert(case.key()) {
            candidates.push(case);
        }
    }

    let mut twins = Twins::new(experiment, versus, candidates.iter().copied());
    for case in cases.iter().filter(|case| experiment.selects(threshold, case)) {
        let positions = twins.of(case);
        if positions.is_empty() {
            let hint = "add the case that it is compared with, or narrow `where`";
            return Err(versus_node.error(format!("`{case}` has no twin"), hint));
        }
        if positions.len() > 1 {
            let first = candidates[positions[0]];
            let second = candidates[positions[1]];
            let hint = format!("`{first}` and `{second}` both fit; name what tells them apart");
            return Err(versus_node.error(format!("`{case}` has more than one twin"), hint));
        }
    }
    Ok(())
}
