//! What `run` and `predict` share: the arguments of a session, and its summary.

use std::path::PathBuf;

use serde::Serialize;

use super::arguments::{PairArguments, SpecArguments, SummaryFormat};
use super::output;
use super::progress::ProgressDisplay;
use crate::analysis::diff::Diff;
use crate::analysis::tally::Conclusion;
use crate::archive::{self, reports};
use crate::domain::run::{Run, Shard};
use crate::error::Result;
use crate::report::diff::{self, DiffView};
use crate::report::json;
use crate::report::table::MAX_ROWS;
use crate::report::templates::Templates;
use crate::report::text::{self, Page};
use crate::report::view::Summary;
use crate::session::{self, BackendChoice, Checkout, Comparison, Finished, Options};
use crate::sys;

#[derive(clap::Args)]
pub struct SessionArguments {
    #[command(flatten)]
    spec: SpecArguments,
    /// The database that the run is added to [default: results/<name>.db]
    #[arg(long, value_name = "FILE")]
    db: Option<PathBuf>,
    /// A name for the run
    #[arg(long, value_name = "NAME", value_parser = archive::check_label)]
    label: Option<String>,
    /// Fail on skipped and inconclusive verdicts too
    #[arg(long)]
    strict: bool,
    /// Finish the newest run of this spec that was cut short, if nothing has changed since
    #[arg(long)]
    resume: bool,
    /// Run only the Kth of N parts of the cases; `runner merge` joins the parts
    #[arg(long, value_name = "K/N", conflicts_with = "against")]
    shard: Option<Shard>,
    /// The summary's form
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: SummaryFormat,
    /// Print every table, not only a screenful
    #[arg(long)]
    all: bool,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    comparison: ComparisonArguments,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Comparing with another commit")]
#[command(mut_arg("max_pairs", |it| it.requires("against")))]
#[command(mut_arg("max_pair_time", |it| it.requires("against")))]
struct ComparisonArguments {
    /// Also run the spec as this commit has it, taking turns case by case, and diff the two
    #[arg(long, value_name = "REV")]
    against: Option<String>,
    /// Accept the regressions of the cases with this `where` key, or of `metric=NAME`
    #[arg(long, value_name = "KEY=VALUE", requires = "against")]
    allow: Vec<String>,
    /// Exit 3 if anything was not compared, such as a removed case or an undecided timing
    #[arg(long, requires = "against")]
    strict_diff: bool,
    /// Compare no timings, and so run no pairs of processes
    #[arg(long, requires = "against")]
    memory_only: bool,
    #[command(flatten)]
    pairs: PairArguments,
}

impl SessionArguments {
    pub fn to_options(&self) -> Options {
        let flags = &self.comparison;
        let comparison = flags.against.as_ref().map(|revision| Comparison {
            base: Checkout::Commit(revision.clone()),
            allow: flags.allow.clone(),
            strict: flags.strict_diff,
            memory_only: flags.memory_only,
            budget: flags.pairs.budget(),
            other_diffs: 0,
        });
        Options {
            spec_path: self.spec.spec.clone(),
            comparison,
            filters: self.spec.only.clone(),
            overrides: self.spec.set.clone(),
            shard: self.shard,
            database: self.db.clone(),
            label: self.label.clone(),
            strict: self.strict,
            resume: self.resume,
            shows_cargo_output: !self.quiet,
            ..Options::default()
        }
    }
}

/// Runs a session with its progress on the terminal, writes the reports and prints the summary.
pub fn run_and_print(
    arguments: &SessionArguments,
    backend: &BackendChoice,
    options: &Options,
) -> Result<Conclusion> {
    sys::catch_interrupts();
    let mut progress = ProgressDisplay::new(arguments.quiet);
    let finished = session::run(options, backend, &mut |event| progress.show(backend, event))?;
    drop(progress);

    let templates = Templates::new(None)?;
    let written =
        reports::write(&finished.new, &finished.store, &templates, &finished.database, None);
    let assessment = finished.assess();
    // The summary is printed even if the reports could not be written.
    print_summary(&finished.new, assessment.diff.as_ref(), &templates, arguments)?;
    let written = written?;
    for warning in &written.warnings {
        output::log_warning(warning);
    }
    if !arguments.quiet {
        output::log_line(&describe_files(&finished, &written.paths));
        if options.explains {
            let database = finished.database.display();
            output::log_line(&format!("`runner explain {database}` prints who holds each peak"));
        }
    }
    Ok(assessment.conclusion)
}

fn describe_files(finished: &Finished, report_paths: &[PathBuf]) -> String {
    let mut runs = format!("run #{}", finished.new.info.id);
    if let Some(base) = &finished.base {
        runs = format!("run #{} and {runs}", base.info.id);
    }
    let reports: Vec<_> = report_paths.iter().map(|path| path.display().to_string()).collect();
    format!("Stored {runs} in {}, and wrote {}", finished.database.display(), reports.join(" and "))
}

/// The run's JSON document, with the diff's under a further key.
#[derive(Serialize)]
struct RunWithDiff<R, D> {
    #[serde(flatten)]
    run: R,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<D>,
}

/// The diff goes where it is seen first: last on a terminal, and first in a pull request.
fn print_summary(
    run: &Run,
    diff: Option<&Diff>,
    templates: &Templates,
    arguments: &SessionArguments,
) -> Result<()> {
    let view_of =
        |diff| if arguments.all { DiffView::new(diff, MAX_ROWS) } else { DiffView::brief(diff) };
    match arguments.format {
        SummaryFormat::Text => {
            let mut page = Page::default();
            if arguments.all {
                text::full_summary(run, &mut page);
            } else {
                text::brief_summary(run, &mut page);
            }
            if let Some(diff) = diff {
                text::diff(&view_of(diff), &mut page);
            }
            output::print_page(page)
        }
        SummaryFormat::Markdown => {
            let mut markdown = String::new();
            if let Some(diff) = diff {
                markdown += &templates.render("diff.md", &view_of(diff))?;
                markdown += "\n";
            }
            markdown += &templates.render("summary.md", &Summary::brief(run))?;
            output::print(&markdown)
        }
        SummaryFormat::Json => {
            let diff = diff.map(diff::to_json);
            output::print_json(&RunWithDiff { run: json::of_run(run), diff })
        }
    }
}
