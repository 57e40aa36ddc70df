//! `runner report`.

use std::path::PathBuf;
use std::sync::Arc;

use super::arguments::RunArguments;
use super::output;
use crate::analysis::tally::Conclusion;
use crate::archive::{Database, reports};
use crate::error::Result;
use crate::report::templates::Templates;
use crate::report::text::Page;
use crate::store::Detail;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    run: RunArguments,
    /// The folder to write to [default: the database's]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// A folder whose templates replace those of the same name
    #[arg(long, value_name = "DIR")]
    templates: Option<PathBuf>,
}

pub fn main(arguments: &Arguments) -> Result<Conclusion> {
    let RunArguments { db, run: name } = &arguments.run;
    let templates = Templates::new(arguments.templates.as_deref())?;
    let database = Database::open(db)?;
    let run = Arc::new(database.load_named(name.as_deref(), Detail::Figures)?);
    let written = reports::write(&run, &database.store, &templates, db, arguments.out.as_deref())?;
    for warning in &written.warnings {
        output::log_warning(warning);
    }

    let mut page = Page::default();
    for path in written.paths {
        page.verbatim(&path.display().to_string());
    }
    output::print_page(page)?;
    Ok(Conclusion::Passed)
}
