//! A metric over runs, and where it stepped.

use std::collections::HashMap;

use super::slowdown::{Finding, Test};
use crate::domain::case::Case;
use crate::domain::experiment::Tolerance;
use crate::domain::metric::{Better, DiffRule};
use crate::domain::run::Point;

/// One case on one kind of device, oldest point first.
pub struct Track<'a> {
    pub case: &'a Case,
    pub marks: Vec<Mark<'a>>,
}

pub struct Mark<'a> {
    pub point: &'a Point,
    /// Against the point before.
    pub relative: Option<f64>,
    /// Set where a diff of the two runs would have called it a change: whether for the worse.
    pub is_worse: Option<bool>,
}

/// `points` are in order of their runs. Runs of different experiments never share a track.
pub fn tracks<'a>(
    points: impl IntoIterator<Item = &'a Point>,
    tolerance: Tolerance,
) -> Vec<Track<'a>> {
    let (mut positions, mut groups): (HashMap<_, usize>, Vec<Vec<&Point>>) = Default::default();
    for point in points {
        let position = *positions
            .entry((&point.experiment, point.case.key(), point.case.device))
            .or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(point);
    }
    let test = Test::new(tolerance.time, groups.iter().map(|group| group.len() - 1).sum());
    let track = |group: Vec<&'a Point>| {
        let earlier = [None].into_iter().chain(group.iter().copied().map(Some));
        let mark = |(before, point): (Option<&Point>, &&'a Point)| Mark {
            point,
            relative: before
                .filter(|before| before.figure.value != 0.0)
                .map(|before| point.figure.value / before.figure.value - 1.0),
            is_worse: before.and_then(|before| step(before, point, tolerance, &test)),
        };
        Track { case: &group[0].case, marks: earlier.zip(&group).map(mark).collect() }
    };
    groups.into_iter().map(track).collect()
}

fn step(before: &Point, after: &Point, tolerance: Tolerance, test: &Test) -> Option<bool> {
    let (base, new) = (&before.figure, &after.figure);
    let has_stepped = match new.gauge.diff_rule() {
        DiffRule::Timed if before.crowded || after.crowded => false,
        DiffRule::Timed
            if base.few_samples || new.few_samples || !before.machine.is_like(&after.machine) =>
        {
            false
        }
        DiffRule::Timed => {
            test.apart(&[base.value], &[new.value])?.finding != Finding::Inconclusive
        }
        rule => rule.has_moved(base.value, new.value, tolerance.memory),
    };
    has_stepped.then_some((new.value > base.value) == (new.gauge.better == Better::Lower))
}
