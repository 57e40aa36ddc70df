//! Charts of a model's quality against how many low-rank fragments of its weights are loaded.

use super::layout::{AxisKind, Chart, DataPoint, LegendEntry, Line, LineChart, Scale};
use super::values::{line_per_series, positive_figure};
use crate::domain::case::{Case, show};
use crate::domain::metric::Metric;
use crate::domain::run::Entry;
use crate::domain::units::Unit;
use crate::kinds;

/// How close a matrix is to the original, for a model that sweeps the number of fragments.
/// Cases share a line if they have the same precision, and agree in the other swept params.
pub fn cosine(entries: &[Entry]) -> Option<Chart> {
    let fragments_param = kinds::traits(&entries.first()?.case.definition.kind).fragments_param?;

    let mut lines: Vec<Line> = Vec::new();
    for entry in entries {
        let Some(point) = cosine_point(entry, fragments_param) else { continue };
        let name = line_name(&entry.case, fragments_param);
        if let Some(line) = lines.iter_mut().find(|line| line.legend.name == name) {
            let sorted_position = line.points.partition_point(|other| other.x < point.x);
            line.points.insert(sorted_position, point);
        } else {
            let color = lines.len();
            lines.push(Line { legend: LegendEntry::solid(name, color), points: vec![point] });
        }
    }
    against_fragments("Cosine against fragments", Scale::Linear).lay_out(lines)
}

fn cosine_point(entry: &Entry, fragments_param: &str) -> Option<DataPoint> {
    let fragments = entry.case.definition.params.get(fragments_param)?.as_f64()?;
    let cosine = positive_figure(entry, Metric::WeightCosine)?;
    Some(DataPoint::new(fragments, cosine.value, format!("{}: {}", entry.case, cosine.text())))
}

/// The precision, and every swept param but the one on the x axis: "f32 rank=64".
fn line_name(case: &Case, fragments_param: &str) -> String {
    let mut name = case.precision.to_string();
    for (param, value) in case.definition.swept_params() {
        if param != fragments_param {
            name += &format!(" {param}={}", show(value));
        }
    }
    name
}

/// How well a model predicts a text, each time that more of its fragments have arrived.
pub fn perplexity(entries: &[Entry]) -> Option<Chart> {
    let lines = line_per_series(entries, |series| perplexity_points(&series[0]));
    against_fragments("Perplexity as fragments arrive", Scale::Logarithmic).lay_out(lines)
}

fn perplexity_points(entry: &Entry) -> Vec<DataPoint> {
    let Some(record) = &entry.record else { return Vec::new() };
    let mut points = Vec::new();
    for level in &record.curves.levels {
        let perplexity = Unit::Ratio.format(level.perplexity);
        let tooltip = format!("{}: {perplexity} with {} fragments", entry.case, level.loaded);
        points.push(DataPoint::new(level.loaded as f64, level.perplexity, tooltip));
    }
    points
}

fn against_fragments(title: &str, y_scale: Scale) -> LineChart {
    LineChart {
        title: title.into(),
        x_title: "fragments loaded",
        x_axis: AxisKind::linear(Unit::Ratio),
        y_axis: AxisKind { scale: y_scale, unit: Unit::Ratio },
        x_names: Vec::new(),
        limits: Vec::new(),
    }
}
