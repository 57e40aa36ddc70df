//! Why a command could not do its job. A case that fails is no such error: it has a record.

use crate::builder::BuildError;
use crate::executor::Halt;
use crate::report::templates::TemplateError;
use crate::secrets::{MaskedMistake, Secrets};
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

    /// A mistake in a spec or its `--set` arguments, with their secrets masked.
    pub fn in_spec(error: SpecError, path: &str, text: &str, overrides: &[String]) -> Self {
        let MaskedMistake { text, span, secrets } = MaskedMistake::new(text, overrides, error.span);
        let title = secrets.mask_output(&error.title);
        let hint = secrets.mask_output(&error.hint);
        if span.is_none() {
            return Self::with_hint(title, hint);
        }
        Self::InSpec { error: SpecError { title, span, hint }, path: path.into(), text }
    }

    /// The same error, without these secrets. A mistake in a spec is masked already.
    pub fn masked(self, secrets: &Secrets) -> Self {
        let Self::Plain { problem, hint } = self else { return self };
        Self::Plain {
            problem: secrets.mask_output(&problem),
            hint: hint.map(|hint| secrets.mask_output(&hint)),
        }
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
