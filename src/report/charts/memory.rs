//! Charts of where memory goes, and of what saving it costs.

use super::axis::Scale;
use super::shapes::{self, Chart, Dot, Group, Key, Plot};
use super::{lines, positive};
use crate::domain::metric::Metric;
use crate::domain::record::{Curves, Reading, Stage};
use crate::domain::run::Entry;
use crate::domain::units::{Unit, bytes};
use crate::report::models::{PARTS, fullest, representatives};

/// The radii of the slowest and the fastest precision.
const RADII: (f64, f64) = (3.0, 12.0);

pub fn parts(entries: &[Entry]) -> Option<Chart> {
    let key = |(color, (_, name)): (usize, &(Metric, &str))| Key {
        name: name.to_lowercase(),
        color,
        dashed: false,
    };
    let group = |entry: &Entry| Group {
        name: format!(
            "{}: {}",
            without_model(entry),
            positive(entry, Metric::PeakMemory).map(|peak| peak.text()).unwrap_or_default()
        ),
        values: PARTS
            .iter()
            .map(|(metric, _)| positive(entry, *metric).map(|part| (part.value, part.text())))
            .collect(),
    };
    shapes::stacks(
        "Where the peak goes".into(),
        Unit::Bytes,
        PARTS.iter().enumerate().map(key).collect(),
        representatives(entries).map(group),
    )
}

fn without_model(entry: &Entry) -> String {
    entry.case.to_string()[entry.case.model().len()..].trim().into()
}

/// Each phase has its peak in the middle, since when in the phase that came is not known.
pub fn timeline(entries: &[Entry]) -> Option<Chart> {
    let stages = |entry: &Entry| {
        entry.record.as_ref().map(|record| record.curves.timeline.clone()).unwrap_or_default()
    };
    let batch = entries
        .iter()
        .filter(|entry| !stages(entry).is_empty())
        .filter_map(|entry| entry.case.batch_size)
        .max()?;
    let named = entries.iter().map(stages).find(|stages| !stages.is_empty())?;
    let dots = |series: &[Entry]| {
        let Some(entry) = fullest(series) else { return Vec::new() };
        let dot = |x: f64, value: u64, when: String| {
            Dot::new(x, value as f64, format!("{}: {} {when}", entry.case, bytes(value)))
        };
        let stage = |(index, Stage { name, peak, end }): (usize, Stage)| match index {
            0 => vec![dot(0.0, end, "before the step".into())],
            _ => vec![
                dot(index as f64 - 0.5, peak, format!("at most in {name}")),
                dot(index as f64, end, format!("after {name}")),
            ],
        };
        stages(entry).into_iter().enumerate().flat_map(stage).collect()
    };
    let plot = Plot {
        title: format!("One training step, at batches up to {batch}"),
        x_title: "each phase's peak, then its end",
        x: (Scale::Ordinal, Unit::Count),
        y: (Scale::Linear, Unit::Bytes),
        names: named
            .into_iter()
            .enumerate()
            .skip(1)
            .map(|(index, stage)| (index as f64 - 0.5, stage.name))
            .collect(),
        limits: Vec::new(),
    };
    plot.draw(lines(entries, dots))
}

/// Only a soak or a leak has such a curve.
pub fn residency(entries: &[Entry]) -> Option<Chart> {
    readings(
        entries,
        |curves| &curves.residency,
        "Resident memory from step to step",
        "steps after warm-up",
    )
}

pub fn context(entries: &[Entry]) -> Option<Chart> {
    readings(entries, |curves| &curves.context, "Memory as the context grows", "tokens of context")
}

fn readings(
    entries: &[Entry],
    curve: fn(&Curves) -> &Vec<Reading>,
    title: &str,
    x_title: &'static str,
) -> Option<Chart> {
    let dots = |series: &[Entry]| {
        let mut curves = series
            .iter()
            .filter_map(|entry| Some((&entry.case, curve(&entry.record.as_ref()?.curves))));
        let Some((case, curve)) = curves.rfind(|(_, curve)| !curve.is_empty()) else {
            return Vec::new();
        };
        let text = |step, live| format!("{case}: {} at {step} {x_title}", bytes(live));
        curve
            .iter()
            .map(|at| Dot {
                radius: 1.5,
                ..Dot::new(at.step as f64, at.bytes as f64, text(at.step, at.bytes))
            })
            .collect()
    };
    let plot = Plot {
        title: title.into(),
        x_title,
        x: (Scale::Linear, Unit::Ratio),
        y: (Scale::Linear, Unit::Bytes),
        names: Vec::new(),
        limits: Vec::new(),
    };
    plot.draw(lines(entries, dots))
}

/// `compared` are the precisions of one case.
pub fn trade_off(compared: &[&Entry]) -> Option<Chart> {
    let speed = |entry: &Entry| positive(entry, Metric::Throughput).cloned();
    let fastest = compared
        .iter()
        .filter_map(|entry| speed(entry))
        .map(|speed| speed.value)
        .fold(0.0, f64::max);
    let point = |(color, entry): (usize, &&Entry)| {
        let error = entry.record.as_ref()?.get("output_error")?;
        let (peak, speed) = (positive(entry, Metric::PeakMemory)?, speed(entry)?);
        let dot = Dot::new(
            peak.value,
            error.value,
            format!("{}: {}, error {}, {}", entry.case, peak.text(), error.text(), speed.text()),
        );
        let key = Key {
            name: format!("{} {}", entry.case.precision, speed.text()),
            color: color % super::COLORS,
            dashed: false,
        };
        let radius = (RADII.1 * (speed.value / fastest).sqrt()).max(RADII.0).round();
        Some((key, vec![Dot { radius, label: Some(entry.case.precision.to_string()), ..dot }]))
    };
    let plot = Plot {
        title: format!("Error, memory and speed at batch {}", compared.first()?.case.batch_size?),
        x_title: "peak memory; a larger dot is faster",
        x: (Scale::Logarithmic, Unit::Bytes),
        y: (Scale::Linear, Unit::Fraction),
        names: Vec::new(),
        limits: Vec::new(),
    };
    plot.draw(compared.iter().enumerate().filter_map(point))
}
