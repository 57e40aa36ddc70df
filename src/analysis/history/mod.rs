//! Follows a metric over runs, and marks where it stepped: where a diff would find a change.

#[cfg(test)]
mod tests;

use std::collections::HashMap;

use super::diff::{ChangeStatus, Criteria, are_interleaved, is_comparable, match_cases};
use crate::domain::case::Case;
use crate::domain::metric::Measurement;
use crate::domain::record::Record;
use crate::domain::run::Run;
use crate::domain::selector::Selector;

/// The values of one case of one experiment, on one kind of device.
pub struct Track<'a> {
    pub experiment: &'a str,
    pub case: &'a Case,
    /// In the order of their runs. There is at least one.
    pub points: Vec<TrackPoint<'a>>,
}

impl Track<'_> {
    pub fn has_stepped(&self) -> bool {
        self.points.iter().any(|point| point.step.is_some())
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
}

/// Which way a value changed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Worse,
    Better,
}

/// A track for each case that `filter` selects and that has the metric. `runs` are in the order in
/// which to follow them. Each must have all of its cases, since their number affects a diff.
pub fn tracks<'a>(runs: &'a [Run], metric: &str, filter: &Selector) -> Vec<Track<'a>> {
    let mut tracks: Vec<Track> = Vec::new();
    let mut track_indexes = HashMap::new();
    for (run_index, run) in runs.iter().enumerate() {
        let experiment = run.experiment.name.as_str();
        let mut step_finder = StepFinder::new(run, &runs[..run_index]);
        for (case, record) in run.records() {
            let Some(figure) = record.get(metric) else { continue };
            if !filter.matches(case) {
                continue;
            }
            let key = (experiment, case.key(), case.device);
            let track_index = *track_indexes.entry(key).or_insert(tracks.len());
            if track_index == tracks.len() {
                tracks.push(Track { experiment, case, points: Vec::new() });
            }
            let points = &mut tracks[track_index].points;
            let mut point =
                TrackPoint { run, run_index, record, figure, relative: None, step: None };
            step_finder.mark(&mut point, points);
            points.push(point);
        }
    }
    tracks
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
        let Some(previous) = previous_point(earlier) else { return };
        point.relative = relative_change(previous.figure, point.figure);
        point.step = self.step_between(previous, point);

        // Pairs can show a slowdown that is too small to show between separate runs.
        if point.step.is_none()
            && let Some(partner) = self.partner_since_last_step(earlier)
            && let Some(step) = self.step_between(partner, point)
        {
            point.relative = relative_change(partner.figure, point.figure);
            point.step = Some(step);
        }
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
        let criteria = self
            .criteria
            .entry(base.run_index)
            .or_insert_with(|| Criteria::new(base.run, new.run, &match_cases(base.run, new.run)));
        let change = criteria.compare(&new.figure.gauge.metric, base.record, new.record)?;
        match change.status {
            ChangeStatus::Regression => Some(Step::Worse),
            ChangeStatus::Improvement => Some(Step::Better),
            _ => None,
        }
    }
}

/// The point to compare the next one with. A diff ignores the figures of a case that crashed, so
/// such a point is passed over. Otherwise it would hide a step from the runs on either side of it.
fn previous_point<'p, 'a>(earlier: &'p [TrackPoint<'a>]) -> Option<&'p TrackPoint<'a>> {
    let comparable =
        earlier.iter().rfind(|point| is_comparable(point.record.outcome, &point.figure.gauge));
    comparable.or(earlier.last())
}

/// Positive for a value that rose, even from below zero.
fn relative_change(base: &Measurement, new: &Measurement) -> Option<f64> {
    if base.value == 0.0 || base.gauge.unit != new.gauge.unit {
        return None;
    }
    let ratio = new.value / base.value;
    Some(if base.value > 0.0 { ratio - 1.0 } else { 1.0 - ratio })
}
