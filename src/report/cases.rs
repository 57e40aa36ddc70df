//! Cells and tables that are about single cases.

use super::table::{Cell, Row, Table, Tone};
use crate::domain::case::Case;
use crate::domain::metric::Metric;
use crate::domain::record::{Outcome, Record};
use crate::domain::run::{Entry, Run};
use crate::domain::target::{Fit, Target};

/// The columns that tell one case from another.
pub fn identity(case: Option<&Case>) -> Row<'static> {
    let text = |of: fn(&Case) -> String| case.map(of).map(Cell::text).unwrap_or_default();
    vec![
        ("Model", text(|case| case.model().into())),
        ("Params", text(|case| case.definition.variant())),
        ("Mode", text(|case| case.mode.to_string())),
        ("Precision", text(|case| case.precision.to_string())),
        (
            "Batch",
            case.map(|case| {
                case.batch_size.map_or(Cell::text("search"), |size| Cell::whole(Some(size)))
            })
            .unwrap_or_default(),
        ),
    ]
}

/// Safe, tight or critical for a case that fits a target; otherwise its outcome.
pub fn status(record: Option<&Record>, target: Option<&Target>) -> Cell {
    let Some(record) = record else { return Cell::toned("not run", Tone::Muted) };
    match (record.fit(target), record.outcome) {
        (Some(fit @ Fit::Safe), _) => Cell::toned(fit, Tone::Good),
        (Some(fit), _) => Cell::toned(fit, Tone::Warn),
        (None, outcome @ Outcome::Ok) => Cell::toned(outcome, Tone::Good),
        (None, outcome @ Outcome::Unsupported) => Cell::toned(outcome, Tone::Muted),
        (None, outcome) => Cell::toned(outcome, Tone::Bad),
    }
}

/// Every case of one model, with its main figures.
pub fn batches(run: &Run, entries: &[Entry], limit: usize) -> Table {
    let is_spread = run.machines().len() > 1;
    Table::of(entries, limit, |entry| {
        let record = entry.record.as_ref();
        let metric = |metric| Cell::metric(record, metric);
        let samples = record.map(|record| record.repeats.iter().map(|repeat| repeat.count).sum());
        let mut row = identity(Some(&entry.case)).split_off(1);
        row.extend([
            ("Status", status(record, run.experiment.target.as_ref())),
            ("Peak", metric(Metric::PeakMemory)),
            ("Of target", metric(Metric::TargetShare)),
            ("Resident", metric(Metric::ResidentMemory)),
            ("Reserved", metric(Metric::ReservedMemory)),
            ("Process", metric(Metric::ProcessMemory)),
            (
                "Leak per 100 steps",
                Some(metric(Metric::LeakPer100Steps))
                    .filter(|cell| cell.value > Some(0.0))
                    .unwrap_or_default(),
            ),
            ("Largest safe batch", metric(Metric::MaxBatchSize)),
            ("Held-out loss", metric(Metric::HeldOutLoss)),
            ("Training time", metric(Metric::TrainingTime)),
            ("Swapping", metric(Metric::SwapTime)),
            ("Latency", metric(Metric::Latency)),
            ("p95", metric(Metric::LatencyP95)),
            ("CV", metric(Metric::LatencyCv)),
            ("Throughput", metric(Metric::Throughput)),
            ("Energy per item", metric(Metric::EnergyPerItem)),
            ("Samples", Cell::whole(samples.filter(|&samples| samples > 0))),
            (
                "Ran on",
                record
                    .filter(|_| is_spread)
                    .map(|record| Cell::text(record.machine.place()))
                    .unwrap_or_default(),
            ),
        ]);
        row
    })
}

/// The cases that did not end `ok`, faults first.
pub fn problems(run: &Run, limit: usize) -> Table {
    let mut problems: Vec<_> =
        run.records().filter(|(_, record)| record.outcome != Outcome::Ok).collect();
    problems.sort_by_key(|(_, record)| (!record.outcome.is_fault(), record.outcome));
    Table::of(problems, limit, |(case, record)| {
        vec![
            ("Case", Cell::text(case)),
            ("Outcome", status(Some(record), None)),
            ("Reason", Cell::text(record.reason.as_deref().unwrap_or_default())),
        ]
    })
}
