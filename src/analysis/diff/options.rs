//! What the user asks of a diff.

use crate::domain::case::Case;
use crate::domain::selector::Selector;

#[derive(Default)]
pub struct DiffOptions {
    pub allowance: Option<Allowance>,
    /// Whether anything that could not be checked fails the diff.
    pub strict: bool,
    /// Whether timings are left out.
    pub memory_only: bool,
    /// How many other diffs share the chance of a false alarm with this one.
    pub other_diffs: usize,
}

impl DiffOptions {
    /// Whether `--allow` accepts a regression or a gap. `metric` is the name by which
    /// `--allow metric=NAME` can accept it.
    pub(super) fn allows(&self, case: Option<&Case>, metric: Option<&str>) -> bool {
        self.allowance.as_ref().is_some_and(|allowance| allowance.covers(case, metric))
    }
}

/// The regressions and gaps that `--allow` accepts.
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
