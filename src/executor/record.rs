//! Joins the repeats of a case into its record.

use std::sync::Arc;

use super::transcript::{Ending, Transcript};
use super::{Assignment, fit, timing};
use crate::domain::case::{Case, DeviceKind};
use crate::domain::machine::Machine;
use crate::domain::metric::{Gauge, Measurement, Metric};
use crate::domain::named::Named;
use crate::domain::note::Note;
use crate::domain::record::{Outcome, Record};
use crate::domain::source::{Method, Source};
use crate::domain::stats::Sorted;
use crate::domain::units::Unit;
use crate::kinds;

/// The last transcript gives the outcome; those before it all went well.
pub fn assemble(
    assignment: Assignment,
    machine: Arc<Machine>,
    transcripts: Vec<Transcript>,
) -> Record {
    let mut record = Record::without_figures(Outcome::Ok, None, machine);
    let Some(last) = transcripts.last() else { return record };
    (record.outcome, record.reason) = match &last.ending {
        _ if last.went_well() => (Outcome::Ok, None),
        Ending::Answered { outcome: Outcome::Unsupported, reason, .. } => {
            (Outcome::Unsupported, reason.clone())
        }
        Ending::HeapExhausted { needed } => {
            let (cause, reason) = fit::heap_exhausted(*needed, assignment.target, &record.machine);
            record.oom_cause = Some(cause);
            (Outcome::Oom, Some(format!("{reason}, while {}", last.phase)))
        }
        ending => {
            let outcome = match ending {
                Ending::Answered { outcome, oom_cause, .. } => {
                    record.oom_cause = *oom_cause;
                    *outcome
                }
                Ending::TimedOut => Outcome::Timeout,
                _ => Outcome::Crashed,
            };
            (outcome, Some(last.fault(assignment.measure.timeout)))
        }
    };
    // The first process is the one that does everything.
    let first = &transcripts[0];
    record.measurements =
        first.measurements.iter().map(|figure| across_repeats(figure, &transcripts)).collect();
    record.curves = first.curves.clone();
    record.notes.extend(
        first
            .had_no_room_to_compare()
            .then(|| Note::remark("there was too little memory to check its accuracy")),
    );
    // An ensemble that swaps never holds all of its weights.
    let is_ensemble = kinds::traits(&assignment.case.definition.kind).has_members;
    record.measurements.extend(activations(&record, assignment.case).filter(|_| !is_ensemble));
    let mut gauges: Vec<Arc<Gauge>> = Vec::new();
    for transcript in transcripts {
        for (gauge, values) in transcript.series {
            record.curves.samples.entry(gauge.metric.clone()).or_default().push(values);
            gauges.extend(Some(gauge).filter(|gauge| !gauges.contains(gauge)));
        }
        record.wall_time += transcript.wall_time.as_secs_f64();
        record.repeats.extend(transcript.repeat);
        record.log = transcript.log;
        for note in transcript.notes {
            if !record.notes.contains(&note) {
                record.notes.push(note);
            }
        }
    }
    fit::judge(&mut record, assignment.target);
    if record.outcome == Outcome::Ok {
        let batch_size = assignment.case.batch_size.unwrap_or(1);
        record.measurements.extend(timing::metrics(
            &record.repeats,
            assignment.measure,
            batch_size,
        ));
        let sampled = timing::sampled(&record, gauges, assignment.measure);
        record.measurements.extend(sampled);
        record.measurements.extend(timing::bandwidth_share(&record));
        record.notes.extend(timing::note(&record.repeats, assignment.measure).map(Note::doubt));
        if record.was_crowded() {
            record.notes.push(Note::doubt(
                "other programs were using the cores, so its times may be too high",
            ));
        }
    } else {
        record.curves.samples.clear();
    }
    record
}

/// What is left of a network's peak beside the parts that stay from step to step.
fn activations(record: &Record, case: &Case) -> Option<Measurement> {
    let parts = [Metric::GradientMemory, Metric::OptimizerMemory]
        .into_iter()
        .filter_map(|metric| record.value(metric));
    let rest = record.value(Metric::PeakMemory)?
        - record.value(Metric::WeightMemory)?
        - parts.sum::<f64>();
    let method =
        if case.device == DeviceKind::Virtual { Method::Predicted } else { Method::Derived };
    let source = Source::new(
        method,
        "peak_memory less the weights, gradients and optimizer state; so inputs and temporaries too",
    );
    Some(Metric::ActivationMemory.measured(rest.max(0.0), source))
}

/// Memory takes the worst of the repeats, since it has to fit every time. The rest take the median.
fn across_repeats(figure: &Measurement, transcripts: &[Transcript]) -> Measurement {
    let same = transcripts.iter().flat_map(|transcript| &transcript.measurements);
    let values =
        same.filter(|other| other.gauge.metric == figure.gauge.metric).map(|other| other.value);
    let (Some(values), gauge) = (Sorted::new(values), figure.gauge.clone()) else {
        return figure.clone();
    };
    match gauge.unit {
        // The first process may have soaked, and so knows best.
        _ if gauge.metric == Metric::LeakPer100Steps.name() => figure.clone(),
        Unit::Seconds if values.count() == 1 && figure.interval.is_some() => figure.clone(),
        Unit::Bytes => Measurement { value: values.range().high, ..figure.clone() },
        // A time that is taken once per process has one sample per repeat.
        Unit::Seconds => Measurement {
            gauge,
            value: values.median(),
            interval: Some(values.interval(0.5)),
            few_samples: values.count() < 2,
        },
        _ => Measurement { value: values.median(), ..figure.clone() },
    }
}
