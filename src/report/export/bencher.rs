//! The Bencher Metric Format: benchmarks by name, each with its measures by slug.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use crate::domain::case::{Case, DeviceKind};
use crate::domain::metric::Measurement;
use crate::domain::record::{Outcome, Record};
use crate::domain::run::Run;
use crate::domain::units::Unit;

const NANOSECONDS_PER_SECOND: f64 = 1e9;

/// Serializes as one benchmark for each case that ended `ok`.
pub struct Benchmarks<'a>(pub &'a Run);

impl Serialize for Benchmarks<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(run) = self;
        let benchmarks = run
            .records()
            .filter(|(_, record)| record.outcome == Outcome::Ok)
            .map(|(case, record)| (benchmark_name(case), measures_by_slug(record)));
        serializer.collect_map(benchmarks)
    }
}

/// The format has no field for a value's source, so a prediction is marked in its name.
fn benchmark_name(case: &Case) -> String {
    if case.device == DeviceKind::Virtual {
        format!("{case} (predicted)")
    } else {
        case.to_string()
    }
}

/// The format cannot mark a value as doubtful, so values from too few samples are left out.
fn measures_by_slug(record: &Record) -> BTreeMap<String, Measure> {
    let mut measures = BTreeMap::new();
    for figure in &record.measurements {
        if !figure.few_samples {
            let slug = figure.gauge.metric.replace('_', "-");
            measures.insert(slug, Measure::new(figure));
        }
    }
    measures
}

#[derive(Serialize)]
struct Measure {
    value: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    lower_value: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    upper_value: Option<f64>,
}

impl Measure {
    fn new(figure: &Measurement) -> Self {
        // Bencher's own `latency` is in nanoseconds, so every time is.
        let scale = if figure.gauge.unit == Unit::Seconds { NANOSECONDS_PER_SECOND } else { 1.0 };
        Self {
            value: figure.value * scale,
            lower_value: figure.interval.map(|interval| interval.low * scale),
            upper_value: figure.interval.map(|interval| interval.high * scale),
        }
    }
}
