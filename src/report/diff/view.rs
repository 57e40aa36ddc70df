//! The variables that a diff's templates get. `docs/reports.md` lists them.
//! Users' templates read the fields by name, so the names must not change.

use serde::Serialize;

use super::growth::GrowthView;
use super::{changes, gaps, prediction_errors, sentences};
use crate::analysis::diff::{ChangeStatus, Counts, Diff};
use crate::domain::run::RunInfo;
use crate::report::cases::{CaseColumn, remove_constant_columns};
use crate::report::conclusion::conclusion_name;
use crate::report::table::Table;

const MAX_BRIEF_ROWS: usize = 50;
/// Inconclusive timings are mostly noise, so a brief diff shows only the largest.
const MAX_BRIEF_INCONCLUSIVE_ROWS: usize = 5;

#[derive(Serialize)]
pub struct DiffView<'a> {
    pub title: &'a str,
    pub base: &'a RunInfo,
    pub new: &'a RunInfo,
    pub base_origin: String,
    pub new_origin: String,
    pub conclusion: &'static str,
    pub headline: String,
    pub counts: &'a Counts,
    pub count_line: String,
    pub notices: Vec<String>,
    /// Where the peaks grew, in the worst cases that both runs explain.
    pub growth: Vec<GrowthView>,
    /// How to find that out, if a peak grew and no case is explained.
    pub growth_hint: Option<&'static str>,
    /// What all rows of `changes` share, as in "model dqn, batch 4". It gets no columns there.
    pub scope: Option<String>,
    pub changes: Table,
    pub prediction_errors: Table,
    /// The sentences under "Not checked".
    pub unchecked: Vec<String>,
    /// What would decide the inconclusive timings.
    pub advice: Option<&'static str>,
}

impl<'a> DiffView<'a> {
    /// Each table has at most `max_rows` rows.
    pub fn new(diff: &'a Diff, max_rows: usize) -> Self {
        Self::with_limits(diff, max_rows, max_rows, max_rows)
    }

    /// With tables short enough for a terminal, or for a pull request's comment.
    pub fn brief(diff: &'a Diff) -> Self {
        // The inconclusive changes are sorted last.
        let decided =
            diff.changes.partition_point(|change| change.status != ChangeStatus::Inconclusive);
        let max_changes = MAX_BRIEF_ROWS.min(decided + MAX_BRIEF_INCONCLUSIVE_ROWS);
        Self::with_limits(diff, max_changes, MAX_BRIEF_ROWS, gaps::MAX_BRIEF_EXAMPLES)
    }

    fn with_limits(diff: &'a Diff, max_changes: usize, max_errors: usize, max_gaps: usize) -> Self {
        let mut changes = changes::table(&diff.changes, max_changes);
        let shared = remove_constant_columns(&mut changes, CaseColumn::ALL);
        let scope = if shared.is_empty() { None } else { Some(shared.join(", ")) };

        let growth: Vec<_> = diff.growth().iter().map(GrowthView::new).collect();

        Self {
            title: &diff.new.experiment.name,
            base: &diff.base.info,
            new: &diff.new.info,
            base_origin: sentences::origin(diff.base),
            new_origin: sentences::origin(diff.new),
            conclusion: conclusion_name(diff.conclusion()),
            headline: sentences::headline(diff),
            counts: &diff.counts,
            count_line: sentences::count_line(diff),
            notices: diff.warnings.clone(),
            growth_hint: if growth.is_empty() { sentences::growth_hint(diff) } else { None },
            growth,
            scope,
            changes,
            prediction_errors: prediction_errors::table(&diff.prediction_checks, max_errors),
            unchecked: gaps::sentences(diff, max_gaps),
            advice: sentences::advice(diff),
        }
    }
}
