//! The chart of memory through the phases of one training step.
//!
//! Phase number `n` runs from `n - 1` to `n` on the x axis. When its peak came is not known, so the
//! peak is drawn in the middle. Stage 0 of a timeline is no phase: it is the memory before the step.

use super::layout::{AxisKind, Chart, DataPoint, LineChart, NamedValue};
use super::values::line_per_series;
use crate::domain::record::Stage;
use crate::domain::run::Entry;
use crate::domain::units::{Unit, bytes};
use crate::report::select;

pub fn chart(entries: &[Entry]) -> Option<Chart> {
    let with_timeline: Vec<&Entry> =
        entries.iter().filter(|entry| !timeline(entry).is_empty()).collect();
    let largest_batch = with_timeline.iter().filter_map(|entry| entry.case.batch_size).max()?;

    let chart = LineChart {
        title: format!("One training step, at batches up to {largest_batch}"),
        x_title: "each phase's peak, then its end",
        x_axis: AxisKind::ORDINAL,
        y_axis: AxisKind::linear(Unit::Bytes),
        x_names: phase_names(timeline(with_timeline[0])),
        limits: Vec::new(),
    };
    chart.lay_out(line_per_series(entries, |series| {
        select::largest_with_breakdown(series).map(points).unwrap_or_default()
    }))
}

fn timeline(entry: &Entry) -> &[Stage] {
    match &entry.record {
        Some(record) => &record.curves.timeline,
        None => &[],
    }
}

fn middle_of_phase(number: usize) -> f64 {
    number as f64 - 0.5
}

fn phase_names(timeline: &[Stage]) -> Vec<NamedValue> {
    let mut names = Vec::new();
    for (number, stage) in timeline.iter().enumerate().skip(1) {
        names.push(NamedValue { value: middle_of_phase(number), name: stage.name.clone() });
    }
    names
}

fn points(entry: &Entry) -> Vec<DataPoint> {
    let point = |x: f64, memory: u64, when: &str| {
        DataPoint::new(x, memory as f64, format!("{}: {} {when}", entry.case, bytes(memory)))
    };
    let mut points = Vec::new();
    for (number, Stage { name, peak, end }) in timeline(entry).iter().enumerate() {
        if number == 0 {
            points.push(point(0.0, *end, "before the step"));
        } else {
            points.push(point(middle_of_phase(number), *peak, &format!("at most in {name}")));
            points.push(point(number as f64, *end, &format!("after {name}")));
        }
    }
    points
}
