//! Joins the repeats of a case into its record.

use std::sync::Arc;

use super::transcript::{Ending, Transcript};
use super::{Assignment, fit, timing};
use crate::domain::machine::Machine;
use crate::domain::metric::Measurement;
use crate::domain::record::{Outcome, Record};
use crate::domain::stats::Sorted;
use crate::domain::units::Unit;

/// The last transcript gives the outcome; those before it all went well.
pub fn assemble(
    assignment: Assignment,
    machine: Arc<Machine>,
    transcripts: Vec<Transcript>,
) -> Record {
    let mut record = Record::without_figures(Outcome::Ok, None, machine);
    let Some(last) = transcripts.last() else { return record };
    (record.outcome, record.reason) = match &last.ending {
        Ending::Answered { outcome: outcome @ (Outcome::Ok | Outcome::Unsupported), reason } => {
            (*outcome, reason.clone())
        }
        Ending::HeapExhausted { needed } => {
            let reason = fit::heap_exhausted(*needed, assignment.target, &record.machine);
            (Outcome::Oom, Some(format!("{reason}, while {}", last.phase)))
        }
        ending => {
            let outcome = match ending {
                Ending::Answered { outcome, .. } => *outcome,
                Ending::TimedOut => Outcome::Timeout,
                _ => Outcome::Crashed,
            };
            (outcome, Some(last.fault(assignment.measure.timeout)))
        }
    };
    record.measurements =
        last.measurements.iter().map(|figure| across_repeats(figure, &transcripts)).collect();
    for transcript in transcripts {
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
        record.notes.extend(timing::note(&record.repeats, assignment.measure));
        if record.was_crowded() {
            record
                .notes
                .push("other programs were using the cores, so its times may be too high".into());
        }
    }
    record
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
