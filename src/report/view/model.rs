//! One model's section of a report.

use serde::Serialize;

use crate::domain::case::{Case, Definition};
use crate::domain::run::{Entry, Run};
use crate::domain::units::count;
use crate::kinds;
use crate::report::charts::{self, Chart, History};
use crate::report::explanation::{self, PeakFigure};
use crate::report::sections::{arrivals, batches, breakdown, precisions};
use crate::report::table::Table;

const MAX_NOTES: usize = 30;
/// A flame graph takes about as much of a page as this many rows.
const ROWS_PER_PEAK_FIGURE: usize = 50;

#[derive(Serialize)]
pub struct ModelSection<'a> {
    name: &'a str,
    kind: &'a str,
    /// The params that are not swept, as `key=value` words.
    params: String,
    charts: Vec<Chart>,
    precisions: Table,
    /// The parts of peak memory.
    parts: Table,
    /// Who holds the peak, in each case that is explained.
    peaks: Vec<PeakFigure>,
    batches: Table,
    arrivals: Table,
    notes: Vec<String>,
}

impl<'a> ModelSection<'a> {
    /// `entries` are the model's cases. The tables that only sum them up get a part of `max_rows`.
    pub fn new(run: &Run, entries: &'a [Entry], history: &History, max_rows: usize) -> Self {
        let definition = &*entries[0].case.definition;
        Self {
            name: &definition.model,
            kind: &definition.kind,
            params: describe_fixed_params(run, definition),
            charts: charts::of_model(run, entries, history),
            precisions: precisions::table(run, entries, max_rows / 2),
            parts: breakdown::table(entries, max_rows / 10),
            peaks: explanation::figures(entries, (max_rows / ROWS_PER_PEAK_FIGURE).max(1)),
            batches: batches::table(run, entries, max_rows),
            arrivals: arrivals::table(entries, max_rows),
            notes: distinct_notes(entries).iter().map(SharedNote::describe).collect(),
        }
    }
}

/// The params that no point of the model's sweep sets.
fn describe_fixed_params(run: &Run, definition: &Definition) -> String {
    let swept = match run.experiment.model(&definition.model) {
        Some(model) => &model.swept,
        None => &definition.swept,
    };
    let traits = kinds::traits(&definition.kind);

    let mut words = Vec::new();
    for (param, value) in &definition.params {
        if !swept.contains(param) {
            words.push(format!("{param}={}", traits.show_param(param, value)));
        }
    }
    words.join(" ")
}

/// A note, and the cases that have it.
struct SharedNote<'a> {
    text: &'a str,
    first_case: &'a Case,
    other_cases: usize,
}

impl SharedNote<'_> {
    fn describe(&self) -> String {
        let Self { text, first_case, other_cases } = *self;
        if other_cases == 0 {
            format!("{first_case}: {text}")
        } else {
            format!("{first_case} and {}: {text}", count(other_cases, "more case"))
        }
    }
}

fn distinct_notes(entries: &[Entry]) -> Vec<SharedNote<'_>> {
    let mut shared: Vec<SharedNote> = Vec::new();
    for entry in entries {
        let Some(record) = &entry.record else { continue };
        for note in &record.notes {
            if let Some(known) = shared.iter_mut().find(|known| known.text == note.text) {
                known.other_cases += 1;
            } else if shared.len() < MAX_NOTES {
                shared.push(SharedNote {
                    text: &note.text,
                    first_case: &entry.case,
                    other_cases: 0,
                });
            }
        }
    }
    shared
}
