//! The first part of a report, which is also printed at the end of a run.

use serde::Serialize;

use super::{counts, findings, notices, opening};
use crate::analysis::advice::{self, Advice};
use crate::analysis::doubts;
use crate::analysis::tally::Tally;
use crate::domain::case::Mode;
use crate::domain::record::Outcome;
use crate::domain::run::{Run, RunInfo};
use crate::domain::target::Target;
use crate::report::conclusion::conclusion_name;
use crate::report::provenance;
use crate::report::sections::standings::{self, Picture};
use crate::report::sections::topics::{self, Topic};
use crate::report::sections::{budget, claims, expectations, overview, problems, verdicts};
use crate::report::table::{Table, Tone};

const MAX_BRIEF_ROWS: usize = 60;
const MAX_STANDINGS: usize = 24;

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
    /// The conclusion with its reservations, as in "passed, but 2 of 9 cases are oom".
    pub headline: String,
    pub headline_tone: Tone,
    /// Every model against the card, for drawing and as a table.
    pub picture: Picture,
    pub standings: Table,
    pub picture_caption: String,
    /// The notices that are about the whole run.
    pub caveats: Vec<String>,
    /// What decides the exit code.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    pub actions: Vec<Advice>,
    pub has_thresholds: bool,
    pub fits: Vec<String>,
    /// The errors in short, with the `oom` cases and the thresholds that only warn.
    pub failed: Vec<String>,
    /// The actions, each in one line.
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
    pub fn new(run: &'a Run, max_rows: usize) -> Self {
        let tally = Tally::of(run);
        let (headline, headline_tone) = findings::headline(run, &tally);
        let caveats = notices::caveats(run, &tally);
        let picture = standings::picture(run, max_rows);
        let actions = advice::advise(run);
        Self {
            title: &run.experiment.name,
            run: &run.info,
            predicted: run.is_prediction(),
            origin: describe_origin(run),
            target: run.experiment.target.as_ref().map(Target::in_full),
            notices: [doubts::of(run), caveats.clone()].concat(),
            headline,
            headline_tone,
            standings: standings::table(run, MAX_STANDINGS, true),
            picture_caption: describe_picture(run, &picture),
            picture,
            caveats,
            errors: findings::errors(run, &tally),
            warnings: findings::warnings(run, &tally),
            has_thresholds: !run.experiment.thresholds.is_empty(),
            conclusion: conclusion_name(tally.conclusion(run)),
            fits: opening::what_fits(run),
            failed: opening::what_failed(run, &tally),
            advice: actions.iter().map(ToString::to_string).collect(),
            actions,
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

fn describe_picture(run: &Run, picture: &Picture) -> String {
    let mut text = String::from(if run.experiment.target.is_some() {
        "Each row shows a model's biggest safe case, or its smallest if none is safe. Need is the \
         peak plus the overhead."
    } else {
        "Each row shows a model's case with the highest peak."
    });
    if run.records().any(|(_, record)| record.outcome == Outcome::Oom) {
        text += " oom is out of memory.";
    }
    if picture.has_doubted_case() {
        text += " * has a warning.";
    }
    text
}

fn describe_origin(run: &Run) -> String {
    let devices = provenance::devices(run);
    if run.is_prediction() {
        format!("Predicted on a {devices}")
    } else {
        format!("Measured on {devices}")
    }
}
