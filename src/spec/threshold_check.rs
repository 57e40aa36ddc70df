//! Refuses a threshold that could never be judged, before anything runs.

use super::error::{Result, SpecError};
use super::missing_metric;
use super::node::{Node, Table};
use super::selector::{Vocabulary, WrittenSelector};
use crate::domain::case::Case;
use crate::domain::case_index::CaseIndex;
use crate::domain::experiment::Experiment;
use crate::domain::selector::Selector;
use crate::domain::threshold::Threshold;
use crate::domain::twins::Twins;

/// Checks a spec's thresholds, one after the other.
pub struct ThresholdCheck<'a> {
    experiment: &'a Experiment,
    vocabulary: &'a Vocabulary,
    /// The cases of all devices together.
    index: &'a CaseIndex<'a>,
    twins: Twins<'a>,
}

impl<'a> ThresholdCheck<'a> {
    pub fn new(
        experiment: &'a Experiment,
        vocabulary: &'a Vocabulary,
        index: &'a CaseIndex<'a>,
    ) -> Self {
        Self { experiment, vocabulary, index, twins: Twins::new(experiment, index) }
    }

    /// Checks a threshold that was read from `table`.
    pub fn check(&mut self, table: Table, threshold: &Threshold) -> Result<()> {
        let cases = self.index.cases();
        for WrittenSelector { node, selector } in written_selectors(table, threshold) {
            if self.index.query(selector).is_empty() {
                return Err(self.vocabulary.no_match_error(node, cases));
            }
        }
        check_versus_has_no_device(table)?;
        let selected = self.experiment.select(threshold, self.index);
        if selected.is_empty() {
            return Err(self.nothing_selected_error(table, threshold));
        }
        if let Some(versus_node) = table.get("versus")
            && let Some(versus) = &threshold.versus
        {
            for position in selected {
                self.check_has_one_twin(cases[position], versus, versus_node)?;
            }
        }
        Ok(())
    }

    /// Blames the metric if no case that `where` matches can give it, and else `except` or `versus`.
    fn nothing_selected_error(&self, table: Table, threshold: &Threshold) -> SpecError {
        let title = "this threshold selects no case";
        let mut matched = self.index.cases().iter().filter(|case| threshold.selector.matches(case));
        if let Some(first) = matched.clone().min_by_key(|case| case.is_search())
            && !matched.any(|case| self.experiment.can_give(case, &threshold.metric))
        {
            let remedy = missing_metric::remedy(self.experiment, first, &threshold.metric);
            let hint = format!("no case that it matches can give this metric; {remedy}");
            return table.error_at("metric", title, hint);
        }
        let blamed = table.get("except").or(table.get("versus")).unwrap_or(table.node);
        blamed.error(title, "this leaves none of the cases that `where` matches")
    }

    fn check_has_one_twin(&mut self, case: &Case, versus: &Selector, node: Node) -> Result<()> {
        let cases = self.index.cases();
        let mut twins = self.twins.of(case, versus).iter().map(|&position| cases[position]);
        let Some(first) = twins.next() else {
            let hint = "add the case that it is compared with, or narrow `where`";
            return Err(node.error(format!("`{case}` has no twin"), hint));
        };
        // The index repeats a case for each device, and those repeats are not different twins.
        let first_key = first.key();
        if let Some(second) = twins.find(|twin| twin.key() != first_key) {
            let hint = format!("`{first}` and `{second}` both fit; name what tells them apart");
            return Err(node.error(format!("`{case}` has more than one twin"), hint));
        }
        Ok(())
    }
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
