//! Charts as positions in a 460 by 280 picture, which a template draws as SVG.

use serde::Serialize;

use super::axis::{Axis, Scale, Tick, pixel};
use crate::domain::units::Unit;

const LEFT: f64 = 72.0;
const RIGHT: f64 = 448.0;
const TOP: f64 = 14.0;
const BOTTOM: f64 = 238.0;
/// More lines, or points on one, than this could not be told apart.
const MAX_LINES: usize = 14;
const MAX_STACKS: usize = 8;
const MAX_POINTS: usize = 64;

#[derive(Default, Serialize)]
pub struct Chart {
    title: String,
    x_title: &'static str,
    x_ticks: Vec<Tick>,
    y_ticks: Vec<Tick>,
    lines: Vec<Line>,
    bars: Vec<Bar>,
    labels: Vec<Label>,
    limits: Vec<Limit>,
    legend: Vec<Key>,
    /// How many lines were left out.
    omitted: usize,
}

#[derive(Clone, Serialize)]
pub struct Key {
    pub name: String,
    /// Which of the page's colours, from 0.
    pub color: usize,
    pub dashed: bool,
}

#[derive(Serialize)]
struct Line {
    key: Key,
    points: Vec<Dot>,
}

/// A value to draw, before and after it has its position.
#[derive(Serialize)]
pub struct Dot {
    pub x: f64,
    pub y: f64,
    pub text: String,
    /// Drawn as a cross, apart from the line.
    pub is_missing: bool,
    pub radius: f64,
    /// Written beside it.
    pub label: Option<String>,
}

impl Dot {
    pub fn new(x: f64, y: f64, text: String) -> Self {
        Self { x, y, text, is_missing: false, radius: 3.0, label: None }
    }
}

#[derive(Serialize)]
struct Label {
    x: f64,
    y: f64,
    text: String,
}

#[derive(Serialize)]
struct Bar {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
    color: usize,
    text: String,
}

#[derive(Serialize)]
struct Limit {
    y: f64,
    text: String,
    is_first: bool,
}

/// What a chart of lines shows.
pub struct Plot {
    pub title: String,
    pub x_title: &'static str,
    pub x: (Scale, Unit),
    pub y: (Scale, Unit),
    /// The names along an ordinal x axis.
    pub names: Vec<(f64, String)>,
    /// Horizontal lines, from the highest.
    pub limits: Vec<(f64, String)>,
}

fn upward(scale: Scale, unit: Unit, values: impl Iterator<Item = f64> + Clone) -> Axis {
    Axis::new(scale, unit, values, (BOTTOM, TOP))
}

impl Plot {
    /// Absent if there is nothing to compare: no line of two points, and no two labelled ones.
    pub fn draw(self, lines: impl Iterator<Item = (Key, Vec<Dot>)>) -> Option<Chart> {
        let mut lines = lines.filter(|(_, points)| !points.is_empty());
        let thinned = |(key, points): (Key, Vec<Dot>)| {
            let (last, step) = (points.len() - 1, points.len().div_ceil(MAX_POINTS));
            let kept = points
                .into_iter()
                .enumerate()
                .filter(|(index, _)| index % step == 0 || *index == last);
            Line { key, points: kept.map(|(_, point)| point).collect() }
        };
        let mut drawn: Vec<Line> = lines.by_ref().take(MAX_LINES).map(thinned).collect();
        drawn.iter().find(|line| {
            line.points.len() > 1 || (drawn.len() > 1 && line.points[0].label.is_some())
        })?;
        let points = drawn.iter().flat_map(|line| &line.points);
        let x = Axis::new(self.x.0, self.x.1, points.clone().map(|point| point.x), (LEFT, RIGHT));
        let y = upward(
            self.y.0,
            self.y.1,
            points.map(|point| point.y).chain(self.limits.iter().map(|limit| limit.0)),
        );
        for point in drawn.iter_mut().flat_map(|line| &mut line.points) {
            (point.x, point.y) = (x.position(point.x), y.position(point.y));
        }
        let limit = |(index, (value, text)): (usize, (f64, String))| Limit {
            y: y.position(value),
            text,
            is_first: index == 0,
        };
        let named = self.names.iter().step_by(self.names.len().div_ceil(5).max(1));
        Some(Chart {
            title: self.title,
            x_title: self.x_title,
            x_ticks: if self.names.is_empty() {
                x.ticks()
            } else {
                named.map(|(at, name)| x.tick(*at, name.clone())).collect()
            },
            y_ticks: y.ticks(),
            limits: self.limits.into_iter().enumerate().map(limit).collect(),
            legend: drawn.iter().map(|line| line.key.clone()).collect(),
            lines: drawn,
            omitted: lines.count(),
            ..Chart::default()
        })
    }
}

/// Bars that stand together under one name.
pub struct Group {
    pub name: String,
    /// For each key of the legend, a value and its text.
    pub values: Vec<Option<(f64, String)>>,
}

/// Absent with no value.
pub fn bars(title: String, unit: Unit, legend: Vec<Key>, groups: &[Group]) -> Option<Chart> {
    let values = groups.iter().flat_map(|group| &group.values).flatten().map(|(value, _)| *value);
    values.clone().next()?;
    let y = upward(Scale::Linear, unit, values);
    let room = (RIGHT - LEFT) / groups.len() as f64;
    let x = Axis::new(Scale::Linear, Unit::Ratio, [1.0 / 1.1].into_iter(), (LEFT, LEFT + room));
    let width = (0.7 * room / legend.len() as f64).min(44.0);
    let mut chart = Chart { title, y_ticks: y.ticks(), ..Chart::default() };
    for (index, Group { name, values }) in groups.iter().enumerate() {
        let middle = index as f64 + 0.5;
        chart.x_ticks.push(x.tick(middle, name.clone()));
        for (slot, (key, value)) in legend.iter().zip(values).enumerate() {
            let Some((value, text)) = value else { continue };
            let (left, top) = (
                x.position(middle) + (slot as f64 - legend.len() as f64 / 2.0) * width,
                y.position(*value),
            );
            let text = format!("{name}, {}: {text}", key.name);
            chart.bars.push(Bar {
                x: pixel(left),
                y: top,
                width: pixel(width - 2.0),
                height: pixel(BOTTOM - top),
                color: key.color,
                text,
            });
        }
    }
    Some(Chart { legend, ..chart })
}

/// A bar for each group, lying down under its name, with its values end to end. Absent with no group.
pub fn stacks(
    title: String,
    unit: Unit,
    legend: Vec<Key>,
    mut groups: impl Iterator<Item = Group>,
) -> Option<Chart> {
    let drawn: Vec<Group> = groups.by_ref().take(MAX_STACKS).collect();
    drawn.first()?;
    let totals =
        drawn.iter().map(|group| group.values.iter().flatten().map(|(value, _)| value).sum());
    let x = Axis::new(Scale::Linear, unit, totals, (LEFT, RIGHT));
    let room = ((BOTTOM - TOP) / drawn.len() as f64).min(48.0);
    let mut chart =
        Chart { title, x_ticks: x.ticks(), omitted: groups.count(), ..Chart::default() };
    for (index, Group { name, values }) in drawn.iter().enumerate() {
        let (top, mut sum) = (pixel(BOTTOM - room * (drawn.len() - index) as f64), 0.0);
        chart.labels.push(Label { x: LEFT, y: top + 11.0, text: name.clone() });
        for (key, (value, text)) in
            legend.iter().zip(values).filter_map(|(key, value)| Some((key, value.as_ref()?)))
        {
            let (left, right) = (x.position(sum), x.position(sum + value));
            let (width, height, text) =
                (pixel(right - left), pixel(room - 18.0), format!("{}: {text}", key.name));
            chart.bars.push(Bar { x: left, y: top + 15.0, width, height, color: key.color, text });
            sum += value;
        }
    }
    let legend = legend
        .into_iter()
        .filter(|key| chart.bars.iter().any(|bar| bar.color == key.color))
        .collect();
    Some(Chart { legend, ..chart })
}
