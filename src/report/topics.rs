//! Tables that only some kinds of model have figures for.

use serde::Serialize;

use super::cases::{identity, status};
use super::table::{Cell, Table};
use crate::domain::case::Precision;
use crate::domain::metric::Metric;
use crate::domain::named::Named;
use crate::domain::run::{Entry, Run, by_mode};

#[derive(Serialize)]
pub struct Topic {
    pub title: &'static str,
    pub intro: &'static str,
    pub table: Table,
}

/// A title, a sentence, and the columns. A case gets a row if it has the first column's metric.
type Outline = (&'static str, &'static str, &'static [(Metric, &'static str)]);

const OUTLINES: &[Outline] = &[
    (
        "Generation",
        "Speeds are in tokens per second, over the whole batch.",
        &[
            (Metric::PrefillTps, "Prefill"),
            (Metric::DecodeTps, "Decode"),
            (Metric::FirstTokenLatency, "First token"),
            (Metric::BandwidthShare, "Of bandwidth"),
            (Metric::LoadTime, "Load"),
            (Metric::ContextMemory, "Context"),
            (Metric::ProcessMemory, "Process"),
        ],
    ),
    (
        "Quality on a text",
        "Agreement and divergence are against the whole model in f32.",
        &[
            (Metric::Perplexity, "Perplexity"),
            (Metric::Top1Agreement, "Top-1 agreement"),
            (Metric::KlDivergence, "KL divergence"),
        ],
    ),
    (
        "Matrix products",
        "The operands are resident; copying them is timed apart.",
        &[
            (Metric::Gflops, "Speed"),
            (Metric::Latency, "Product"),
            (Metric::CopyTime, "Copies"),
            (Metric::OutputError, "Error"),
        ],
    ),
];

/// Those that the run has any row for.
pub fn of(run: &Run, limit: usize) -> Vec<Topic> {
    let built_in = OUTLINES.iter().map(|&(title, intro, columns)| {
        let columns: Vec<_> =
            columns.iter().map(|(metric, title)| (metric.name(), *title)).collect();
        Topic { title, intro, table: figures(run, &columns[..1], &columns, limit) }
    });
    let mut declared: Vec<_> = run.experiment.declared().map(|(name, _)| (name, name)).collect();
    declared.sort_unstable();
    declared.dedup();
    let own = Topic {
        title: "Your own metrics",
        intro: "As the models report them.",
        table: figures(run, &declared, &declared, limit),
    };
    let grid = Topic {
        title: "Which fit",
        intro: "Each case's standing on the target, and its peak memory before the overhead.",
        table: grid(run, limit),
    };
    [grid]
        .into_iter()
        .chain(built_in)
        .chain([own])
        .filter(|topic| !topic.table.rows.is_empty())
        .collect()
}

/// Each column is a metric and its title. The cases are those that have any of `leading`.
fn figures(run: &Run, leading: &[(&str, &str)], columns: &[(&str, &str)], limit: usize) -> Table {
    let cases = run
        .records()
        .filter(|(_, record)| leading.iter().any(|(metric, _)| record.get(metric).is_some()));
    let mut table = Table::of(cases, limit, |(case, record)| {
        let figures =
            columns.iter().map(|(metric, title)| (*title, Cell::figure(record.get(metric))));
        identity(Some(case)).into_iter().chain(figures).collect()
    });
    table.take_constant_columns(&["Mode", "Batch"]);
    table
}

/// For pretrained models: a row for each model, context and batch, and a column for each precision.
fn grid(run: &Run, limit: usize) -> Table {
    let Some(target) = &run.experiment.target else { return Table::default() };
    let groups =
        || by_mode(&run.entries).filter(|group| group[0].case.definition.kind == "pretrained");
    let mut precisions: Vec<Precision> = Vec::new();
    for entry in groups().flatten() {
        precisions
            .extend(Some(entry.case.precision).filter(|precision| !precisions.contains(precision)));
    }
    if precisions.len() < 2
        && groups().all(|group| group.len() == 1 && group[0].case.definition.swept.is_empty())
    {
        return Table::default();
    }
    let rows = groups().flat_map(|group| {
        let mut sizes: Vec<u64> = group.iter().filter_map(|entry| entry.case.batch_size).collect();
        sizes.sort_unstable();
        sizes.dedup();
        sizes.into_iter().map(move |size| {
            group
                .iter()
                .filter(|entry| entry.case.batch_size == Some(size))
                .collect::<Vec<&Entry>>()
        })
    });
    let cell = |entry: &&Entry| {
        let mut cell = status(entry.record.as_ref(), Some(target));
        let peak = entry.record.as_ref().and_then(|record| record.get(Metric::PeakMemory.name()));
        cell.text.extend(peak.map(|peak| format!(", {}", peak.text())));
        cell
    };
    let mut table = Table::of(rows, limit, |entries| {
        let mut row = identity(Some(&entries[0].case));
        row.retain(|(title, _)| *title != "Precision");
        let at =
            |precision| entries.iter().find(|entry| entry.case.precision == precision).map(cell);
        row.extend(
            precisions
                .iter()
                .map(|&precision| (precision.name(), at(precision).unwrap_or_default())),
        );
        row
    });
    table.take_constant_columns(&["Mode", "Batch"]);
    table
}
