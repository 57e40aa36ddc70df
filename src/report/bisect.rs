//! Presents the answer of `runner bisect`, as terminal text and as JSON.

use serde_json::{Value, json};

use super::diff::{self, DiffView, GrowthView};
use super::table::{Cell, Table, Tone};
use super::text::{self, Page};
use crate::analysis::bisect::{Answer, Bisection, CommitVerdict, Culprit, Step};
use crate::analysis::diff::{Change, ChangeStatus, Diff, match_cases};
use crate::analysis::growth::Growth;
use crate::domain::units::count;

const MAX_ROWS: usize = 10;

pub fn page(bisection: &Bisection) -> Page {
    let mut page = Page::default();
    page.section("Commits tried", &Table::of(&bisection.steps, usize::MAX, step_row));
    match &bisection.answer {
        Answer::FirstBad(culprit) => add_culprit(culprit, &mut page),
        Answer::NoRegression(compared) => {
            let diff = compared.diff();
            let view = DiffView::brief(&diff);
            page.sentences("Not checked", &view.unchecked);
            page.heading("No regression between the good commit and the bad one");
            page.line(&view.count_line);
        }
        Answer::Undecided { candidates, reason } => {
            page.heading(&format!("Undecided: {reason}"));
            if !candidates.is_empty() {
                page.line(&format!("It is one of these {}:", count(candidates.len(), "commit")));
            }
            for commit in candidates.iter().rev() {
                page.line(&format!("  {} {}", commit.id, commit.subject));
            }
        }
    }
    page
}

fn add_culprit(culprit: &Culprit, page: &mut Page) {
    let diff = culprit.compared.diff();
    let table = |diff: &Diff| diff::changes_table(regressions(diff), MAX_ROWS);
    page.section("The first bad commit, against the good one", &table(&diff));
    let later = table(&culprit.diff_to_bad_end());
    page.section("What later commits add", &later);
    if !later.rows.is_empty() {
        page.line(&format!("  To find those, bisect again with --good {:.10}", culprit.commit.id));
    }

    page.heading(&format!("The first bad commit is {}", culprit.commit.id));
    page.line(&culprit.commit.subject);
    text::growth(&Vec::from_iter(own_growth(culprit).iter().map(GrowthView::new)), page);
    if !culprit.bad_end.is_prediction() && !diff.grown.is_empty() {
        page.line("To see where its memory grew, bisect without --measure.");
    }
}

fn step_row(step: &Step) -> Vec<(&'static str, Cell)> {
    let tone = match step.verdict {
        CommitVerdict::Good => Tone::Good,
        CommitVerdict::Bad => Tone::Bad,
        CommitVerdict::Skipped => Tone::Warn,
    };
    let reuse = if step.reused { Some("from a stored run") } else { None };
    vec![
        ("Verdict", Cell::toned(step.verdict, tone)),
        ("Commit", Cell::text(&step.commit)),
        ("Note", Cell::optional_text(step.reason.as_deref().or(reuse))),
    ]
}

/// They are sorted first.
fn regressions<'a>(diff: &'a Diff) -> &'a [Change<'a>] {
    &diff.changes
        [..diff.changes.partition_point(|change| change.status == ChangeStatus::Regression)]
}

/// What the first bad commit itself added, in the cases that grew most since the good one.
fn own_growth(culprit: &Culprit) -> Vec<Growth<'_>> {
    let Culprit { parent, compared, .. } = culprit;
    let Some(parent) = parent else { return Vec::new() };
    let in_parent = match_cases(parent, &compared.other);
    let growth_of = |position: usize| {
        let entry = &compared.other.entries[position];
        let before = parent.entries[in_parent[position]?].record.as_ref()?;
        Growth::of(&entry.case, before, entry.record.as_ref()?)
    };
    compared.diff().grown.iter().filter_map(|grown| growth_of(grown.new)).collect()
}

/// `docs/bisect.md` describes it. Scripts read the keys, so they must not change.
pub fn to_json(bisection: &Bisection) -> Value {
    let mut json = json!({
        "first_bad": null,
        "candidates": [],
        "reason": null,
        "runs": bisection.runs_made,
        "steps": bisection.steps,
        "regressions": [],
        "later_regressions": [],
        "growth": [],
        "unchecked": [],
    });
    match &bisection.answer {
        Answer::FirstBad(culprit) => {
            let changes = |diff: Diff| regressions(&diff).iter().map(diff::change_json).collect();
            json["first_bad"] = json!(culprit.commit.id);
            json["regressions"] = changes(culprit.compared.diff());
            json["later_regressions"] = changes(culprit.diff_to_bad_end());
            json["growth"] = own_growth(culprit).iter().map(diff::growth_json).collect();
        }
        Answer::NoRegression(compared) => {
            json["unchecked"] = compared.diff().gaps.iter().map(diff::gap_json).collect();
        }
        Answer::Undecided { candidates, reason } => {
            json["candidates"] = candidates.iter().rev().map(|commit| commit.id.as_str()).collect();
            json["reason"] = json!(reason);
        }
    }
    json
}
