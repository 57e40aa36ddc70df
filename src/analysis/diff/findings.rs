//! Collects what a diff finds, applies `--allow` to it, and counts it.

use serde::Serialize;

use super::change::{Change, ChangeStatus, PredictionCheck};
use super::gaps::{Gap, GapCause};
use super::options::DiffOptions;
use crate::domain::case::Case;

/// How many cases a diff compared, and how many changes of each status it found.
#[derive(Debug, Default, Serialize)]
pub struct Counts {
    /// Cases whose results on the two sides were compared.
    pub compared: usize,
    /// The other cases that both sides have.
    pub not_compared: usize,
    pub regressions: usize,
    pub allowed: usize,
    pub improvements: usize,
    pub changed: usize,
    pub added: usize,
    pub removed: usize,
    /// Timings and amounts without a decision.
    pub inconclusive: usize,
    /// The gaps that `--allow` does not accept.
    pub unchecked: usize,
}

/// What a diff has found so far.
pub struct Findings<'a> {
    pub options: &'a DiffOptions,
    pub changes: Vec<Change<'a>>,
    pub gaps: Vec<Gap<'a>>,
    pub prediction_checks: Vec<PredictionCheck<'a>>,
    pub counts: Counts,
    /// Whether any case gave a result on both sides.
    pub has_common_result: bool,
    /// Whether a case has newly crashed or timed out, and `--allow` does not accept that.
    pub has_new_fault: bool,
}

impl<'a> Findings<'a> {
    pub fn new(options: &'a DiffOptions) -> Self {
        Self {
            options,
            changes: Vec::new(),
            gaps: Vec::new(),
            prediction_checks: Vec::new(),
            counts: Counts::default(),
            has_common_result: false,
            has_new_fault: false,
        }
    }

    /// Lists and counts a change, and gives its status after `--allow`. `metric` is the name by
    /// which `--allow metric=NAME` can accept it.
    pub fn add(&mut self, mut change: Change<'a>, metric: Option<&str>) -> ChangeStatus {
        if change.status == ChangeStatus::Regression && self.options.allows(change.case, metric) {
            change.status = ChangeStatus::Allowed;
        }
        let status = change.status;
        match status {
            ChangeStatus::Regression => self.counts.regressions += 1,
            ChangeStatus::Allowed => self.counts.allowed += 1,
            ChangeStatus::Changed => self.counts.changed += 1,
            ChangeStatus::Removed => self.counts.removed += 1,
            ChangeStatus::Added => self.counts.added += 1,
            ChangeStatus::Improvement => self.counts.improvements += 1,
            ChangeStatus::Inconclusive => self.counts.inconclusive += 1,
        }
        self.changes.push(change);
        status
    }

    /// Lists and counts something that was not checked.
    pub fn add_gap(&mut self, cause: GapCause, case: Option<&'a Case>, metric: Option<&'a str>) {
        let is_allowed = self.options.allows(case, metric);
        if !is_allowed {
            self.counts.unchecked += 1;
        }
        self.gaps.push(Gap { cause, case, metric, is_allowed });
    }

    /// Changes go by status, then by aspect, then the largest first. Gaps go by cause.
    pub fn sort_worst_first(&mut self) {
        let size = |change: &Change| change.relative.map_or(f64::INFINITY, f64::abs);
        self.changes.sort_by(|a, b| {
            let by_status = a.status.cmp(&b.status);
            by_status.then(a.aspect.cmp(&b.aspect)).then(size(b).total_cmp(&size(a)))
        });
        self.gaps.sort_by_key(|gap| (gap.is_allowed, gap.cause));
    }
}
