//! `runner diff`.

use std::path::PathBuf;

use clap::ValueEnum;

use super::output;
use crate::analysis::allowance;
use crate::analysis::diff::{Diff, DiffOptions};
use crate::analysis::tally::Conclusion;
use crate::archive;
use crate::error::{CommandError, Result};
use crate::executor::Pair;
use crate::report::diff::{self, DiffView};
use crate::report::table::MAX_ROWS;
use crate::report::templates::Templates;
use crate::report::text::{self, Page};

#[derive(clap::Args)]
#[command(
    override_usage = "runner diff [OPTIONS] BASE.db NEW.db\n       runner diff [OPTIONS] DB --base RUN [--new RUN]"
)]
pub struct Arguments {
    /// The database of the base run
    db: PathBuf,
    /// The database of the new run [default: the same one]
    new_db: Option<PathBuf>,
    /// The base run: an id, a label or a git revision [default, with two databases: the newest]
    #[arg(long, value_name = "RUN", required_unless_present = "new_db")]
    base: Option<String>,
    /// The new run [default: the newest]
    #[arg(long, value_name = "RUN")]
    new: Option<String>,
    /// Accept the regressions of the cases with this `where` key, or of `metric=NAME`.
    /// Repeats of one key are alternatives; different keys must all hold
    #[arg(long, value_name = "KEY=VALUE")]
    allow: Vec<String>,
    /// Exit 3 if anything was not compared, such as a removed case or an undecided timing
    #[arg(long)]
    strict: bool,
    /// Compare no timings
    #[arg(long)]
    memory_only: bool,
    /// The diff's form
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: Format,
    /// List every change, not only the worst
    #[arg(long)]
    all: bool,
    /// A folder whose templates replace those of the same name
    #[arg(long, value_name = "DIR")]
    templates: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
    Html,
    Json,
}

pub fn main(arguments: &Arguments) -> Result<Conclusion> {
    if arguments.templates.is_some() && matches!(arguments.format, Format::Text | Format::Json) {
        return Err(CommandError::with_hint(
            "this format uses no template",
            "add --format markdown or --format html",
        ));
    }
    let templates = Templates::new(arguments.templates.as_deref())?;
    let new_db = arguments.new_db.as_ref().unwrap_or(&arguments.db);
    let runs = archive::load_for_diff(
        Pair { base: &arguments.db, new: new_db },
        Pair { base: arguments.base.as_deref(), new: arguments.new.as_deref() },
    )?;
    let options = DiffOptions {
        allowance: allowance::parse(&arguments.allow, &runs.base, &runs.new)?,
        strict: arguments.strict,
        memory_only: arguments.memory_only,
        other_diffs: 0,
    };
    let diff = Diff::new(&runs.base, &runs.new, &options);

    let view = || view_of(&diff, arguments);
    match arguments.format {
        Format::Text => {
            let mut page = Page::default();
            text::diff(&view(), &mut page);
            output::print_page(page)?;
        }
        Format::Markdown => output::print(&templates.render("diff.md", &view())?)?,
        Format::Html => output::print(&templates.render("diff.html", &view())?)?,
        Format::Json => output::print_json(&diff::to_json(&diff))?,
    }
    Ok(diff.conclusion())
}

fn view_of<'a>(diff: &'a Diff, arguments: &Arguments) -> DiffView<'a> {
    if arguments.all {
        DiffView::new(diff, usize::MAX)
    } else if arguments.format == Format::Html {
        DiffView::new(diff, MAX_ROWS)
    } else {
        DiffView::brief(diff)
    }
}
