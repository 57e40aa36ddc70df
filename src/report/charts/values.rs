//! Turns cases into lines and bars, for the charts to share.

use super::layout::{BarValue, DataPoint, LegendEntry, Line};
use crate::domain::case::{Case, Mode, Precision};
use crate::domain::metric::{Measurement, Metric};
use crate::domain::run::{Entry, by_definition, series};

/// The case's figure, if it is above zero. A logarithmic axis has no place for any other.
pub fn positive_figure(entry: &Entry, metric: Metric) -> Option<&Measurement> {
    entry.figure(metric).filter(|figure| figure.value > 0.0)
}

pub fn bar_value(entry: &Entry, metric: Metric) -> Option<BarValue> {
    let figure = positive_figure(entry, metric)?;
    Some(BarValue { value: figure.value, text: figure.text() })
}

/// A line for each series of one model: each group of cases that differ only in their batch size.
///
/// A precision has one colour, and training is dashed. If the model has a sweep, that would not
/// tell its lines apart, so each line gets a colour of its own.
pub fn line_per_series(
    entries: &[Entry],
    points_of: impl Fn(&[Entry]) -> Vec<DataPoint>,
) -> Vec<Line> {
    let has_sweep = by_definition(entries).count() > 1;
    let mut precisions: Vec<Precision> = Vec::new();
    let mut lines = Vec::new();
    for (index, series) in series(entries).enumerate() {
        let case = &series[0].case;
        let color = if has_sweep { index } else { find_or_add(&mut precisions, case.precision) };
        let mut legend = LegendEntry::solid(series_name(case), color);
        legend.dashed = case.mode == Mode::Training;
        lines.push(Line { legend, points: points_of(series) });
    }
    lines
}

/// The precision's index in the list.
fn find_or_add(precisions: &mut Vec<Precision>, precision: Precision) -> usize {
    if let Some(index) = precisions.iter().position(|&known| known == precision) {
        return index;
    }
    precisions.push(precision);
    precisions.len() - 1
}

/// "f16 training hidden=256".
fn series_name(case: &Case) -> String {
    let name = format!("{} {} {}", case.precision, case.mode, case.definition.variant());
    name.trim_end().into()
}
