//! The one place that maps each failure to its message and exit code.

use super::output;
use crate::analysis::tally::Conclusion;
use crate::builder::BuildError;
use crate::executor::Halt;
use crate::report::escape;
use crate::report::templates::TemplateError;
use crate::slurm::SlurmError;
use crate::spec::SpecError;
use crate::store::StoreError;
use crate::sys;

const BAD_USAGE: u8 = 2;

#[derive(Debug)]
pub enum Failure {
    /// A mistake in a spec, with the file to quote it from.
    InSpec {
        error: SpecError,
        path: String,
        text: String,
    },
    /// What failed, and perhaps what to do next.
    Plain {
        problem: String,
        hint: Option<String>,
    },
    Interrupted,
}

impl Failure {
    pub fn new(problem: impl ToString) -> Self {
        Self::Plain { problem: problem.to_string(), hint: None }
    }

    pub fn with_hint(problem: impl ToString, hint: impl ToString) -> Self {
        Self::Plain { problem: problem.to_string(), hint: Some(hint.to_string()) }
    }

    /// Prints the failure, and gives the exit code.
    pub fn report(&self) -> u8 {
        // Ctrl-C also reaches the programs that we run, whose failure is then no news.
        match if sys::interrupted() { &Self::Interrupted } else { self } {
            Self::InSpec { error, path, text } => {
                output::log(&error.render(path, text, output::color_on_stderr()))
            }
            Self::Plain { problem, hint } => {
                let hint =
                    hint.as_ref().map(|hint| format!("\n  = help: {hint}")).unwrap_or_default();
                output::log(&escape::lines(&format!("error: {problem}{hint}")));
            }
            Self::Interrupted => {
                output::log("interrupted");
                return Conclusion::Interrupted as u8;
            }
        }
        BAD_USAGE
    }
}

impl From<SpecError> for Failure {
    fn from(error: SpecError) -> Self {
        Self::with_hint(error.title, error.hint)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::new(error)
    }
}

impl From<SlurmError> for Failure {
    fn from(error: SlurmError) -> Self {
        Self::new(error)
    }
}

impl From<TemplateError> for Failure {
    fn from(error: TemplateError) -> Self {
        Self::new(error)
    }
}

impl From<Halt> for Failure {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Interrupted => Self::Interrupted,
            Halt::Spawn(_) => Self::new(halt),
        }
    }
}

impl From<BuildError> for Failure {
    fn from(error: BuildError) -> Self {
        match error {
            BuildError::Interrupted => Self::Interrupted,
            error => Self::new(error.to_string().trim_end()),
        }
    }
}
