//! What the report's templates see. `docs/reports.md` describes it; its names are public.

use serde::Serialize;

use super::charts::{self, Chart, History};
use super::table::{MAX_ROWS, Table};
use super::topics::{self, Topic};
use super::{answer, cases, claims, models, provenance, thresholds};
use crate::analysis::advice;
use crate::analysis::tally::{Conclusion, Tally};
use crate::domain::case::{DeviceKind, Mode};
use crate::domain::run::{Entry, Run, RunInfo, Status, by_model};
use crate::domain::target::Target;
use crate::domain::threshold::{Level, Verdict};
use crate::domain::units::count;
use crate::kinds;

/// How many models get a section, and how many rows all sections have together.
const MAX_SECTIONS: usize = 100;
const MAX_SECTION_ROWS: usize = 5000;
const MAX_NOTES: usize = 30;
const MAX_SUMMARY_ROWS: usize = 60;

/// The answer, which opens a report and is printed after a run.
#[derive(Serialize)]
pub struct Summary<'a> {
    pub title: &'a str,
    pub run: &'a RunInfo,
    pub predicted: bool,
    /// "Measured on ...", "Predicted on ...".
    pub origin: String,
    pub target: Option<String>,
    /// What a reader must know before trusting the figures.
    pub notices: Vec<String>,
    /// `passed`, `failed`, `broken` or `interrupted`.
    pub conclusion: &'static str,
    pub fits: Vec<String>,
    pub failed: Vec<String>,
    pub advice: Vec<String>,
    pub tally: Tally,
    pub case_counts: String,
    pub verdict_counts: String,
    pub claims: Table,
    pub topics: Vec<Topic>,
    pub overview: Table,
    pub inference: Table,
    pub training: Table,
    pub problems: Table,
    pub expectations: Table,
    /// The verdicts that fail the run.
    pub failures: Table,
}

#[derive(Serialize)]
pub struct Report<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    models: Vec<ModelSection<'a>>,
    omitted_models: usize,
    verdicts: Table,
    sources: Table,
    facts: Table,
}

#[derive(Serialize)]
struct ModelSection<'a> {
    name: &'a str,
    kind: &'a str,
    /// The params that are not swept, as `key=value` words.
    params: String,
    charts: Vec<Chart>,
    precisions: Table,
    parts: Table,
    batches: Table,
    arrivals: Table,
    notes: Vec<String>,
}

impl<'a> Summary<'a> {
    pub fn brief(run: &'a Run) -> Self {
        Self::new(run, MAX_SUMMARY_ROWS)
    }

    fn new(run: &'a Run, limit: usize) -> Self {
        let tally = Tally::of(run);
        let verb = if run.is_prediction() { "Predicted on a" } else { "Measured on" };
        Self {
            title: &run.experiment.name,
            run: &run.info,
            predicted: run.is_prediction(),
            origin: format!("{verb} {}", provenance::devices(run)),
            target: run.experiment.target.as_ref().map(Target::in_full),
            notices: notices(run, &tally),
            conclusion: conclusion_name(tally.conclusion(run)),
            fits: answer::fits(run),
            failed: answer::failed(run),
            advice: advice::advise(run),
            case_counts: case_counts(&tally),
            verdict_counts: verdict_counts(&tally),
            tally,
            claims: claims::table(run, limit),
            topics: topics::of(run, limit),
            overview: models::overview(run, limit),
            inference: models::budget(run, Mode::Inference, limit),
            training: models::budget(run, Mode::Training, limit),
            problems: cases::problems(run, limit),
            expectations: thresholds::expectations(run, limit),
            failures: thresholds::verdicts(run, limit, |judgement, threshold| {
                let fails = judgement.verdict == Verdict::Fail
                    || (run.info.strict && judgement.verdict != Verdict::Pass);
                fails && threshold.level == Level::Error
            }),
        }
    }
}

impl<'a> Report<'a> {
    pub fn new(run: &'a Run, history: &History) -> Self {
        let groups: Vec<_> = by_model(&run.entries).collect();
        let shown = &groups[..groups.len().min(MAX_SECTIONS)];
        let limit = MAX_ROWS.min(MAX_SECTION_ROWS / shown.len().max(1));
        Self {
            summary: Summary::new(run, MAX_ROWS / 4),
            models: shown
                .iter()
                .map(|entries| ModelSection::new(run, entries, history, limit))
                .collect(),
            omitted_models: groups.len() - shown.len(),
            verdicts: thresholds::verdicts(run, MAX_ROWS, |_, _| true),
            sources: provenance::sources(run),
            facts: provenance::facts(run),
        }
    }
}

impl<'a> ModelSection<'a> {
    fn new(run: &'a Run, entries: &'a [Entry], history: &History, limit: usize) -> Self {
        let definition = &*entries[0].case.definition;
        let swept =
            run.experiment.model(&definition.model).map_or(&definition.swept, |model| &model.swept);
        let traits = kinds::traits(&definition.kind);
        let fixed = definition.params.iter().filter(|(key, _)| !swept.contains(key));
        Self {
            name: &definition.model,
            kind: &definition.kind,
            params: fixed
                .map(|(key, value)| format!("{key}={}", traits.show_param(key, value)))
                .collect::<Vec<_>>()
                .join(" "),
            charts: charts::of_model(run, entries, history),
            precisions: models::precisions(run, entries, limit / 2),
            parts: models::parts(entries, limit / 10),
            batches: cases::batches(run, entries, limit),
            arrivals: topics::arrivals(entries, limit),
            notes: notes(entries),
        }
    }
}

/// Each distinct note once, with the first case that it is about.
fn notes(entries: &[Entry]) -> Vec<String> {
    let mut found: Vec<(&str, &Entry, usize)> = Vec::new();
    for entry in entries {
        for note in entry.record.iter().flat_map(|record| &record.notes) {
            let note = &note.text;
            match found.iter().position(|(known, ..)| known == note) {
                Some(index) => found[index].2 += 1,
                None if found.len() < MAX_NOTES => found.push((note, entry, 0)),
                None => {}
            }
        }
    }
    let line = |(note, entry, others): (&str, &Entry, usize)| match others {
        0 => format!("{}: {note}", entry.case),
        _ => format!("{} and {}: {note}", entry.case, count(others, "more case")),
    };
    found.into_iter().map(line).collect()
}

fn notices(run: &Run, tally: &Tally) -> Vec<String> {
    let mut notices = Vec::new();
    if run.info.device == DeviceKind::Cpu {
        notices.push(
            "These figures are from a CPU, not a GPU. Memory is the host's, which only approximates what a \
             card would hold, and the speeds say nothing about a card."
                .into(),
        );
    }
    if run.is_prediction() {
        notices.push(
            "These figures are predicted, not measured: candle's CUDA code ran against a driver that only counts \
             allocations. The count leaves out the context, cuBLAS's workspace and the pool's rounding, for which \
             a target's overhead stands in. There are no timings."
                .into(),
        );
    }
    if run.info.status != Status::Finished {
        notices.push(format!(
            "This run is {}: {} of {} did not run.",
            run.info.status,
            tally.not_run,
            count(tally.cases, "case")
        ));
    }
    let changes = run.info.changes();
    if !changes.is_empty() {
        notices.push(format!(
            "This is not the whole spec as written: the run had {}.",
            changes.join(" ")
        ));
    }
    notices.extend(run.info.warnings.iter().cloned());
    notices
}

pub fn conclusion_name(conclusion: Conclusion) -> &'static str {
    match conclusion {
        Conclusion::Passed => "passed",
        Conclusion::Failed => "failed",
        Conclusion::Broken => "broken",
        Conclusion::Interrupted => "interrupted",
    }
}

fn case_counts(tally: &Tally) -> String {
    let counts = [
        (tally.ok, "ok"),
        (tally.oom, "oom"),
        (tally.timeout, "timeout"),
        (tally.crashed, "crashed"),
        (tally.unsupported, "unsupported"),
        (tally.not_run, "not run"),
    ];
    let parts = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, name)| format!("{count} {name}"));
    format!("{}: {}", count(tally.cases, "case"), parts.collect::<Vec<_>>().join(", "))
        .trim_end_matches(": ")
        .into()
}

fn verdict_counts(tally: &Tally) -> String {
    let Tally { pass, fail, warn, inconclusive, skipped, .. } = tally;
    let total = count(pass + fail + warn + inconclusive + skipped, "verdict");
    format!(
        "{total}: {pass} pass, {fail} fail, {warn} warn, {inconclusive} inconclusive, {skipped} skipped"
    )
}
