//! A diff as terminal text.

use super::page::Page;
use crate::report::diff::{DiffView, GrowthView};
use crate::report::table::Tone;

/// Adds the diff to the page.
pub fn diff(diff: &DiffView, page: &mut Page) {
    page.heading(&format!("Diff of {}", diff.title));
    page.line(&format!("Base: {}", diff.base_origin));
    page.line(&format!("New:  {}", diff.new_origin));
    for notice in &diff.notices {
        page.toned(notice, Some(Tone::Warn));
    }

    growth(&diff.growth, page);

    let changes_heading = match &diff.scope {
        Some(scope) => format!("Changes, all of {scope}"),
        None => "Changes".into(),
    };
    page.section(&changes_heading, &diff.changes);
    page.section("Predicted against measured", &diff.prediction_errors);
    page.sentences("Not checked", &diff.unchecked);

    page.heading(&format!("Result: {}", diff.headline));
    page.line(&diff.count_line);
    if diff.changes.omitted > 0 || diff.prediction_errors.omitted > 0 {
        page.line("\"runner diff --all\" lists every row.");
    }
    for advice in diff.advice.iter().chain(&diff.growth_hint) {
        page.line(advice);
    }
}

pub fn growth(cases: &[GrowthView], page: &mut Page) {
    for case in cases {
        page.heading(&format!("Where it grew, in {}", case.title));
        page.table_without_titles(&case.owners);
        if let Some(note) = &case.note {
            page.line(&format!("  {note}"));
        }
    }
}
