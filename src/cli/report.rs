//! `runner report`.

use std::path::PathBuf;

use super::runs::RunArguments;
use super::{Failure, files, output};
use crate::analysis::tally::Conclusion;
use crate::report::templates::Templates;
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

pub fn main(arguments: &Arguments) -> Result<Conclusion, Failure> {
    let templates = Templates::new(arguments.templates.as_deref())?;
    let (database, run) = arguments.run.load(Detail::Figures)?;
    let mut page = output::page();
    for path in files::write_reports(
        &run.into(),
        &database.store,
        &templates,
        &arguments.run.db,
        arguments.out.as_deref(),
    )? {
        page.line(&path.display().to_string());
    }
    output::print(&page.finish())?;
    Ok(Conclusion::Passed)
}
