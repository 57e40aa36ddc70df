//! A run as JSON. `docs/database.md` describes it. Scripts read the keys, so they must not change.

use std::collections::BTreeMap;

use serde::Serialize;

use super::conclusion::conclusion_name;
use super::lazy_list::LazyList;
use crate::analysis::doubts;
use crate::analysis::tally::Tally;
use crate::domain::case::Case;
use crate::domain::machine::Machine;
use crate::domain::metric::{Better, Interval, Measurement};
use crate::domain::record::{self, Arrival, Outcome, Reading, Record, Repeat, Stage};
use crate::domain::run::{Entry, Run, RunInfo};
use crate::domain::source::Source;
use crate::domain::target::{Fit, Target};
use crate::domain::threshold::{Judgement, Level, Verdict};

#[derive(Serialize)]
struct RunJson<'a, Cases, Verdicts> {
    experiment: &'a str,
    /// The reasons to doubt some of the figures, which their cases' `notes` have in full.
    warnings: Vec<String>,
    run: &'a RunInfo,
    predicted: bool,
    target: Option<&'a Target>,
    machines: Vec<&'a Machine>,
    conclusion: &'static str,
    tally: Tally,
    cases: Cases,
    verdicts: Verdicts,
}

pub fn of_run(run: &Run) -> impl Serialize {
    let tally = Tally::of(run);
    RunJson {
        experiment: &run.experiment.name,
        warnings: doubts::of(run),
        run: &run.info,
        predicted: run.is_prediction(),
        target: run.experiment.target.as_ref(),
        machines: run.machines(),
        conclusion: conclusion_name(tally.conclusion(run)),
        tally,
        cases: LazyList(run.entries.iter().map(|entry| of_case(run, entry))),
        verdicts: LazyList(run.judgements.iter().map(|judgement| VerdictJson::new(run, judgement))),
    }
}

#[derive(Serialize)]
pub struct CaseJson<'a> {
    #[serde(flatten)]
    case: &'a Case,
    #[serde(flatten)]
    result: ResultJson<'a>,
}

/// One item of the list `cases`, which templates get too.
pub fn of_case<'a>(run: &Run, entry: &'a Entry) -> CaseJson<'a> {
    let result = match &entry.record {
        Some(record) => ResultJson::new(record, run.experiment.target.as_ref()),
        None => ResultJson::default(),
    };
    CaseJson { case: &entry.case, result }
}

/// A case that has not run gets the default, in which every key is null or empty.
#[derive(Default, Serialize)]
struct ResultJson<'a> {
    outcome: Option<Outcome>,
    reason: Option<&'a str>,
    fit: Option<Fit>,
    host: Option<&'a str>,
    /// The card's UUID.
    gpu: Option<&'a str>,
    metrics: BTreeMap<&'a str, MetricJson<'a>>,
    notes: Vec<&'a str>,
    repeats: &'a [Repeat],
    timeline: &'a [Stage],
    residency: &'a [Reading],
    context: &'a [Reading],
    arrivals: &'a [Arrival],
    levels: &'a [record::Level],
    /// For each sampled metric but `latency`, each process's values.
    samples: BTreeMap<&'a String, &'a Vec<Vec<f64>>>,
    /// What `--advise` tried for it.
    trials: Option<&'a [record::Trial]>,
}

impl<'a> ResultJson<'a> {
    fn new(record: &'a Record, target: Option<&Target>) -> Self {
        let mut metrics = BTreeMap::new();
        for figure in &record.measurements {
            metrics.insert(figure.gauge.metric.as_str(), MetricJson::new(figure));
        }
        Self {
            outcome: Some(record.outcome),
            reason: record.reason.as_deref(),
            fit: record.fit(target),
            host: record.machine.host.name.as_deref(),
            gpu: record.machine.gpu.as_ref().map(|gpu| gpu.uuid.as_str()),
            metrics,
            notes: record.notes.iter().map(|note| note.text.as_str()).collect(),
            repeats: &record.repeats,
            timeline: &record.curves.timeline,
            residency: &record.curves.residency,
            context: &record.curves.context,
            arrivals: &record.curves.arrivals,
            levels: &record.curves.levels,
            samples: record.curves.samples.iter().collect(),
            trials: record.trials.as_deref(),
        }
    }
}

#[derive(Serialize)]
struct MetricJson<'a> {
    value: f64,
    unit: &'a str,
    better: Better,
    source: &'a Source,
    interval: Option<Interval>,
    few_samples: bool,
}

impl<'a> MetricJson<'a> {
    fn new(figure: &'a Measurement) -> Self {
        Self {
            value: figure.value,
            unit: figure.gauge.unit.name(),
            better: figure.gauge.better,
            source: &figure.gauge.source,
            interval: figure.interval,
            few_samples: figure.few_samples,
        }
    }
}

#[derive(Serialize)]
struct VerdictJson<'a> {
    threshold: &'a str,
    level: Level,
    metric: &'a str,
    expected: String,
    /// An index into `cases`.
    case: Option<usize>,
    verdict: Verdict,
    value: Option<f64>,
    interval: Option<Interval>,
    p_value: Option<f64>,
    reason: Option<&'a str>,
}

impl<'a> VerdictJson<'a> {
    fn new(run: &'a Run, judgement: &'a Judgement) -> Self {
        let threshold = &run.experiment.thresholds[judgement.threshold];
        Self {
            threshold: &threshold.name,
            level: threshold.level,
            metric: &threshold.metric,
            expected: threshold.expectation(),
            case: judgement.case,
            verdict: judgement.verdict,
            value: judgement.value,
            interval: judgement.evidence.map(|evidence| evidence.interval),
            p_value: judgement.evidence.map(|evidence| evidence.p_value),
            reason: judgement.reason.as_deref(),
        }
    }
}
