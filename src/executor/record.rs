//! Joins the transcripts of a case's processes into its record.

use std::sync::Arc;

use super::assignment::Assignment;
use super::transcript::{Ending, Transcript};
use super::{fit, timing};
use crate::domain::case::{Case, DeviceKind, Mode};
use crate::domain::machine::Machine;
use crate::domain::metric::{Gauge, Measurement, Metric, MetricFlag};
use crate::domain::named::Named;
use crate::domain::note::{Note, NoteKind};
use crate::domain::record::{Outcome, Record};
use crate::domain::source::{Method, Source};
use crate::domain::stats::Sorted;
use crate::domain::units::Unit;
use crate::kinds;

/// The last transcript gives the outcome, since all those before it succeeded.
pub fn assemble(
    assignment: Assignment,
    machine: Arc<Machine>,
    transcripts: Vec<Transcript>,
) -> Record {
    let mut record = Record::without_figures(Outcome::Ok, None, machine);
    let Some(last) = transcripts.last() else { return record };
    if !last.succeeded() {
        set_failure(&mut record, last, assignment);
    }

    // Only the first process gives every figure.
    let first = &transcripts[0];
    for figure in &first.measurements {
        record.measurements.push(combine_repeats(figure, &transcripts));
    }
    record.curves = first.curves.clone();
    record.explanation = first.explanation.clone();
    let failed_at_once = !first.succeeded();
    if first.ran_out_while_comparing() {
        record.notes.push(Note::remark("there was too little memory to check its accuracy"));
    }
    if let Some(activations) = activation_memory(&record, assignment.case) {
        record.measurements.push(activations);
    }

    let mut sampled_gauges: Vec<Arc<Gauge>> = Vec::new();
    for transcript in transcripts {
        for series in &transcript.series {
            if !sampled_gauges.contains(&series.gauge) {
                sampled_gauges.push(series.gauge.clone());
            }
        }
        add_process(&mut record, transcript);
    }

    // After a process that succeeded, the figures are not those of the one that ran out.
    if failed_at_once && kinds::traits(&assignment.case.definition.kind).is_external {
        fit::add_need_of_program(&mut record, assignment.target);
    }
    fit::judge(&mut record, assignment.target);
    reject_index_overflow(&mut record);
    reject_training_without_steps(&mut record, assignment.case);
    if record.outcome == Outcome::Ok {
        add_timings(&mut record, sampled_gauges, assignment);
    } else {
        record.curves.samples.clear();
    }
    record
}

/// A case that fits is still no success if a card would give nonsense, or hang. One that does not
/// fit stays `oom`, which says all that matters.
fn reject_index_overflow(record: &mut Record) {
    if record.outcome != Outcome::Ok {
        record.notes.retain(|note| note.kind != NoteKind::IndexOverflow);
    } else if let Some(note) = record.note_of_kind(NoteKind::IndexOverflow) {
        record.reason = Some(format!("{note}; use a smaller batch or a shorter input"));
        record.outcome = Outcome::Unsupported;
    }
}

/// In any other mode the note is enough, since a script may only evaluate.
fn reject_training_without_steps(record: &mut Record, case: &Case) {
    if record.outcome == Outcome::Ok
        && case.mode == Mode::Training
        && let Some(note) = record.note_of_kind(NoteKind::NoStep)
    {
        record.reason = Some(note.text.clone());
        record.outcome = Outcome::Crashed;
    }
}

/// Sets the outcome and the reason from a process that did not succeed.
fn set_failure(record: &mut Record, failed: &Transcript, assignment: Assignment) {
    let description = Some(failed.describe_failure(assignment.measure.timeout));
    match &failed.ending {
        Ending::Answered { outcome: Outcome::Unsupported, reason, .. } => {
            record.outcome = Outcome::Unsupported;
            record.reason = reason.clone();
        }
        Ending::Answered { outcome, oom_cause, .. } => {
            record.outcome = *outcome;
            record.oom_cause = *oom_cause;
            record.reason = description;
        }
        Ending::HeapExhausted { needed } => {
            let shortage = fit::heap_exhausted(*needed, assignment.target, &record.machine);
            record.outcome = Outcome::Oom;
            record.oom_cause = Some(shortage.cause);
            record.reason = Some(format!("{}, while {}", shortage.reason, failed.phase));
        }
        Ending::TimedOut => {
            record.outcome = Outcome::Timeout;
            record.reason = description;
            if let Some(hint) = kinds::traits(&assignment.case.definition.kind).timeout_hint {
                record.reason = record.reason.take().map(|reason| format!("{reason}; {hint}"));
            }
        }
        Ending::Refused(_) | Ending::ProtocolError(_) | Ending::Died(_) => {
            record.outcome = Outcome::Crashed;
            record.reason = description;
        }
    }
}

/// Adds one process's samples and notes. Its log replaces that of the process before.
fn add_process(record: &mut Record, transcript: Transcript) {
    for series in transcript.series {
        let processes = record.curves.samples.entry(series.gauge.metric.clone()).or_default();
        processes.push(series.values);
    }
    if let Some(repeat) = transcript.repeat {
        record.repeats.push(repeat);
    }
    for note in transcript.notes {
        if !record.notes.contains(&note) {
            record.notes.push(note);
        }
    }
    record.wall_time += transcript.wall_time.as_secs_f64();
    record.log = transcript.log;
}

/// Adds the figures that rest on samples, and the reasons to doubt them.
fn add_timings(record: &mut Record, sampled_gauges: Vec<Arc<Gauge>>, assignment: Assignment) {
    let measure = assignment.measure;
    let batch_size = assignment.case.batch_size.unwrap_or(1);
    record.measurements.extend(timing::step_metrics(&record.repeats, measure, batch_size));
    for gauge in sampled_gauges {
        if let Some(figure) = timing::sampled_metric(record, gauge, measure) {
            record.measurements.push(figure);
        }
    }
    if let Some(share) = timing::bandwidth_share(record) {
        record.measurements.push(share);
    }
    if let Some(note) = timing::note_if_cut_short(&record.repeats, measure) {
        record.notes.push(note);
    }
    if record.was_crowded() {
        let text = "other programs were using the cores, so its times may be too high";
        record.notes.push(Note::doubt(text));
    }
}

/// What is left of a network's peak beside the parts that stay from step to step.
fn activation_memory(record: &Record, case: &Case) -> Option<Measurement> {
    // An ensemble that swaps its members never holds all of its weights, so this would be too low.
    if kinds::traits(&case.definition.kind).has_members {
        return None;
    }
    let peak = record.value(Metric::PeakMemory)?;
    let weights = record.value(Metric::WeightMemory)?;
    let gradients = record.value(Metric::GradientMemory).unwrap_or(0.0);
    let optimizer_state = record.value(Metric::OptimizerMemory).unwrap_or(0.0);
    let rest = peak - weights - (gradients + optimizer_state);

    let method =
        if case.device == DeviceKind::Virtual { Method::Predicted } else { Method::Derived };
    let source = Source::new(
        method,
        "peak_memory less the weights, gradients and optimizer state; \
         so inputs and temporaries too",
    );
    Some(Metric::ActivationMemory.measured(rest.max(0.0), source))
}

/// Combines a figure of the first process with the same metric of the others. Memory takes the
/// worst value, since it has to fit every time. The rest take the median.
fn combine_repeats(first: &Measurement, transcripts: &[Transcript]) -> Measurement {
    let metric = &first.gauge.metric;
    // The first process may have soaked, and so knows best.
    if Metric::parse(metric).is_some_and(|metric| metric.has(MetricFlag::FromFirstProcess)) {
        return first.clone();
    }
    let figures = transcripts.iter().flat_map(|transcript| &transcript.measurements);
    let same_metric = figures.filter(|figure| figure.gauge.metric == *metric);
    let Some(values) = Sorted::new(same_metric.map(|figure| figure.value)) else {
        return first.clone();
    };
    match first.gauge.unit {
        Unit::Bytes => Measurement { value: values.range().high, ..first.clone() },
        // The worker took several samples of this time itself.
        Unit::Seconds if values.count() == 1 && first.interval.is_some() => first.clone(),
        // A time that is taken once per process has one sample per repeat.
        Unit::Seconds => Measurement {
            gauge: first.gauge.clone(),
            value: values.median(),
            interval: Some(values.interval(0.5)),
            few_samples: values.count() < 2,
        },
        _ => Measurement { value: values.median(), ..first.clone() },
    }
}
