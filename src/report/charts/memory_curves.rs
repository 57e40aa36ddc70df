//! Charts of live memory as a case goes on: from step to step, or from token to token.

use super::layout::{AxisKind, Chart, DataPoint, LineChart};
use super::values::line_per_series;
use crate::domain::case::Case;
use crate::domain::record::{Curves, Reading};
use crate::domain::run::Entry;
use crate::domain::units::{Unit, bytes};

/// A curve has many points, so they are drawn small.
const POINT_RADIUS: f64 = 1.5;

struct CurveChart {
    title: &'static str,
    x_title: &'static str,
    readings_of: fn(&Curves) -> &[Reading],
}

/// Only a soak test, or a case that leaks, has this curve.
pub fn over_steps(entries: &[Entry]) -> Option<Chart> {
    let chart = CurveChart {
        title: "Resident memory from step to step",
        x_title: "steps after warm-up",
        readings_of: |curves| &curves.residency,
    };
    chart.lay_out(entries)
}

/// Only a model that generates text has this curve.
pub fn over_context(entries: &[Entry]) -> Option<Chart> {
    let chart = CurveChart {
        title: "Memory as the context grows",
        x_title: "tokens of context",
        readings_of: |curves| &curves.context,
    };
    chart.lay_out(entries)
}

impl CurveChart {
    fn lay_out(&self, entries: &[Entry]) -> Option<Chart> {
        let chart = LineChart {
            title: self.title.into(),
            x_title: self.x_title,
            // As a `Count`, the axis would get its ticks at powers of two.
            x_axis: AxisKind::linear(Unit::Ratio),
            y_axis: AxisKind::linear(Unit::Bytes),
            x_names: Vec::new(),
            limits: Vec::new(),
        };
        chart.lay_out(line_per_series(entries, |series| self.last_curve(series)))
    }

    /// The points of the series' last case that has this curve.
    fn last_curve(&self, series: &[Entry]) -> Vec<DataPoint> {
        for entry in series.iter().rev() {
            let Some(record) = &entry.record else { continue };
            let readings = (self.readings_of)(&record.curves);
            if !readings.is_empty() {
                return readings.iter().map(|reading| self.point(&entry.case, reading)).collect();
            }
        }
        Vec::new()
    }

    fn point(&self, case: &Case, reading: &Reading) -> DataPoint {
        let memory = bytes(reading.bytes);
        let tooltip = format!("{case}: {memory} at {} {}", reading.step, self.x_title);
        let mut point = DataPoint::new(reading.step as f64, reading.bytes as f64, tooltip);
        point.radius = POINT_RADIUS;
        point
    }
}
