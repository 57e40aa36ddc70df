//! Made-up runs for the tests of this folder: a real spec, with figures that the test chooses.

use std::sync::Arc;

use crate::domain::case::{Case, DeviceKind};
use crate::domain::machine::{Host, Machine};
use crate::domain::metric::{Measurement, Metric};
use crate::domain::record::{Outcome, Record, Repeat, Stop};
use crate::domain::run::{Entry, Run};
use crate::domain::source::{Method, Source};
use crate::kinds::Registry;
use crate::spec::Spec;

pub fn ended(outcome: Outcome) -> Record {
    Record::without_figures(outcome, None, Arc::new(Machine { host: Host::default(), gpu: None }))
}

pub fn ok(figure: Measurement) -> Record {
    Record { measurements: vec![figure], ..ended(Outcome::Ok) }
}

/// A case whose processes had these medians.
pub fn timed(medians: &[f64]) -> Record {
    let repeats =
        medians.iter().filter_map(|&median| Repeat::new(3, Stop::Steady, vec![median])).collect();
    Record { repeats, ..ok(Metric::Latency.measured(medians[0], Source::new(Method::Timed, ""))) }
}

pub fn run(spec: &str, filters: &[&str], record: impl Fn(&Case) -> Record) -> Run {
    let filters: Vec<String> = filters.iter().map(ToString::to_string).collect();
    let spec = Spec::parse(spec, "test", &Registry::built_in().catalog(), &[]).unwrap();
    let plan = spec.plan(DeviceKind::Cpu, &filters).unwrap();
    let info = serde_json::json!({
        "id": 1, "uuid": uuid::Uuid::new_v4().to_string(), "started_at": "", "status": "finished", "device": "cpu", "spec_path": "",
        "spec_text": "", "runner_version": "", "candle_version": "", "filters": filters, "overrides": [],
        "strict": false, "environment": {}, "warnings": [],
    });
    let mut run = Run {
        info: serde_json::from_value(info).unwrap(),
        experiment: plan.experiment,
        entries: plan
            .cases
            .into_iter()
            .map(|case| Entry { record: Some(record(&case)), case })
            .collect(),
        judgements: Vec::new(),
    };
    run.judgements = super::verdicts::judge(&run);
    run
}
