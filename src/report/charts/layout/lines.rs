//! Lays out a line chart.

use super::axis::{Axis, AxisKind};
use super::chart::{CHARACTER_WIDTH, Chart, DataPoint, Limit, Line, Tick, thin_out};

// A reader could not tell more than these apart.
const MAX_LINES: usize = 14;
const MAX_POINTS_PER_LINE: usize = 64;
const MAX_X_NAMES: usize = 5;
const LABEL_HEIGHT: f64 = 13.0;

/// A line chart, less its lines.
pub struct LineChart {
    pub title: String,
    pub x_title: &'static str,
    pub x_axis: AxisKind,
    pub y_axis: AxisKind,
    /// Names to write along the x axis. If there are none, it gets numbers.
    pub x_names: Vec<NamedValue>,
    /// Horizontal lines, highest first.
    pub limits: Vec<NamedValue>,
}

/// A value on an axis, and what to call it.
pub struct NamedValue {
    pub value: f64,
    pub name: String,
}

impl LineChart {
    /// Absent if the lines show nothing to compare.
    pub fn lay_out(self, mut lines: Vec<Line>) -> Option<Chart> {
        lines.retain(|line| !line.points.is_empty());
        let omitted = lines.len().saturating_sub(MAX_LINES);
        lines.truncate(MAX_LINES);
        for line in &mut lines {
            line.points = downsample(std::mem::take(&mut line.points));
        }
        if !shows_a_comparison(&lines) {
            return None;
        }

        let points = || lines.iter().flat_map(|line| &line.points);
        let x_values: Vec<f64> = points().map(|point| point.x).collect();
        let mut y_values: Vec<f64> = points().map(|point| point.y).collect();
        y_values.extend(self.limits.iter().map(|limit| limit.value));
        let x_axis = Axis::horizontal(self.x_axis, &x_values);
        let y_axis = Axis::vertical(self.y_axis, &y_values);

        for point in lines.iter_mut().flat_map(|line| &mut line.points) {
            point.x = x_axis.position(point.x);
            point.y = y_axis.position(point.y);
        }
        drop_colliding_labels(&mut lines);
        Some(Chart {
            title: self.title,
            x_title: self.x_title,
            x_ticks: thin_out(x_ticks(&x_axis, self.x_names)),
            y_ticks: y_axis.ticks(),
            limits: place_limits(&y_axis, self.limits),
            legend: lines.iter().map(|line| line.legend.clone()).collect(),
            lines,
            omitted,
            ..Chart::default()
        })
    }
}

/// The legend still names a point that is left without its label.
fn drop_colliding_labels(lines: &mut [Line]) {
    let mut labelled: Vec<&DataPoint> = Vec::new();
    let reach = |point: &DataPoint| {
        let characters = point.label.as_ref().map_or(0, |label| label.chars().count());
        point.radius + characters as f64 * CHARACTER_WIDTH
    };
    for point in lines.iter_mut().flat_map(|line| &mut line.points).filter(|it| it.label.is_some())
    {
        let collides = labelled.iter().any(|other| {
            (other.x - point.x).abs() < reach(other).max(reach(point))
                && (other.y - point.y).abs() < LABEL_HEIGHT + other.radius.max(point.radius)
        });
        if collides {
            point.label = None;
        } else {
            labelled.push(point);
        }
    }
}

/// Keeps evenly spaced points of a long line, and always its last point.
fn downsample(points: Vec<DataPoint>) -> Vec<DataPoint> {
    let last = points.len() - 1;
    let stride = points.len().div_ceil(MAX_POINTS_PER_LINE);
    let mut kept = Vec::new();
    for (index, point) in points.into_iter().enumerate() {
        if index % stride == 0 || index == last {
            kept.push(point);
        }
    }
    kept
}

/// A comparison is a line of two or more points, or a labelled point beside another line's.
fn shows_a_comparison(lines: &[Line]) -> bool {
    let has_curve = lines.iter().any(|line| line.points.len() > 1);
    let has_label = lines.iter().any(|line| line.points[0].label.is_some());
    has_curve || (has_label && lines.len() > 1)
}

fn x_ticks(axis: &Axis, names: Vec<NamedValue>) -> Vec<Tick> {
    if names.is_empty() {
        return axis.ticks();
    }
    let stride = names.len().div_ceil(MAX_X_NAMES);
    let tick = |named: NamedValue| Tick { at: axis.position(named.value), text: named.name };
    names.into_iter().step_by(stride).map(tick).collect()
}

fn place_limits(y_axis: &Axis, limits: Vec<NamedValue>) -> Vec<Limit> {
    let mut placed = Vec::new();
    for (index, NamedValue { value, name }) in limits.into_iter().enumerate() {
        placed.push(Limit { y: y_axis.position(value), text: name, is_first: index == 0 });
    }
    placed
}
