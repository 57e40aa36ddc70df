//! `runner init`.

use std::path::PathBuf;

use super::output;
use crate::analysis::tally::Conclusion;
use crate::error::{CommandError, Result};
use crate::report::text::Page;
use crate::starter::{self, Starter, StarterError};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to write to, or the spec itself if this ends in .toml
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Write a shipped experiment, such as quick, rtx3050ti, llm-fit or pytorch-script
    #[arg(long, value_name = "NAME")]
    example: Option<String>,
    /// Write a crate with a candle model of your own, and its spec
    #[arg(long = "crate", conflicts_with = "example")]
    own_crate: bool,
}

pub fn main(arguments: &Arguments) -> Result<Conclusion> {
    let starter = if let Some(name) = &arguments.example {
        Starter::Example(name)
    } else if arguments.own_crate {
        Starter::Crate
    } else {
        Starter::Spec
    };
    let project = starter::create(starter, &arguments.path).map_err(explain)?;

    let mut page = Page::default();
    for path in &project.written {
        page.verbatim(&path.display().to_string());
    }
    output::print_page(page)?;

    if let Some(manifest) = &project.changed_manifest {
        output::log_line(&format!(
            "Added the crate to `exclude` in {}, so that workspace builds as before",
            manifest.display()
        ));
    }
    let mut spec = project.spec.display().to_string();
    if spec.contains(' ') {
        spec = format!("\"{spec}\"");
    }
    output::log_line(&format!("Next: runner run {spec}"));
    output::log_line(&format!("Or without a GPU: runner predict {spec}"));
    Ok(Conclusion::Passed)
}

fn explain(error: StarterError) -> CommandError {
    match error {
        StarterError::UnknownExample(error) => error.into(),
        StarterError::AlreadyExists(path) => CommandError::with_hint(
            format!("{} already exists, so nothing was written", path.display()),
            "name a new folder, as in `runner init my-experiment`",
        ),
        StarterError::BreaksWorkspace(manifest) => CommandError::with_hint(
            format!("a crate there would break the workspace of {}", manifest.display()),
            "name a folder that its `members` do not match, as in `runner init --crate memory`",
        ),
        StarterError::CannotWrite { path, cause } => {
            CommandError::new(format!("cannot write {}: {cause}", path.display()))
        }
    }
}
