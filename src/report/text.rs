//! Tables and summaries for a terminal.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::diff::DiffView;
use super::escape;
use super::table::{Table, Tone};
use super::view::Summary;

/// A page of terminal output. Control characters in its text are escaped.
/// It always writes its styles; the stream that prints it strips them if it has to.
#[derive(Default)]
pub struct Page {
    text: String,
}

fn style_of(tone: Option<Tone>) -> Style {
    match tone {
        Some(Tone::Good) => AnsiColor::Green.on_default(),
        Some(Tone::Warn) => AnsiColor::Yellow.on_default(),
        Some(Tone::Bad) => AnsiColor::Red.on_default().bold(),
        Some(Tone::Muted) => Style::new().dimmed(),
        None => Style::new(),
    }
}

fn paint(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

impl Page {
    pub fn line(&mut self, text: &str) {
        self.toned(text, None);
    }

    pub fn toned(&mut self, text: &str, tone: Option<Tone>) {
        let _ = writeln!(self.text, "{}", paint(style_of(tone), &escape::line(text)));
    }

    pub fn heading(&mut self, text: &str) {
        let gap = if self.text.is_empty() { "" } else { "\n" };
        let _ = writeln!(self.text, "{gap}{}", paint(Style::new().bold(), &escape::line(text)));
    }

    /// A table under its heading; nothing if it has no rows.
    pub fn section(&mut self, heading: &str, table: &Table) {
        if !table.rows.is_empty() {
            self.heading(heading);
            self.table(table, true);
        }
    }

    pub fn table(&mut self, table: &Table, with_titles: bool) {
        let titles = table
            .columns
            .iter()
            .map(|column| (escape::line(&column.title), Some(Tone::Muted)))
            .collect();
        let cells = table
            .rows
            .iter()
            .map(|row| row.iter().map(|cell| (escape::line(&cell.text), cell.tone)).collect());
        let rows: Vec<Vec<_>> = with_titles.then_some(titles).into_iter().chain(cells).collect();
        let width = |index: usize| rows.iter().map(|row| row[index].0.width()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..table.columns.len()).map(width).collect();
        for row in &rows {
            let mut line = String::new();
            for (((text, tone), column), width) in row.iter().zip(&table.columns).zip(&widths) {
                let padding = " ".repeat(width - text.width());
                let text =
                    if text.is_empty() { String::new() } else { paint(style_of(*tone), text) };
                let _ = if column.numeric {
                    write!(line, "  {padding}{text}")
                } else {
                    write!(line, "  {text}{padding}")
                };
            }
            let _ = writeln!(self.text, "{}", line.trim_end());
        }
        if table.omitted > 0 {
            self.toned(&format!("  and {} more", table.omitted), Some(Tone::Muted));
        }
    }

    pub fn finish(self) -> String {
        self.text
    }
}

pub fn summary(summary: &Summary, page: &mut Page) {
    page.heading(&format!("{}, run #{}. {}", summary.title, summary.run.id, summary.origin));
    if let Some(target) = &summary.target {
        page.line(&format!("Target: {target}"));
    }
    summary.notices.iter().for_each(|notice| page.toned(notice, Some(Tone::Warn)));
    page.section("Models", &summary.overview);
    page.section("Inference", &summary.inference);
    page.section("Training", &summary.training);
    summary.topics.iter().for_each(|topic| page.section(topic.title, &topic.table));
    page.section("Cases that did not end ok", &summary.problems);
    page.section("Thresholds", &summary.expectations);
    page.section("Claims", &summary.claims);
    page.section("What fails the run", &summary.failures);
    for (heading, lines) in [("What fits", &summary.fits), ("What to do", &summary.advice)] {
        if !lines.is_empty() {
            page.heading(heading);
            lines.iter().for_each(|line| page.line(&format!("  {line}")));
        }
    }
    page.heading(&format!("Result: {}", summary.conclusion));
    page.line(&summary.case_counts);
    page.line(&summary.verdict_counts);
}

pub fn diff(diff: &DiffView, page: &mut Page) {
    page.heading(&format!("Diff of {}", diff.title));
    page.line(&format!("Base: {}", diff.base_origin));
    page.line(&format!("New:  {}", diff.new_origin));
    diff.notices.iter().for_each(|notice| page.toned(notice, Some(Tone::Warn)));
    page.section(
        &diff.scope.as_ref().map_or("Changes".into(), |scope| format!("Changes, all of {scope}")),
        &diff.changes,
    );
    page.section("Predicted against measured", &diff.prediction_errors);
    page.heading(&format!("Result: {}", diff.headline));
    page.line(&diff.count_line);
    if diff.changes.omitted + diff.prediction_errors.omitted > 0 {
        page.line("\"runner diff --all\" lists every row.");
    }
    diff.advice.into_iter().for_each(|advice| page.line(advice));
}
