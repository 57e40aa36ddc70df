//! A run as data: the JSON of `--format json`. `docs/database.md` describes it; its names are public.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::view::conclusion_name;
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
pub struct CaseData<'a> {
    #[serde(flatten)]
    case: &'a Case,
    outcome: Option<Outcome>,
    reason: Option<&'a str>,
    fit: Option<Fit>,
    host: Option<&'a str>,
    gpu: Option<&'a str>,
    metrics: BTreeMap<&'a str, MetricData<'a>>,
    notes: Vec<&'a str>,
    repeats: &'a [Repeat],
    timeline: &'a [Stage],
    residency: &'a [Reading],
    context: &'a [Reading],
    arrivals: &'a [Arrival],
    levels: &'a [record::Level],
    samples: &'a BTreeMap<String, Vec<Vec<f64>>>,
}

#[derive(Serialize)]
struct MetricData<'a> {
    value: f64,
    unit: &'a str,
    better: Better,
    source: &'a Source,
    interval: Option<Interval>,
    few_samples: bool,
}

#[derive(Serialize)]
struct VerdictData<'a> {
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

/// A list that is made as it is written, since a run can have 100,000 cases.
pub struct Streamed<F>(pub F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Streamed<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((self.0)())
    }
}

#[derive(Serialize)]
struct Document<'a, C, V> {
    experiment: &'a str,
    run: &'a RunInfo,
    predicted: bool,
    target: Option<&'a Target>,
    machines: Vec<&'a Machine>,
    conclusion: &'static str,
    tally: Tally,
    cases: C,
    verdicts: V,
}

pub fn of(run: &Run) -> impl Serialize {
    let tally = Tally::of(run);
    Document {
        experiment: &run.experiment.name,
        run: &run.info,
        predicted: run.is_prediction(),
        target: run.experiment.target.as_ref(),
        machines: run.machines(),
        conclusion: conclusion_name(tally.conclusion(run)),
        tally,
        cases: Streamed(|| run.entries.iter().map(|entry| case(run, entry))),
        verdicts: Streamed(|| run.judgements.iter().map(|judgement| verdict(run, judgement))),
    }
}

pub fn case<'a>(run: &'a Run, entry: &'a Entry) -> CaseData<'a> {
    let record: Option<&Record> = entry.record.as_ref();
    let metric = |figure: &'a Measurement| {
        let (gauge, &Measurement { value, interval, few_samples, .. }) = (&*figure.gauge, figure);
        let (unit, better, source) = (gauge.unit.name(), gauge.better, &gauge.source);
        (&*gauge.metric, MetricData { value, unit, better, source, interval, few_samples })
    };
    CaseData {
        case: &entry.case,
        outcome: record.map(|record| record.outcome),
        reason: record.and_then(|record| record.reason.as_deref()),
        fit: record.and_then(|record| record.fit(run.experiment.target.as_ref())),
        host: record.and_then(|record| record.machine.host.name.as_deref()),
        gpu: record.and_then(|record| Some(&*record.machine.gpu.as_ref()?.uuid)),
        metrics: record.iter().flat_map(|record| &record.measurements).map(metric).collect(),
        notes: record
            .iter()
            .flat_map(|record| &record.notes)
            .map(|note| note.text.as_str())
            .collect(),
        repeats: record.map_or(&[], |record| &record.repeats),
        timeline: record.map_or(&[], |record| &record.curves.timeline),
        residency: record.map_or(&[], |record| &record.curves.residency),
        context: record.map_or(&[], |record| &record.curves.context),
        arrivals: record.map_or(&[], |record| &record.curves.arrivals),
        levels: record.map_or(&[], |record| &record.curves.levels),
        samples: record.map_or(const { &BTreeMap::new() }, |record| &record.curves.samples),
    }
}

fn verdict<'a>(run: &'a Run, judgement: &'a Judgement) -> VerdictData<'a> {
    let threshold = &run.experiment.thresholds[judgement.threshold];
    VerdictData {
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
