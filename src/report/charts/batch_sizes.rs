//! Charts with a point for each batch size: peak memory, and throughput against latency.

use super::layout::{AxisKind, Chart, DataPoint, LineChart, NamedValue};
use super::values::{line_per_series, positive_figure};
use crate::domain::metric::Metric;
use crate::domain::record::Outcome;
use crate::domain::run::Entry;
use crate::domain::target::Target;
use crate::domain::units::{Unit, bytes};

pub fn peak_memory(entries: &[Entry], target: Option<&Target>) -> Option<Chart> {
    let chart = LineChart {
        title: "Peak memory against batch size".into(),
        x_title: "batch size",
        x_axis: AxisKind::logarithmic(Unit::Count),
        y_axis: AxisKind::logarithmic(Unit::Bytes),
        x_names: Vec::new(),
        limits: target.map(target_limits).unwrap_or_default(),
    };
    chart.lay_out(line_per_series(entries, |series| {
        by_batch_size(series).filter_map(|entry| peak_point(entry, target)).collect()
    }))
}

fn target_limits(target: &Target) -> Vec<NamedValue> {
    let shares = [("limit", 1.0), ("tight up to", target.tight), ("safe up to", target.safe)];
    let mut limits = Vec::new();
    for (name, share) in shares {
        let value = largest_peak(target, share);
        if value > 0.0 {
            limits.push(NamedValue { value, name: format!("{name} {}", bytes(value as u64)) });
        }
    }
    limits
}

/// The largest peak that stays within this share of the target, once the overhead is added to it.
fn largest_peak(target: &Target, share: f64) -> f64 {
    share * target.usable as f64 - target.overhead as f64
}

fn peak_point(entry: &Entry, target: Option<&Target>) -> Option<DataPoint> {
    let case = &entry.case;
    let batch_size = case.batch_size? as f64;
    let is_oom = entry.record.as_ref()?.outcome == Outcome::Oom;

    let mut point = if let Some(peak) = positive_figure(entry, Metric::PeakMemory) {
        let remark = if is_oom { ", oom" } else { "" };
        DataPoint::new(batch_size, peak.value, format!("{case}: {}{remark}", peak.text()))
    } else if is_oom {
        // Its peak is unknown, so it is drawn on the target's limit.
        DataPoint::new(batch_size, largest_peak(target?, 1.0), format!("{case}: oom"))
    } else {
        return None;
    };
    point.is_oom = is_oom;
    Some(point)
}

pub fn throughput_against_latency(entries: &[Entry]) -> Option<Chart> {
    let chart = LineChart {
        title: "Throughput against latency".into(),
        x_title: "latency; a point for each batch size",
        x_axis: AxisKind::logarithmic(Unit::Seconds),
        y_axis: AxisKind::logarithmic(Unit::PerSecond),
        x_names: Vec::new(),
        limits: Vec::new(),
    };
    chart.lay_out(line_per_series(entries, |series| {
        by_batch_size(series).filter_map(speed_point).collect()
    }))
}

fn speed_point(entry: &Entry) -> Option<DataPoint> {
    let latency = positive_figure(entry, Metric::Latency)?;
    let throughput = positive_figure(entry, Metric::Throughput)?;
    let tooltip = format!("{}: {}, {}", entry.case, latency.text(), throughput.text());
    Some(DataPoint::new(latency.value, throughput.value, tooltip))
}

/// The cases from the smallest batch to the largest. A search has no batch size, so it is left out.
fn by_batch_size(series: &[Entry]) -> impl Iterator<Item = &Entry> {
    let mut entries: Vec<&Entry> = series.iter().filter(|entry| !entry.case.is_search()).collect();
    entries.sort_by_key(|entry| entry.case.batch_size);
    entries.into_iter()
}
