//! Follows a metric over runs, and marks where it stepped: where a diff would find a change, from
//! the run before or, after slow creep, from an earlier one.

#[cfg(test)]
mod tests;

use std::collections::HashMap;

use super::diff::{ChangeStatus, Criteria, are_interleaved, is_comparable, match_cases};
use crate::domain::case::{Case, CaseKey, DeviceKind};
use crate::domain::metric::Measurement;
use crate::domain::named::named_enum;
use crate::domain::note::Note;
use crate::domain::record::Record;
use crate::domain::run::Run;
use crate::domain::selector::Selector;

/// The values of one case of one experiment, on one kind of device.
pub struct Track<'a> {
    pub experiment: &'a str,
    /// As the latest run has it.
    pub case: &'a Case,
    /// In the order of their runs. There is at least one.
    pub points: Vec<TrackPoint<'a>>,
}

impl Track<'_> {
    pub fn has_stepped(&self) -> bool {
        self.points.iter().any(|point| point.step.is_some())
    }

    pub fn has_crept(&self) -> bool {
        self.points.iter().any(|point| point.creep.is_some())
    }
}

/// A case's value in one run.
pub struct TrackPoint<'a> {
    pub run: &'a Run,
    /// The position of `run` among the runs of the history.
    run_index: usize,
    record: &'a Record,
    pub figure: &'a Measurement,
    /// 0.1 for a value 10% above that of the earlier point with which it was compared.
    pub relative: Option<f64>,
    pub step: Option<Step>,
    /// Present if the step is the sum of changes that were each too small to count.
    pub creep: Option<Creep>,
}

/// How far a value has drifted since its last sudden step, or since its first run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Creep {
    /// The id of that run.
    pub since_run: u64,
    /// 0.3 for a value 30% above the one there.
    pub relative: Option<f64>,
}

impl TrackPoint<'_> {
    /// The reasons to doubt its case's figures.
    pub fn doubts(&self) -> impl Iterator<Item = &Note> {
        self.record.notes.iter().filter(|note| note.casts_doubt())
    }

    fn does_less_than(&self, earlier: &TrackPoint) -> bool {
        let mut notes = self.record.notes.iter().filter(|note| note.tells_of_less_work());
        notes.any(|note| earlier.record.note_of_kind(note.kind).is_none())
    }

    fn is_comparable(&self) -> bool {
        is_comparable(self.record.outcome, &self.figure.gauge)
    }
}

named_enum! {
    /// Which way a value changed.
    Step as "step" {
        Worse = "worse",
        Better = "better",
    }
}

/// A track for each case that `filter` selects and that has the metric. `runs` are in the order in
/// which to follow them. Each must have all of its cases, since their number affects a diff.
pub fn tracks<'a>(runs: &'a [Run], metric: &str, filter: &Selector) -> Vec<Track<'a>> {
    let mut tracks: Vec<Track> = Vec::new();
    let mut track_indexes: HashMap<TrackKey, usize> = HashMap::new();
    for (run_index, run) in runs.iter().enumerate() {
        let earlier_runs = &runs[..run_index];
        let mut step_finder = StepFinder::new(run, earlier_runs);
        for (entry, earlier_case) in run.entries.iter().zip(cases_in_run_before(run, earlier_runs))
        {
            let case = &entry.case;
            let Some(record) = &entry.record else { continue };
            let Some(figure) = record.get(metric) else { continue };
            if !filter.matches(case) {
                continue;
            }
            // A case keeps its track when its model gains or loses a sweep axis.
            let inherited =
                earlier_case.and_then(|case| track_indexes.get(&TrackKey::of(run, case)));
            let index_if_new = inherited.copied().unwrap_or(tracks.len());
            let index = *track_indexes.entry(TrackKey::of(run, case)).or_insert(index_if_new);
            if index == tracks.len() {
                tracks.push(Track { experiment: &run.experiment.name, case, points: Vec::new() });
            }

            let track = &mut tracks[index];
            let mut point = TrackPoint {
                run,
                run_index,
                record,
                figure,
                relative: None,
                step: None,
                creep: None,
            };
            step_finder.mark(&mut point, &track.points);
            track.points.push(point);
            track.case = case;
        }
    }
    tracks
}

#[derive(PartialEq, Eq, Hash)]
struct TrackKey<'a> {
    experiment: &'a str,
    case: CaseKey<'a>,
    device: DeviceKind,
}

impl<'a> TrackKey<'a> {
    fn of(run: &'a Run, case: &'a Case) -> Self {
        Self { experiment: &run.experiment.name, case: case.key(), device: case.device }
    }
}

/// For each case of `run`, the same case in the latest earlier run of its experiment and device.
fn cases_in_run_before<'a>(run: &Run, earlier_runs: &'a [Run]) -> Vec<Option<&'a Case>> {
    let before = earlier_runs.iter().rfind(|other| {
        other.experiment.name == run.experiment.name && other.info.device == run.info.device
    });
    let Some(before) = before else { return vec![None; run.entries.len()] };
    let mut cases = Vec::new();
    for (entry, position) in run.entries.iter().zip(match_cases(before, run)) {
        let case = position.map(|position| &before.entries[position].case);
        cases.push(case.filter(|case| case.device == entry.case.device));
    }
    cases
}

/// Compares the points of one run with those of earlier runs.
struct StepFinder {
    /// The index of the earlier run that this one was interleaved with, under `--against`.
    partner_index: Option<usize>,
    /// The criteria of a diff against each earlier run that was needed so far, by its index.
    criteria: HashMap<usize, Criteria>,
}

impl StepFinder {
    fn new(run: &Run, earlier_runs: &[Run]) -> Self {
        let partner_index = earlier_runs.iter().rposition(|other| are_interleaved(other, run));
        Self { partner_index, criteria: HashMap::new() }
    }

    /// Fills in a point's relative change and its step, given the earlier points of its track.
    fn mark(&mut self, point: &mut TrackPoint, earlier: &[TrackPoint]) {
        // A diff ignores the figures of a case that crashed, so such a point is passed over.
        // Otherwise it would hide a step from the runs on either side of it.
        if !point.is_comparable() {
            return;
        }
        let Some(previous) = earlier.iter().rfind(|point| point.is_comparable()) else { return };
        point.relative = point.figure.change_from(previous.figure);
        point.step = self.step_between(previous, point);

        // Pairs can show a slowdown that is too small to show between separate runs.
        if point.step.is_none()
            && let Some(partner) = self.partner_since_last_step(earlier)
            && let Some(step) = self.step_between(partner, point)
        {
            point.relative = point.figure.change_from(partner.figure);
            point.step = Some(step);
        }

        if point.step.is_none() {
            self.mark_creep(point, earlier);
        }
    }

    /// Compares a point with the last one that was marked, or else with the first. Changes that
    /// are each within the tolerance add up to a step from there.
    fn mark_creep(&mut self, point: &mut TrackPoint, earlier: &[TrackPoint]) {
        let last_marked = earlier.iter().rfind(|point| point.step.is_some());
        let first = earlier.iter().find(|point| point.is_comparable());
        let Some(anchor) = last_marked.or(first) else { return };
        let Some(step) = self.step_between(anchor, point) else { return };

        let last_sudden =
            earlier.iter().rfind(|point| point.step.is_some() && point.creep.is_none());
        let mut origin = last_sudden.or(first).unwrap_or(anchor);
        // After a turn, the whole way may be an improvement although its last part is not.
        if self.step_between(origin, point) != Some(step) {
            origin = anchor;
        }
        let relative = point.figure.change_from(origin.figure);
        point.step = Some(step);
        point.creep = Some(Creep { since_run: origin.run.info.id, relative });
    }

    /// The point of the interleaved run, unless a later point has a step. That would be the same
    /// step, and repeating `--against` must not mark it again.
    fn partner_since_last_step<'p, 'a>(
        &self,
        earlier: &'p [TrackPoint<'a>],
    ) -> Option<&'p TrackPoint<'a>> {
        let partner_index = self.partner_index?;
        let position = earlier.iter().rposition(|point| point.run_index == partner_index)?;
        if earlier[position + 1..].iter().any(|point| point.step.is_some()) {
            return None;
        }
        Some(&earlier[position])
    }

    fn step_between(&mut self, base: &TrackPoint, new: &TrackPoint) -> Option<Step> {
        let criteria = self.criteria.entry(base.run_index).or_insert_with(|| {
            Criteria::new(base.run, new.run, &match_cases(base.run, new.run), 0)
        });
        let change = criteria.compare(&new.figure.gauge.metric, base.record, new.record)?;
        match change.status {
            ChangeStatus::Regression => Some(Step::Worse),
            ChangeStatus::Improvement if new.does_less_than(base) => Some(Step::Worse),
            ChangeStatus::Improvement => Some(Step::Better),
            _ => None,
        }
    }
}
