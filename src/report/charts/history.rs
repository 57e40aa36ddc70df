//! The chart of a model's peak memory over the runs up to this one.

use std::collections::HashMap;

use super::layout::{AxisKind, Chart, DataPoint, LineChart, NamedValue};
use super::values::line_per_series;
use crate::domain::case::CaseKey;
use crate::domain::run::{Entry, Point, RunInfo};
use crate::domain::units::Unit;
use crate::report::select;

/// The peak memory of each case, in a run and in the runs before it.
#[derive(Default)]
pub struct History {
    /// Oldest first.
    pub runs: Vec<RunInfo>,
    pub peaks: Vec<Point>,
}

/// Follows the cases that have the model's smallest batch size.
pub fn chart(entries: &[Entry], history: &History) -> Option<Chart> {
    let batch_size = entries.iter().filter_map(|entry| entry.case.batch_size).min()?;
    let peaks_by_case = peaks_by_case(history, entries[0].case.model(), batch_size);

    let lines = line_per_series(entries, |series| {
        let Some(entry) = select::at_batch(series, batch_size) else { return Vec::new() };
        let Some(peaks) = peaks_by_case.get(&entry.case.key()) else { return Vec::new() };
        peaks.iter().filter_map(|peak| data_point(peak, &history.runs)).collect()
    });

    let mut x_names = Vec::new();
    for (position, run) in history.runs.iter().enumerate() {
        x_names.push(NamedValue { value: position as f64, name: run_name(run) });
    }
    let chart = LineChart {
        title: format!("History of peak memory at batch {batch_size}"),
        x_title: "commit or run",
        x_axis: AxisKind::ORDINAL,
        y_axis: AxisKind::logarithmic(Unit::Bytes),
        x_names,
        limits: Vec::new(),
    };
    chart.lay_out(lines)
}

fn peaks_by_case<'a>(
    history: &'a History,
    model: &str,
    batch_size: u64,
) -> HashMap<CaseKey<'a>, Vec<&'a Point>> {
    let mut by_case: HashMap<CaseKey, Vec<&Point>> = HashMap::new();
    for peak in &history.peaks {
        if peak.case.batch_size == Some(batch_size) && peak.case.model() == model {
            by_case.entry(peak.case.key()).or_default().push(peak);
        }
    }
    by_case
}

/// Absent for a peak of zero, which has no place on a logarithmic axis.
fn data_point(peak: &Point, runs: &[RunInfo]) -> Option<DataPoint> {
    if peak.figure.value <= 0.0 {
        return None;
    }
    let position = runs.iter().position(|run| run.id == peak.run)?;
    let tooltip = format!("{}, run {}: {}", peak.case, peak.run, peak.figure.text());
    Some(DataPoint::new(position as f64, peak.figure.value, tooltip))
}

/// The run's commit, if that is exactly what ran. Otherwise its number.
fn run_name(run: &RunInfo) -> String {
    if let Some(commit) = &run.git_commit
        && run.git_dirty == Some(false)
    {
        format!("{commit:.7}")
    } else {
        format!("#{}", run.id)
    }
}
