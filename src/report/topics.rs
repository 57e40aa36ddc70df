//! Tables that only some kinds of model have figures for.

use serde::Serialize;

use super::cases::{identity, status};
use super::table::{Cell, Table, Tone};
use crate::domain::case::Precision;
use crate::domain::metric::Metric;
use crate::domain::named::Named;
use crate::domain::run::{Entry, Run, by_mode};
use crate::domain::units::Unit;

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
    (
        "Low-rank fragments",
        "A cosine from 0.95 is excellent, from 0.85 good and from 0.70 acceptable; that says nothing of whether a model still works. A quantized precision is plain quantization.",
        &[
            (Metric::WeightCosine, "Cosine"),
            (Metric::EncodedSize, "Size"),
            (Metric::EncodeTime, "Encoding"),
            (Metric::EncodeSpeed, "Encoded"),
            (Metric::DecodeTime, "Decoding"),
            (Metric::DecodeSpeed, "Decoded"),
        ],
    ),
    (
        "Streaming",
        "Where transfers slow compute down, Hidden overstates the gain; compare the steps. The last two columns are projections onto a larger model and another card. Their formula is among the sources, and its inputs are in each case's notes.",
        &[
            (Metric::ComputeTime, "Compute"),
            (Metric::TransferTime, "Transfer"),
            (Metric::HiddenShare, "Hidden"),
            (Metric::Latency, "Step"),
            (Metric::PeakMemory, "Peak"),
            (Metric::OutputError, "Error"),
            (Metric::ProjectedSlowdown, "Projected slowdown"),
            (Metric::TokensToHide, "Projected tokens to hide"),
        ],
    ),
];

/// The least cosine of each grade.
const GRADES: [(f64, &str); 4] =
    [(0.95, "excellent"), (0.85, "good"), (0.70, "acceptable"), (f64::NEG_INFINITY, "poor")];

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
        .chain([levels(run, limit), own])
        .filter(|topic| !topic.table.rows.is_empty())
        .collect()
}

/// Each column is a metric and its title. The cases are those that have any of `leading`.
fn figures(run: &Run, leading: &[(&str, &str)], columns: &[(&str, &str)], limit: usize) -> Table {
    let cases = run
        .records()
        .filter(|(_, record)| leading.iter().any(|(metric, _)| record.get(metric).is_some()));
    let mut table = Table::of(cases, limit, |(case, record)| {
        let figures = columns.iter().map(|(metric, title)| {
            let mut cell = Cell::figure(record.get(metric));
            let grade = GRADES.iter().find(|(least, _)| {
                *metric == Metric::WeightCosine.name() && cell.value >= Some(*least)
            });
            cell.text.extend(grade.map(|(_, name)| format!(", {name}")));
            (*title, cell)
        });
        identity(Some(case)).into_iter().chain(figures).collect()
    });
    table.take_constant_columns(&["Mode", "Batch"]);
    table
}

fn levels(run: &Run, limit: usize) -> Topic {
    let rows = run
        .records()
        .flat_map(|(case, record)| record.curves.levels.iter().map(move |level| (case, level)));
    let mut table = Table::of(rows, limit, |(case, level)| {
        let mut row = identity(Some(case));
        row.extend([
            ("Fragments", Cell::whole(Some(level.loaded as u64))),
            ("Perplexity", Cell::amount(&Unit::Ratio, Some(level.perplexity))),
            ("Top-1 agreement", Cell::amount(&Unit::Fraction, Some(level.top1_agreement))),
            ("KL divergence", Cell::amount(&Unit::Ratio, Some(level.kl_divergence))),
        ]);
        row
    });
    table.take_constant_columns(&["Mode", "Batch"]);
    Topic {
        title: "Quality as fragments arrive",
        intro: "The text is scored anew at each level.",
        table,
    }
}

/// For progressive models: each token, with the fragments that it was made with.
pub fn arrivals(entries: &[Entry], limit: usize) -> Table {
    let cases = entries
        .iter()
        .filter_map(|entry| Some((&entry.case, &entry.record.as_ref()?.curves.arrivals)));
    let rows = cases.flat_map(|(case, arrivals)| {
        (1..).zip(arrivals).map(move |(number, arrival)| (case, number, arrival))
    });
    let mut table = Table::of(rows, limit, |(case, number, arrival)| {
        let mut row = identity(Some(case)).split_off(1);
        row.extend([
            ("Token", Cell::whole(Some(number))),
            ("Fragments", Cell::whole(Some(arrival.loaded as u64))),
            ("Generated", Cell::text(format!("{:?}", arrival.token))),
            ("Whole model", Cell::text(format!("{:?}", arrival.expected))),
            (
                "Agrees",
                if arrival.agrees {
                    Cell::toned("yes", Tone::Good)
                } else {
                    Cell::toned("no", Tone::Warn)
                },
            ),
        ]);
        row
    });
    table.take_constant_columns(&["Mode", "Precision", "Batch"]);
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
