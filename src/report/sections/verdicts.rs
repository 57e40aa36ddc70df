//! The tables "Every verdict" and "What fails the run": a row for each threshold and case.

use super::cells::{judged_case_cell, verdict_cell};
use crate::domain::run::Run;
use crate::domain::threshold::{Judgement, Level, Threshold, Verdict};
use crate::report::table::{Cell, Row, Table};

pub fn all(run: &Run, max_rows: usize) -> Table {
    worst_first(run, run.judgements.iter().collect(), max_rows)
}

/// The verdicts that make the run fail.
pub fn failures(run: &Run, max_rows: usize) -> Table {
    let failures = run.judgements.iter().filter(|judgement| fails_run(run, judgement));
    worst_first(run, failures.collect(), max_rows)
}

fn fails_run(run: &Run, judgement: &Judgement) -> bool {
    if threshold_of(run, judgement).level == Level::Warn {
        return false;
    }
    match judgement.verdict {
        Verdict::Fail => true,
        Verdict::Inconclusive | Verdict::Skipped => run.info.strict,
        Verdict::Pass => false,
    }
}

fn worst_first(run: &Run, mut judgements: Vec<&Judgement>, max_rows: usize) -> Table {
    judgements.sort_by_key(|judgement| (judgement.verdict, threshold_of(run, judgement).level));
    Table::of(judgements, max_rows, |judgement| row(run, judgement))
}

fn row(run: &Run, judgement: &Judgement) -> Row<'static> {
    let threshold = threshold_of(run, judgement);
    vec![
        ("Verdict", verdict_cell(judgement.verdict, threshold.level)),
        ("Threshold", Cell::text(&threshold.name)),
        ("Case", judged_case_cell(run, judgement)),
        ("Value", Cell::amount(&threshold.unit, judgement.value)),
        ("Expected", Cell::text(threshold.expectation())),
        ("Why", Cell::optional_text(judgement.reason.as_ref())),
    ]
}

fn threshold_of<'a>(run: &'a Run, judgement: &Judgement) -> &'a Threshold {
    &run.experiment.thresholds[judgement.threshold]
}
