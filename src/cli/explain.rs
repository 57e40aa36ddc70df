//! `runner explain`.

use serde_json::json;

use super::arguments::RunArguments;
use super::output;
use crate::analysis::tally::Conclusion;
use crate::archive::Database;
use crate::domain::metric::Metric;
use crate::domain::units::count;
use crate::error::{CommandError, Result};
use crate::report::explanation;
use crate::report::table::Tone;
use crate::report::text::Page;
use crate::spec::options;
use crate::store::Detail;

/// Without `--all`, smaller owners are joined.
const MIN_SHARE: f64 = 0.01;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    run: RunArguments,
    /// Explain only the cases with this model, precision, mode, batch_size or param
    #[arg(long, value_name = "KEY=VALUE")]
    only: Vec<String>,
    /// `folded` is for flame-graph tools
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: Format,
    /// In text, list the owners of under 1% too
    #[arg(long)]
    all: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Folded,
}

pub fn main(arguments: &Arguments) -> Result<Conclusion> {
    let RunArguments { db, run: name } = &arguments.run;
    let run = Database::open(db)?.load_named(name.as_deref(), Detail::Figures)?;
    let filter = options::filter(&arguments.only, run.entries.iter().map(|entry| &entry.case))?;
    let mut explained = Vec::new();
    let mut unexplained = Vec::new();
    for (case, record) in run.records().filter(|(case, _)| filter.matches(case)) {
        if let Some(explanation) = record.explanation.as_deref() {
            explained.push((case, record, explanation));
        } else if record.value(Metric::PeakMemory).is_some() {
            unexplained.push(case);
        }
    }
    if explained.is_empty() {
        return Err(CommandError::with_hint(
            format!("run #{} explains none of these cases", run.info.id),
            "`runner predict SPEC --explain` records who holds the peak of a candle or PyTorch \
             model; if it did not, `runner show` has the reason",
        ));
    }
    if let Some(first) = unexplained.first() {
        let cases = count(unexplained.len(), "case");
        output::log_warning(&format!("there is no explanation for {cases}, first {first}"));
    }

    match arguments.format {
        Format::Text => {
            let mut page = Page::default();
            for (case, record, explanation) in explained {
                page.heading(&explanation::headline(case, explanation));
                for note in record.notes.iter().filter(|note| note.casts_doubt()) {
                    page.toned(&format!("  warning: {note}"), Some(Tone::Warn));
                }
                let min_share = if arguments.all { 0.0 } else { MIN_SHARE };
                explanation::add_to_page(explanation, min_share, &mut page);
            }
            output::print_page(page)?;
        }
        Format::Json => {
            let cases =
                explained.iter().map(|(case, record, it)| explanation::to_json(case, record, it));
            let cases: Vec<_> = cases.collect();
            output::print_json(
                &json!({ "run": run.info, "cases": cases, "unexplained": unexplained }),
            )?;
        }
        Format::Folded => {
            let lines = explained.iter().map(|(case, _, it)| explanation::folded(case, it));
            output::print(&lines.collect::<String>())?;
        }
    }
    Ok(Conclusion::Passed)
}
