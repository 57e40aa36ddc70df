//! Why a command could not do its job. A case that fails is no such error: it has a record.

use crate::builder::BuildError;
use crate::executor::Halt;
use crate::report::templates::TemplateError;
use crate::spec::SpecError;
use crate::store::StoreError;

pub type Result<T> = std::result::Result<T, CommandError>;

#[derive(Debug)]
pub enum CommandError {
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

impl CommandError {
    pub fn new(problem: impl ToString) -> Self {
        Self::Plain { problem: problem.to_string(), hint: None }
    }

    pub fn with_hint(problem: impl ToString, hint: impl ToString) -> Self {
        Self::Plain { problem: problem.to_string(), hint: Some(hint.to_string()) }
    }
}

impl From<SpecError> for CommandError {
    fn from(error: SpecError) -> Self {
        Self::with_hint(error.title, error.hint)
    }
}

impl From<StoreError> for CommandError {
    fn from(error: StoreError) -> Self {
        Self::new(error)
    }
}

impl From<TemplateError> for CommandError {
    fn from(error: TemplateError) -> Self {
        Self::new(error)
    }
}

impl From<Halt> for CommandError {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Interrupted => Self::Interrupted,
            Halt::Spawn(_) => Self::new(halt),
        }
    }
}

impl From<BuildError> for CommandError {
    fn from(error: BuildError) -> Self {
        match error {
            BuildError::Interrupted => Self::Interrupted,
            error => Self::new(error.to_string().trim_end()),
        }
    }
}
