//! Charts that compare a model's precisions at one batch size.

use super::layout::{
    AxisKind, BarChart, BarGroup, COLOR_COUNT, Chart, DataPoint, LegendEntry, Line, LineChart,
};
use super::values::{bar_value, positive_figure};
use crate::domain::metric::Metric;
use crate::domain::run::{Entry, by_mode};
use crate::domain::units::Unit;
use crate::report::select;

// In the trade-off chart, the fastest precision's point has the largest radius.
const MIN_RADIUS: f64 = 3.0;
const MAX_RADIUS: f64 = 12.0;

/// One case for each precision, from the model's first definition and mode that has several.
pub fn cases_to_compare(entries: &[Entry]) -> Vec<&Entry> {
    for group in by_mode(entries) {
        let compared = select::precisions_at_common_batch(group);
        if !compared.is_empty() {
            return compared;
        }
    }
    Vec::new()
}

/// A metric that gets a bar for each precision.
struct BarMetric {
    metric: Metric,
    name: &'static str,
}

pub fn memory(compared: &[&Entry]) -> Option<Chart> {
    let weights = BarMetric { metric: Metric::WeightMemory, name: "weights" };
    let peak = BarMetric { metric: Metric::PeakMemory, name: "peak" };
    bars_by_precision("Memory", compared, &[weights, peak])
}

pub fn latency(compared: &[&Entry]) -> Option<Chart> {
    let latency = BarMetric { metric: Metric::Latency, name: "latency" };
    bars_by_precision("Latency", compared, &[latency])
}

fn bars_by_precision(subject: &str, compared: &[&Entry], bars: &[BarMetric]) -> Option<Chart> {
    let case = &compared.first()?.case;
    let batch_size = case.batch_size?;
    let variant = case.definition.variant();
    let title = format!("{subject} by precision: {}, batch {batch_size} {variant}", case.mode);

    // The first colours stand for precisions in the other charts, so these bars take the last ones.
    let first_color = COLOR_COUNT - bars.len();
    let mut legend = Vec::new();
    for (index, bar) in bars.iter().enumerate() {
        legend.push(LegendEntry::solid(bar.name.into(), first_color + index));
    }

    let mut groups = Vec::new();
    for entry in compared {
        let values = bars.iter().map(|bar| bar_value(entry, bar.metric)).collect();
        groups.push(BarGroup { name: entry.case.precision.to_string(), values });
    }

    let unit = bars[0].metric.unit();
    BarChart { title: title.trim_end().into(), unit, legend, groups }.lay_out_grouped()
}

/// Error against peak memory, with a point for each precision. A point's area shows its throughput.
pub fn trade_off(compared: &[&Entry]) -> Option<Chart> {
    let batch_size = compared.first()?.case.batch_size?;
    let best_throughput = compared
        .iter()
        .filter_map(|entry| positive_figure(entry, Metric::Throughput))
        .map(|throughput| throughput.value)
        .fold(0.0, f64::max);

    let mut lines = Vec::new();
    for (color, entry) in compared.iter().enumerate() {
        if let Some(line) = trade_off_point(entry, color, best_throughput) {
            lines.push(line);
        }
    }

    let chart = LineChart {
        title: format!("Error, memory and speed at batch {batch_size}"),
        x_title: "peak memory; a larger dot is faster",
        x_axis: AxisKind::logarithmic(Unit::Bytes),
        y_axis: AxisKind::linear(Unit::Fraction),
        x_names: Vec::new(),
        limits: Vec::new(),
    };
    chart.lay_out(lines)
}

/// The point is a line of its own, so that it gets its own colour and entry in the legend.
fn trade_off_point(entry: &Entry, color: usize, best_throughput: f64) -> Option<Line> {
    let case = &entry.case;
    let error = entry.figure(Metric::OutputError)?;
    let peak = positive_figure(entry, Metric::PeakMemory)?;
    let throughput = positive_figure(entry, Metric::Throughput)?;

    let tooltip = format!("{case}: {}, error {}, {}", peak.text(), error.text(), throughput.text());
    let radius = MAX_RADIUS * (throughput.value / best_throughput).sqrt();
    let mut point = DataPoint::new(peak.value, error.value, tooltip);
    point.radius = radius.max(MIN_RADIUS).round();
    point.label = Some(case.precision.to_string());

    let legend = LegendEntry::solid(format!("{} {}", case.precision, throughput.text()), color);
    Some(Line { legend, points: vec![point] })
}
