//! Made-up runs for the tests of this folder: a real spec, with figures that the test chooses.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::verdicts;
use crate::domain::case::{Case, DeviceKind};
use crate::domain::machine::{Host, Machine};
use crate::domain::metric::{Better, Gauge, Measurement, Metric};
use crate::domain::record::{Outcome, Record, Repeat, Stop};
use crate::domain::run::{Entry, Run, RunInfo, Status};
use crate::domain::source::{Method, Source};
use crate::domain::stats::Sorted;
use crate::domain::units::Unit;
use crate::kinds::Registry;
use crate::spec::Spec;

/// A spec with one case.
pub const DQN: &str = "[[model]]\nkind = 'dqn'\n";

/// A record with this outcome and no figures.
pub fn ended(outcome: Outcome) -> Record {
    Record::without_figures(outcome, None, Arc::new(Machine { host: Host::default(), gpu: None }))
}

/// A record that is `ok`, with one figure.
pub fn ok(figure: Measurement) -> Record {
    Record { measurements: vec![figure], ..ended(Outcome::Ok) }
}

/// A record with a counted `peak_memory`.
pub fn peak(bytes: f64) -> Record {
    ok(Metric::PeakMemory.measured(bytes, Source::new(Method::Counted, "")))
}

/// A record whose processes had these median step times.
pub fn timed(medians: &[f64]) -> Record {
    let mut record = ok(Metric::Latency.measured(medians[0], Source::new(Method::Timed, "")));
    for &median in medians {
        record.repeats.push(Repeat::new(3, Stop::Steady, vec![median]).unwrap());
    }
    record
}

/// A value of a user's own metric, which is named `own`.
pub fn own(unit: Unit, better: Better, value: f64) -> Measurement {
    let source = Source::new(Method::Reported, "");
    Measurement::exact(Gauge { metric: "own".into(), unit, better, source }, value)
}

/// A record of one process, which logged these values of `own`. Lower is better.
pub fn logged(values: &[f64]) -> Record {
    let sorted = Sorted::new(values.iter().copied()).unwrap();
    let figure = own(Unit::Ratio, Better::Lower, sorted.median());
    let mut record = ok(Measurement { interval: Some(sorted.interval(0.5)), ..figure });
    record.curves.samples.insert("own".into(), vec![values.to_vec()]);
    record
}

/// Marks two runs as having taken turns, as under `--against`.
pub fn interleave(base: &Run, new: &mut Run) {
    new.info.paired_with = Some(base.info.uuid.clone());
}

/// Marks a run and its cases as predicted.
pub fn as_prediction(mut run: Run) -> Run {
    run.info.device = DeviceKind::Virtual;
    for entry in &mut run.entries {
        entry.case.device = DeviceKind::Virtual;
    }
    run
}

/// A finished run of [`DQN`], whose one case has this record.
pub fn run_of(record: Record) -> Run {
    run(DQN, &[], |_| record.clone())
}

/// A finished and judged run of a spec on the CPU. `filters` are the arguments of `--only`.
pub fn run(spec: &str, filters: &[&str], record_of: impl Fn(&Case) -> Record) -> Run {
    let filters: Vec<String> = filters.iter().map(ToString::to_string).collect();
    let spec = Spec::parse(spec, "test", &Registry::built_in().catalog(), &[]).unwrap();
    let plan = spec.plan(DeviceKind::Cpu, &filters).unwrap();
    let mut entries = Vec::new();
    for case in plan.cases {
        entries.push(Entry { record: Some(record_of(&case)), case });
    }
    let mut run =
        Run { info: info(filters), experiment: plan.experiment, entries, judgements: Vec::new() };
    run.judgements = verdicts::judge(&run);
    run
}

fn info(filters: Vec<String>) -> RunInfo {
    RunInfo {
        id: 1,
        uuid: uuid::Uuid::new_v4().to_string(),
        label: None,
        started_at: String::new(),
        finished_at: None,
        status: Status::Finished,
        device: DeviceKind::Cpu,
        spec_path: String::new(),
        spec_text: String::new(),
        git_commit: None,
        git_dirty: None,
        runner_version: String::new(),
        candle_version: String::new(),
        filters,
        overrides: Vec::new(),
        strict: false,
        environment: BTreeMap::new(),
        warnings: Vec::new(),
        paired_with: None,
        shard: None,
        shard_code: Default::default(),
        code: None,
        hardware: None,
        joins: Vec::new(),
    }
}
