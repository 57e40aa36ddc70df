//! The regressions between the good and the bad commit, which each commit between is checked for.

use std::collections::{HashMap, HashSet};

use super::candidates::CommitVerdict;
use crate::analysis::diff::{Aspect, Change, ChangeStatus, Diff, GapCause, Side, match_cases};
use crate::domain::case::Case;
use crate::domain::note::NoteKind;
use crate::domain::record::Outcome;

/// Identifies a regression in any diff against the good commit.
#[derive(PartialEq, Eq, Hash)]
struct Regression {
    /// By the good commit's name for it, since a later one may sweep other params.
    case: Option<String>,
    aspect: Aspect,
    /// For an outcome, the new one. A commit that crashes is not one that runs out of memory.
    subject: String,
}

pub struct Watch {
    regressions: HashSet<Regression>,
    /// The cases that have to run, as both ends have them. Absent if that is all.
    pub cases: Option<Vec<Case>>,
}

impl Watch {
    /// Absent if the diff has no regression.
    pub fn of(diff: &Diff) -> Option<Self> {
        let good_cases = good_cases(diff);
        let mut regressions = HashSet::new();
        let mut cases = Vec::new();
        let mut needs_every_case = false;
        for change in regressions_of(diff) {
            if let Some(case) = change.case {
                cases.push(case.clone());
                cases.extend(good_cases.get(&case.to_string()).map(|&good| good.clone()));
            }
            needs_every_case |= change.case.is_none() || compares_cases(diff, change);
            regressions.insert(identify(change, &good_cases));
        }
        let cases = if needs_every_case { None } else { Some(cases) };
        if regressions.is_empty() { None } else { Some(Self { regressions, cases }) }
    }

    /// The verdict on the diff's new side. An error says why it has to be skipped.
    pub fn judge(&self, diff: &Diff) -> Result<CommitVerdict, String> {
        let good_cases = good_cases(diff);
        let watched_in = |case: &Case| {
            let name = good_name(case, &good_cases);
            self.regressions.iter().filter(move |watched| watched.case.as_ref() == Some(&name))
        };
        for (case, record) in diff.new.records() {
            if let Some(note) = record.note_of_kind(NoteKind::SharedCode) {
                return Err(format!("in {case}, {note}"));
            }
        }
        if regressions_of(diff).any(|it| self.regressions.contains(&identify(it, &good_cases))) {
            return Ok(CommitVerdict::Bad);
        }

        for (case, record) in diff.new.records() {
            // Without a figure, an `oom` shows neither that the peak grew nor that it did not.
            let has_figures = record.outcome.is_result() && !record.measurements.is_empty();
            let lacks_watched_figure = watched_in(case).any(|watched| {
                watched.aspect == Aspect::Metric && record.get(&watched.subject).is_none()
            });
            let is_unusable =
                !has_figures || (record.outcome != Outcome::Ok && lacks_watched_figure);
            if is_unusable && watched_in(case).next().is_some() {
                let reason = record.reason.as_deref().unwrap_or("no reason was given");
                return Err(format!("{case} ended as {}: {reason}", record.outcome));
            }
        }
        // A commit that lacks a threshold does not fail it.
        for gap in diff.gaps.iter().filter(|gap| gap.cause != GapCause::VerdictGone) {
            if let Some(case) = gap.case
                && watched_in(case).any(|watched| gap.metric.is_none_or(|it| it == watched.subject))
            {
                return Err(format!("{case} could not be compared ({})", gap.cause));
            }
        }
        Ok(CommitVerdict::Good)
    }
}

fn regressions_of<'a>(diff: &'a Diff) -> impl Iterator<Item = &'a Change<'a>> {
    diff.changes.iter().filter(|change| change.status == ChangeStatus::Regression)
}

/// Whether it is a verdict on one case against another, which then has to run too.
fn compares_cases(diff: &Diff, change: &Change) -> bool {
    let mut thresholds = diff.new.experiment.thresholds.iter();
    change.aspect == Aspect::Verdict
        && thresholds
            .any(|threshold| threshold.name == change.subject && threshold.versus.is_some())
}

/// The base's case for each that the new side has, by the new side's name.
fn good_cases<'a>(diff: &Diff<'a>) -> HashMap<String, &'a Case> {
    let mut cases = HashMap::new();
    for (entry, position) in diff.new.entries.iter().zip(match_cases(diff.base, diff.new)) {
        if let Some(position) = position {
            cases.insert(entry.case.to_string(), &diff.base.entries[position].case);
        }
    }
    cases
}

fn good_name(case: &Case, good_cases: &HashMap<String, &Case>) -> String {
    let name = case.to_string();
    good_cases.get(&name).map_or(name, ToString::to_string)
}

fn identify(change: &Change, good_cases: &HashMap<String, &Case>) -> Regression {
    let subject = match (change.aspect, &change.new) {
        (Aspect::Outcome, Side::Text(outcome)) => outcome.clone(),
        _ => change.subject.into(),
    };
    let case = change.case.map(|case| good_name(case, good_cases));
    Regression { case, aspect: change.aspect, subject }
}
