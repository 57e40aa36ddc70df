//! The summary that a terminal gets at the end of a run.

use super::page::Page;
use crate::report::table::Tone;
use crate::report::view::Summary;

/// Adds the summary to the page. The result comes last, where it stays on the screen.
pub fn summary(summary: &Summary, page: &mut Page) {
    page.heading(&format!("{}, run #{}. {}", summary.title, summary.run.id, summary.origin));
    if let Some(target) = &summary.target {
        page.line(&format!("Target: {target}"));
    }
    for notice in &summary.notices {
        page.toned(notice, Some(Tone::Warn));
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
    page.section("What fails the run", &summary.failures);

    page.sentences("What fits", &summary.fits);
    page.sentences("What to do", &summary.advice);

    page.heading(&format!("Result: {}", summary.conclusion));
    page.line(&summary.case_counts);
    page.line(&summary.verdict_counts);
}
