//! What a template needs to draw a case's flame graph, and its memory over one step.

use std::cmp::Reverse;

use serde::Serialize;

use super::tree::{self, Node};
use crate::domain::explanation::{Activity, Explanation};
use crate::domain::run::Entry;
use crate::domain::units::{Unit, bytes};
use crate::report::table::{Cell, Table};

/// Narrower boxes are joined, which keeps a page small.
const MIN_SHARE: f64 = 0.002;

#[derive(Serialize)]
pub struct PeakFigure {
    title: String,
    warnings: Vec<String>,
    /// The root of the flame graph.
    flame: FlameBox,
    /// The same as far as its first level, for a page that cannot draw.
    categories: Table,
    timeline: Vec<TimelineBar>,
    /// The phases that the timeline has, for its legend.
    phases: Vec<Phase>,
    peak: String,
    /// From 0 to 100, along the timeline.
    peak_at: f64,
}

#[derive(Serialize)]
struct FlameBox {
    name: String,
    /// With its place, size and share.
    description: String,
    /// In percent of its parent.
    width: f64,
    children: Vec<FlameBox>,
}

#[derive(Serialize)]
struct TimelineBar {
    /// In percent of the peak.
    height: f64,
    color: usize,
    text: String,
}

#[derive(Serialize)]
struct Phase {
    name: Activity,
    color: usize,
}

/// Those of the `max_figures` cases with the highest peaks, the highest first.
pub fn figures(entries: &[Entry], max_figures: usize) -> Vec<PeakFigure> {
    let mut explained = Vec::new();
    for entry in entries {
        if let Some(record) = &entry.record
            && let Some(explanation) = record.explanation.as_deref()
        {
            explained.push((&entry.case, record, explanation));
        }
    }
    explained.sort_by_key(|(_, _, explanation)| Reverse(explanation.total()));

    let mut figures = Vec::new();
    for (case, record, explanation) in explained.into_iter().take(max_figures) {
        let mut root = Node::root(explanation);
        let total = root.bytes;
        let categories = Table::of(&root.children, usize::MAX, |node| {
            vec![
                ("Held by", Cell::text(&node.name)),
                ("Memory", Cell::amount(&Unit::Bytes, Some(node.bytes as f64))),
                ("Largest part", Cell::optional_text(largest_part(node))),
            ]
        });
        root.join_small_owners((MIN_SHARE * total as f64) as u64);
        let points = explanation.curve.len().max(1) as f64;
        let doubts = record.notes.iter().filter(|note| note.casts_doubt());
        figures.push(PeakFigure {
            title: tree::headline(case, explanation),
            warnings: doubts.map(ToString::to_string).collect(),
            flame: flame_box(&root, total, total),
            categories,
            timeline: timeline(explanation),
            phases: phases(explanation),
            peak: bytes(total),
            peak_at: percent(explanation.peak_position().unwrap_or(0) as f64 + 0.5, points),
        });
    }
    figures
}

/// Follows the largest child to its end.
fn largest_part(category: &Node) -> Option<String> {
    let mut node = category.children.first()?;
    while let Some(child) = node.children.first() {
        node = child;
    }
    Some(format!("{}: {}", full_name(node), bytes(node.bytes)))
}

fn full_name(node: &Node) -> String {
    match &node.location {
        Some(location) => format!("{} at {location}", node.name),
        None => node.name.clone(),
    }
}

fn flame_box(node: &Node, parent_bytes: u64, total: u64) -> FlameBox {
    let share = 100.0 * node.bytes as f64 / total.max(1) as f64;
    let line = node.location.as_ref().and_then(|location| location.rsplit_once(':'));
    FlameBox {
        name: line.map_or_else(|| node.name.clone(), |(_, line)| format!("{}:{line}", node.name)),
        description: format!("{}: {}, {share:.1}% of the peak", full_name(node), bytes(node.bytes)),
        width: percent(node.bytes as f64, parent_bytes.max(1) as f64),
        children: node.children.iter().map(|child| flame_box(child, node.bytes, total)).collect(),
    }
}

fn timeline(explanation: &Explanation) -> Vec<TimelineBar> {
    let peak = explanation.total().max(1) as f64;
    let bars = explanation.curve.iter().map(|point| TimelineBar {
        height: percent(point.bytes as f64, peak),
        color: point.activity as usize,
        text: format!("{} {}", bytes(point.bytes), point.activity.during()),
    });
    bars.collect()
}

fn phases(explanation: &Explanation) -> Vec<Phase> {
    let mut activities: Vec<Activity> = explanation.curve.iter().map(|it| it.activity).collect();
    activities.sort();
    activities.dedup();
    activities.into_iter().map(|name| Phase { name, color: name as usize }).collect()
}

/// Rounded down, so that the parts of a whole never overflow it.
fn percent(part: f64, whole: f64) -> f64 {
    (part / whole * 1e4).floor() / 100.0
}
