//! What changed between two runs.

mod cases;
mod figures;
#[cfg(test)]
mod tests;
mod thresholds;
mod warnings;

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::slowdown::Test;
use super::tally::Conclusion;
use crate::domain::case::{Case, Definition, DeviceKind};
use crate::domain::metric::Metric;
use crate::domain::named::named_enum;
use crate::domain::record::Record;
use crate::domain::run::Run;
use crate::domain::selector::Selector;
use crate::domain::units::Unit;

named_enum! {
    /// Ordered from the worst.
    Standing as "standing" {
        Regression = "regression",
        /// A regression that `--allow` accepts.
        Allowed = "allowed",
        Changed = "changed",
        Removed = "removed",
        Added = "added",
        Improvement = "improvement",
        Inconclusive = "inconclusive",
    }
}

named_enum! {
    /// What a change is a change of, in the order in which equally bad ones are listed.
    Aspect as "aspect" {
        Outcome = "outcome",
        Verdict = "verdict",
        Metric = "metric",
        Definition = "definition",
        Threshold = "threshold",
        Case = "case",
    }
}

/// One side of a change.
#[derive(Clone, Debug, PartialEq)]
pub enum Side<'a> {
    Absent,
    Amount(&'a Unit, f64),
    Text(String),
}

#[derive(Debug)]
pub struct Change<'a> {
    pub standing: Standing,
    pub aspect: Aspect,
    /// Absent for a threshold that is judged as a whole. A definition's change has its first case.
    pub case: Option<&'a Case>,
    /// The metric, threshold or param.
    pub subject: &'a str,
    pub base: Side<'a>,
    pub new: Side<'a>,
    /// New over base, less one.
    pub relative: Option<f64>,
    pub note: Note<'a>,
}

#[derive(Debug, Default)]
pub enum Note<'a> {
    #[default]
    None,
    Text(&'a str),
    Pairs(usize),
}

/// A case that is a prediction on one side and a measurement on the other.
pub struct Forecast<'a> {
    pub case: &'a Case,
    pub predicted: &'a Record,
    pub measured: &'a Record,
}

/// The regressions that `--allow` accepts.
#[derive(Default)]
pub struct Allowance {
    pub cases: Selector,
    /// Empty for every metric, and for outcomes too.
    pub metrics: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Counts {
    /// Cases that gave a result on both sides.
    pub compared: usize,
    /// Cases on both sides that did not.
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

pub struct Diff<'a> {
    pub base: &'a Run,
    pub new: &'a Run,
    /// Whether the two runs' processes took turns.
    pub interleaved: bool,
    /// Worst first.
    pub changes: Vec<Change<'a>>,
    pub forecasts: Vec<Forecast<'a>>,
    pub counts: Counts,
    pub warnings: Vec<String>,
    allowance: Option<&'a Allowance>,
    /// Whether a case has newly crashed or timed out.
    broke: bool,
    /// The changes of weights that are listed, since each is the same at every batch size.
    listed: HashSet<(*const Definition, Metric, u64)>,
}

/// For each case of `new`, the position of the same case in `base`.
pub fn match_cases(base: &Run, new: &Run) -> Vec<Option<usize>> {
    let positions: HashMap<_, _> = base
        .entries
        .iter()
        .enumerate()
        .map(|(position, entry)| (entry.case.key(), position))
        .collect();
    new.entries.iter().map(|entry| positions.get(&entry.case.key()).copied()).collect()
}

/// The tolerance is the new run's. Each case on both sides is one comparison of times.
pub fn timing_test(new: &Run, matches: &[Option<usize>]) -> Test {
    Test::new(new.experiment.tolerance.time, matches.iter().flatten().count())
}

impl<'a> Diff<'a> {
    pub fn new(base: &'a Run, new: &'a Run, allowance: Option<&'a Allowance>) -> Self {
        let pairs =
            |one: &Run, other: &Run| one.info.paired_with.as_ref() == Some(&other.info.uuid);
        let mut diff = Self {
            base,
            new,
            interleaved: pairs(base, new) || pairs(new, base),
            changes: Vec::new(),
            forecasts: Vec::new(),
            counts: Counts::default(),
            warnings: warnings::of(base, new),
            allowance,
            broke: false,
            listed: HashSet::new(),
        };
        let matches = match_cases(base, new);
        diff.compare_cases(&matches);
        if base.is_prediction() == new.is_prediction() {
            diff.compare_verdicts(&matches);
        }
        let size = |change: &Change| change.relative.map_or(f64::INFINITY, f64::abs);
        diff.changes.sort_by(|a, b| {
            (a.standing, a.aspect).cmp(&(b.standing, b.aspect)).then(size(b).total_cmp(&size(a)))
        });
        diff
    }

    pub fn conclusion(&self) -> Conclusion {
        match self.counts {
            _ if self.broke => Conclusion::Broken,
            Counts { compared: 0, .. } => Conclusion::Broken,
            Counts { regressions: 0, .. } => Conclusion::Passed,
            _ => Conclusion::Failed,
        }
    }

    /// Lists a change, and gives its standing once `--allow` has had its say.
    fn add(&mut self, mut change: Change<'a>, metric: Option<&str>) -> Standing {
        let covers = |allowance: &Allowance| {
            change.case.map_or(allowance.cases == Selector::default(), |case| {
                allowance.cases.matches(case)
            }) && (allowance.metrics.is_empty()
                || allowance.metrics.iter().any(|allowed| Some(&**allowed) == metric))
        };
        if change.standing == Standing::Regression && self.allowance.is_some_and(covers) {
            change.standing = Standing::Allowed;
        }
        let standing = change.standing;
        *match standing {
            Standing::Regression => &mut self.counts.regressions,
            Standing::Allowed => &mut self.counts.allowed,
            Standing::Changed => &mut self.counts.changed,
            Standing::Removed => &mut self.counts.removed,
            Standing::Added => &mut self.counts.added,
            Standing::Improvement => &mut self.counts.improvements,
            Standing::Inconclusive => &mut self.counts.inconclusive,
        } += 1;
        self.changes.push(change);
        standing
    }
}

impl<'a> Change<'a> {
    fn of(standing: Standing, aspect: Aspect, case: &'a Case, subject: &'a str) -> Self {
        Self {
            standing,
            aspect,
            case: Some(case),
            subject,
            base: Side::Absent,
            new: Side::Absent,
            relative: None,
            note: Note::None,
        }
    }
}

impl Side<'_> {
    fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }
}

fn is_predicted(case: &Case) -> bool {
    case.device == DeviceKind::Virtual
}
