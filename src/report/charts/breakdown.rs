//! The chart of where peak memory goes: weights, optimizer state, gradients and activations.

use super::layout::{BarChart, BarGroup, Chart, LegendEntry};
use super::values::{bar_value, positive_figure};
use crate::domain::case::Case;
use crate::domain::metric::{Measurement, Metric};
use crate::domain::run::Entry;
use crate::domain::units::Unit;
use crate::report::peak_parts::PEAK_PARTS;
use crate::report::select;

pub fn chart(entries: &[Entry]) -> Option<Chart> {
    let mut legend = Vec::new();
    for (color, part) in PEAK_PARTS.iter().enumerate() {
        legend.push(LegendEntry::solid(part.title.to_lowercase(), color));
    }
    let groups = select::breakdown_cases(entries).into_iter().map(stack).collect();
    let chart = BarChart { title: "Where the peak goes".into(), unit: Unit::Bytes, legend, groups };
    chart.lay_out_stacked()
}

fn stack(entry: &Entry) -> BarGroup {
    let peak = positive_figure(entry, Metric::PeakMemory).map(Measurement::text);
    BarGroup {
        name: format!("{}: {}", name_without_model(&entry.case), peak.unwrap_or_default()),
        values: PEAK_PARTS.iter().map(|part| bar_value(entry, part.metric)).collect(),
    }
}

/// "f32 training batch 8". A case's full name starts with that of its model.
fn name_without_model(case: &Case) -> String {
    let full_name = case.to_string();
    full_name[case.model().len()..].trim().into()
}
