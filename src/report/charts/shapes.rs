//! Charts as positions in a 460 by 280 picture, which a template draws as SVG.

use serde::Serialize;

use super::axis::{Axis, Scale, Tick, pixel};
use crate::domain::units::Unit;

const LEFT: f64 = 72.0;
const RIGHT: f64 = 448.0;
const TOP: f64 = 14.0;
const BOTTOM: f64 = 238.0;
/// More lines, or points on one, than this could not be told apart.
const MAX_LINES: usize = 12;
const MAX_POINTS: usize = 64;
const LABEL_HEIGHT: f64 = 13.0;

#[derive(Default, Serialize)]
pub struct Chart {
    title: String,
    x_title: &'static str,
    x_ticks: Vec<Tick>,
    y_ticks: Vec<Tick>,
    lines: Vec<Line>,
    bars: Vec<Bar>,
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
    /// Absent where it would run into the label above.
    text: Option<String>,
    is_first: bool,
}

/// What a chart of lines shows.
pub struct Plot {
    pub title: String,
    pub x_title: &'static str,
    pub x: (Scale, Unit),
    pub y: (Scale, Unit),
    /// The names along an ordinal x axis.
    pub names: Vec<String>,
    /// Horizontal lines, from the highest.
    pub limits: Vec<(f64, String)>,
}

fn upward(scale: Scale, unit: Unit, values: impl Iterator<Item = f64> + Clone) -> Axis {
    Axis::new(scale, unit, values, (BOTTOM, TOP))
}

impl Plot {
    /// Absent if no line has two points.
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
        drawn.iter().find(|line| line.points.len() > 1)?;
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
        let mut labelled = f64::NEG_INFINITY;
        let limit = |(index, (value, text)): (usize, (f64, String))| {
            let y = y.position(value);
            let has_room = y - labelled >= LABEL_HEIGHT;
            labelled = if has_room { y } else { labelled };
            Limit { y, text: has_room.then_some(text), is_first: index == 0 }
        };
        let named = self.names.iter().enumerate().step_by(self.names.len().div_ceil(5).max(1));
        Some(Chart {
            title: self.title,
            x_title: self.x_title,
            x_ticks: if self.names.is_empty() {
                x.ticks()
            } else {
                named.map(|(index, name)| x.tick(index as f64, name.clone())).collect()
            },
            y_ticks: y.ticks(),
            limits: self.limits.into_iter().enumerate().map(limit).collect(),
            legend: drawn.iter().map(|line| line.key.clone()).collect(),
            lines: drawn,
            omitted: lines.count(),
            bars: Vec::new(),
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
