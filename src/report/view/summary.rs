//! The first part of a report, which is also printed at the end of a run.

use serde::Serialize;

use super::{counts, notices, opening};
use crate::analysis::advice;
use crate::analysis::tally::Tally;
use crate::domain::case::Mode;
use crate::domain::run::{Run, RunInfo};
use crate::domain::target::Target;
use crate::report::conclusion::conclusion_name;
use crate::report::provenance;
use crate::report::sections::topics::{self, Topic};
use crate::report::sections::{budget, claims, expectations, overview, problems, verdicts};
use crate::report::table::Table;

const MAX_BRIEF_ROWS: usize = 60;

#[derive(Serialize)]
pub struct Summary<'a> {
    pub title: &'a str,
    pub run: &'a RunInfo,
    pub predicted: bool,
    /// "Measured on ...", or "Predicted on ...".
    pub origin: String,
    pub target: Option<String>,
    /// What a reader must know before trusting the figures.
    pub notices: Vec<String>,
    /// `passed`, `failed`, `broken` or `interrupted`.
    pub conclusion: &'static str,
    /// The sentences under "What fits".
    pub fits: Vec<String>,
    /// The sentences under "What failed".
    pub failed: Vec<String>,
    /// The sentences under "What to do".
    pub advice: Vec<String>,
    pub tally: Tally,
    pub case_counts: String,
    pub verdict_counts: String,
    pub claims: Table,
    pub topics: Vec<Topic>,
    pub overview: Table,
    pub inference: Table,
    pub training: Table,
    /// The cases that did not end `ok`.
    pub problems: Table,
    pub expectations: Table,
    /// The verdicts that fail the run.
    pub failures: Table,
}

impl<'a> Summary<'a> {
    /// With tables short enough for a terminal, or for a pull request's comment.
    pub fn brief(run: &'a Run) -> Self {
        Self::new(run, MAX_BRIEF_ROWS)
    }

    /// Each table has at most `max_rows` rows.
    pub(super) fn new(run: &'a Run, max_rows: usize) -> Self {
        let tally = Tally::of(run);
        Self {
            title: &run.experiment.name,
            run: &run.info,
            predicted: run.is_prediction(),
            origin: describe_origin(run),
            target: run.experiment.target.as_ref().map(Target::in_full),
            notices: notices::of(run, &tally),
            conclusion: conclusion_name(tally.conclusion(run)),
            fits: opening::what_fits(run),
            failed: opening::what_failed(run, &tally),
            advice: advice::advise(run),
            case_counts: counts::of_cases(&tally),
            verdict_counts: counts::of_verdicts(&tally),
            tally,
            claims: claims::table(run, max_rows),
            topics: topics::of(run, max_rows),
            overview: overview::table(run, max_rows),
            inference: budget::table(run, Mode::Inference, max_rows),
            training: budget::table(run, Mode::Training, max_rows),
            problems: problems::table(run, max_rows),
            expectations: expectations::table(run, max_rows),
            failures: verdicts::failures(run, max_rows),
        }
    }
}

fn describe_origin(run: &Run) -> String {
    let devices = provenance::devices(run);
    if run.is_prediction() {
        format!("Predicted on a {devices}")
    } else {
        format!("Measured on {devices}")
    }
}
