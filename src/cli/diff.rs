//! `runner diff`.

use std::path::PathBuf;

use clap::ValueEnum;

use super::runs::Database;
use super::{Failure, against, output};
use crate::analysis::diff::Diff;
use crate::analysis::tally::Conclusion;
use crate::domain::run::Run;
use crate::report::diff::{self, DiffView};
use crate::report::table::MAX_ROWS;
use crate::report::templates::Templates;
use crate::report::text;
use crate::store::Detail;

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

pub fn main(arguments: &Arguments) -> Result<Conclusion, Failure> {
    if arguments.templates.is_some() && matches!(arguments.format, Format::Text | Format::Json) {
        return Err(Failure::with_hint(
            "this format uses no template",
            "add --format markdown or --format html",
        ));
    }
    let templates = Templates::new(arguments.templates.as_deref())?;
    let (base, new) = load(arguments)?;
    let allowance = against::allowance(&arguments.allow, &base, &new)?;
    let diff = Diff::new(&base, &new, allowance.as_ref());
    let limit = match arguments.format {
        _ if arguments.all => usize::MAX,
        Format::Html => MAX_ROWS,
        _ => diff::BRIEF,
    };
    match arguments.format {
        Format::Text => {
            let mut page = output::page();
            text::diff(&DiffView::new(&diff, limit), &mut page);
            output::print(&page.finish())
        }
        Format::Markdown => {
            output::print(&templates.render("diff.md", &DiffView::new(&diff, limit))?)
        }
        Format::Html => {
            output::print(&templates.render("diff.html", &DiffView::new(&diff, limit))?)
        }
        Format::Json => output::print_json(&diff::document(&diff)),
    }?;
    Ok(diff.conclusion())
}

/// The base run and the new one, loaded side by side.
fn load(arguments: &Arguments) -> Result<(Run, Run), Failure> {
    let bases = Database::open(&arguments.db)?;
    let news = Database::open(arguments.new_db.as_ref().unwrap_or(&arguments.db))?;
    let (base_name, new_name) = (arguments.base.as_deref(), arguments.new.as_deref());
    // A revision means its run on the other side's device. With two revisions, the new side leads.
    let base_setting = bases.find_exactly(base_name).map(|base| bases.setting(base)).transpose()?;
    let new = news.find(new_name, base_setting.as_ref())?;
    let (base_id, new_id) = (bases.find(base_name, Some(&news.setting(new)?))?.id, new.id);
    std::thread::scope(|scope| {
        let base = scope.spawn(move || bases.load(base_id, Detail::Figures));
        let new = news.load(new_id, Detail::Figures);
        Ok((base.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, new?))
    })
}
