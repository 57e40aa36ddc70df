//! The summary that a terminal gets at the end of a run. Its result comes last, where it stays on
//! the screen.

use super::page::Page;
use crate::analysis::advice::Advice;
use crate::domain::run::Run;
use crate::domain::units::count;
use crate::report::sections::{cases, standings};
use crate::report::table::{MAX_ROWS, Tone};
use crate::report::view::Summary;

/// With more cases, a row stands for all that a model has in one mode.
const MAX_CASE_ROWS: usize = 12;
const MAX_MODEL_ROWS: usize = 16;
/// Of all topics together.
const MAX_TOPIC_ROWS: usize = 8;
const MAX_FAILURES: usize = 6;
const MAX_WARNINGS: usize = 4;
const MAX_ADVICE: usize = 3;

/// It fits one screen, and shows no figure twice.
pub fn brief_summary(run: &Run, page: &mut Page) {
    let summary = Summary::brief(run);
    add_header(&summary, page);
    // The heading says that it is a prediction, and the target's line what stands in for the rest.
    let caveats = summary.caveats.iter().skip(usize::from(run.is_prediction()));
    for caveat in caveats {
        page.toned(caveat, Some(Tone::Warn));
    }

    page.line("");
    let mut is_abridged = run.entries.len() > MAX_CASE_ROWS;
    if is_abridged {
        page.table(&standings::table(run, MAX_MODEL_ROWS, false));
        page.toned(&format!("  {}", summary.picture_caption), Some(Tone::Muted));
    } else {
        page.table(&cases::table(run));
    }
    let mut rows_left = MAX_TOPIC_ROWS;
    for topic in summary.topics.iter().filter(|topic| !topic.repeats_peaks()) {
        match rows_left.checked_sub(topic.table.rows.len()) {
            Some(left) => {
                page.section(topic.title, &topic.table);
                rows_left = left;
            }
            None => is_abridged = true,
        }
    }

    let warnings = &summary.warnings;
    page.sentences("What fails the run", &abridged(&summary.errors, MAX_FAILURES, "failure"));
    page.sentences("Warnings", &abridged(warnings, MAX_WARNINGS, "warning"));
    // What `--advise` found is what the user asked for.
    let tried =
        summary.actions.iter().rposition(|action| action.was_tried).map_or(0, |last| last + 1);
    let shown_actions = summary.actions.len().min(MAX_ADVICE.max(tried));
    add_actions(&summary.actions[..shown_actions], page);
    add_result(&summary, page);
    if is_abridged || shown_actions < summary.actions.len() || warnings.len() > MAX_WARNINGS {
        page.toned("--all prints every table, and the reports have them too.", Some(Tone::Muted));
    }
}

pub fn full_summary(run: &Run, page: &mut Page) {
    let summary = Summary::new(run, MAX_ROWS);
    add_header(&summary, page);
    for caveat in &summary.caveats {
        page.toned(caveat, Some(Tone::Warn));
    }
    page.section("Models", &summary.overview);
    page.section("Inference", &summary.inference);
    page.section("Training", &summary.training);
    for topic in &summary.topics {
        page.section(topic.title, &topic.table);
    }
    page.section("Cases that did not end ok", &summary.problems);
    page.section("Thresholds", &summary.expectations);
    page.section("Claims", &summary.claims);
    page.section("Verdicts that fail the run", &summary.failures);
    page.sentences("What fits", &summary.fits);
    page.sentences("What fails the run", &summary.errors);
    page.sentences("Warnings", &summary.warnings);
    add_actions(&summary.actions, page);
    add_result(&summary, page);
}

fn add_header(summary: &Summary, page: &mut Page) {
    page.heading(&format!("{}, run #{}. {}", summary.title, summary.run.id, summary.origin));
    if let Some(target) = &summary.target {
        page.line(&format!("Target: {target}"));
    }
}

fn abridged(sentences: &[String], max_sentences: usize, noun: &str) -> Vec<String> {
    let mut shown: Vec<String> = sentences.iter().take(max_sentences).cloned().collect();
    if sentences.len() > max_sentences {
        shown.push(format!(
            "And {}.",
            count(sentences.len() - max_sentences, &format!("more {noun}"))
        ));
    }
    shown
}

fn add_actions(actions: &[Advice], page: &mut Page) {
    if !actions.is_empty() {
        page.heading("What to do");
    }
    for action in actions {
        page.line(&format!("  {}", action.text));
        for line in &action.toml {
            page.verbatim(&format!("      {line}"));
        }
    }
}

fn add_result(summary: &Summary, page: &mut Page) {
    page.heading(&format!("Result: {}", summary.headline));
    page.line(&summary.case_counts);
    if summary.has_thresholds {
        page.line(&summary.verdict_counts);
    }
}
