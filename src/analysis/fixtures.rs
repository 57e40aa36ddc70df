//! Made-up runs for the tests of this folder: a real spec, with figures that the test chooses.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::verdicts;
use crate::domain::case::{Case, DeviceKind};
use crate::domain::machine::{Host, Machine};
use crate::domain::metric::{Measurement, Metric};
use crate::domain::record::{Outcome, Record, Repeat, Stop};
use crate::domain::run::{Entry, Run, RunInfo, Status};
use crate::domain::source::{Method, Source};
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
        code: None,
        hardware: None,
        joins: Vec::new(),
    }
}
