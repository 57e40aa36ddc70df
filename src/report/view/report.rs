//! A whole report: the summary, a section for each model, every verdict, and the provenance.

use serde::Serialize;

use super::model::ModelSection;
use super::summary::Summary;
use crate::domain::run::{Entry, Run, by_model};
use crate::report::charts::History;
use crate::report::provenance;
use crate::report::sections::verdicts;
use crate::report::table::{MAX_ROWS, Table};

const MAX_SUMMARY_ROWS: usize = MAX_ROWS / 4;
const MAX_MODEL_SECTIONS: usize = 100;
/// The models share this many rows equally, so that a report of many models stays small.
const MAX_ROWS_OF_ALL_MODELS: usize = 5000;

#[derive(Serialize)]
pub struct Report<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    models: Vec<ModelSection<'a>>,
    /// How many models have no section.
    omitted_models: usize,
    /// Whether any case's peak is explained.
    explained: bool,
    verdicts: Table,
    sources: Table,
    facts: Table,
}

impl<'a> Report<'a> {
    pub fn new(run: &'a Run, history: &History) -> Self {
        let mut models: Vec<&[Entry]> = by_model(&run.entries).collect();
        let omitted_models = models.len().saturating_sub(MAX_MODEL_SECTIONS);
        models.truncate(MAX_MODEL_SECTIONS);

        let rows_per_model = (MAX_ROWS_OF_ALL_MODELS / models.len().max(1)).min(MAX_ROWS);
        let mut sections = Vec::new();
        for entries in models {
            sections.push(ModelSection::new(run, entries, history, rows_per_model));
        }

        Self {
            summary: Summary::new(run, MAX_SUMMARY_ROWS),
            models: sections,
            omitted_models,
            explained: run.records().any(|(_, record)| record.explanation.is_some()),
            verdicts: verdicts::all(run, MAX_ROWS),
            sources: provenance::sources(run),
            facts: provenance::facts(run),
        }
    }
}
