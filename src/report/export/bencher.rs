//! The Bencher Metric Format: benchmarks by name, each with its measures by slug.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use crate::domain::case::{Case, DeviceKind};
use crate::domain::metric::Measurement;
use crate::domain::record::{Outcome, Record};
use crate::domain::run::Run;
use crate::domain::units::Unit;

pub struct Benchmarks<'a>(pub &'a Run);

#[derive(Serialize)]
struct Measure {
    value: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    lower_value: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    upper_value: Option<f64>,
}

impl Serialize for Benchmarks<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let ran = self.0.records().filter(|(_, record)| record.outcome == Outcome::Ok);
        serializer.collect_map(ran.map(|(case, record)| (name(case), measures(record))))
    }
}

/// The format has no place for a source, so a prediction says what it is in its name.
fn name(case: &Case) -> String {
    if case.device == DeviceKind::Virtual {
        format!("{case} (predicted)")
    } else {
        case.to_string()
    }
}

/// Nor can it mark a figure, so those from too few samples are left out.
fn measures(record: &Record) -> BTreeMap<String, Measure> {
    let measure = |figure: &Measurement| {
        // Bencher's own `latency` is in nanoseconds.
        let scale = if figure.gauge.unit == Unit::Seconds { 1e9 } else { 1.0 };
        let (lower_value, upper_value) =
            figure.interval.map(|interval| (interval.low * scale, interval.high * scale)).unzip();
        (
            figure.gauge.metric.replace('_', "-"),
            Measure { value: figure.value * scale, lower_value, upper_value },
        )
    };
    record.measurements.iter().filter(|figure| !figure.few_samples).map(measure).collect()
}
