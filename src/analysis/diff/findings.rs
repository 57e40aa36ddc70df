//! Collects what a diff finds, applies `--allow` to it, and counts it.

use serde::Serialize;

use super::change::{Change, ChangeStatus, PredictionCheck};
use crate::domain::case::Case;
use crate::domain::selector::Selector;

/// The regressions that `--allow` accepts.
#[derive(Default)]
pub struct Allowance {
    pub cases: Selector,
    /// If this is empty, every metric is accepted, and so are outcomes.
    pub metrics: Vec<String>,
}

impl Allowance {
    fn covers(&self, case: Option<&Case>, metric: Option<&str>) -> bool {
        let covers_case = match case {
            Some(case) => self.cases.matches(case),
            None => self.cases == Selector::default(),
        };
        let names_metric = self.metrics.iter().any(|name| Some(name.as_str()) == metric);
        covers_case && (self.metrics.is_empty() || names_metric)
    }
}

/// How many cases a diff compared, and how many changes of each status it found.
#[derive(Debug, Default, Serialize)]
pub struct Counts {
    /// Cases that gave a result on both sides.
    pub compared: usize,
    /// Cases that both sides have, but that lack a result on at least one.
    pub not_compared: usize,
    pub regressions: usize,
    pub allowed: usize,
    pub improvements: usize,
    pub changed: usize,
    pub added: usize,
    pub removed: usize,
    /// Timings without a decision.
    pub inconclusive: usize,
}

/// What a diff has found so far.
#[derive(Default)]
pub struct Findings<'a> {
    allowance: Option<&'a Allowance>,
    pub changes: Vec<Change<'a>>,
    pub prediction_checks: Vec<PredictionCheck<'a>>,
    pub counts: Counts,
    /// Whether a case has newly crashed or timed out, and `--allow` does not accept that.
    pub has_new_fault: bool,
}

impl<'a> Findings<'a> {
    pub fn new(allowance: Option<&'a Allowance>) -> Self {
        Self { allowance, ..Self::default() }
    }

    /// Lists and counts a change, and gives its status after `--allow`. `metric` is the name by
    /// which `--allow metric=NAME` can accept it.
    pub fn add(&mut self, mut change: Change<'a>, metric: Option<&str>) -> ChangeStatus {
        if change.status == ChangeStatus::Regression
            && self.allowance.is_some_and(|allowance| allowance.covers(change.case, metric))
        {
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

    /// By status, then by aspect, then the largest change first.
    pub fn sort_worst_first(&mut self) {
        let size = |change: &Change| change.relative.map_or(f64::INFINITY, f64::abs);
        self.changes.sort_by(|a, b| {
            let by_status = a.status.cmp(&b.status);
            by_status.then(a.aspect.cmp(&b.aspect)).then(size(b).total_cmp(&size(a)))
        });
    }
}
