//! Messages about a user's templates.

use std::error::Error as _;
use std::path::Path;

use minijinja::Error;

use super::loader::{self, Loader};

/// A template's line is cut to this many characters in a message.
const MAX_QUOTED_CHARACTERS: usize = 200;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TemplateError(String);

impl TemplateError {
    /// For a `--templates` folder that is missing, or has no file with a template's name.
    pub(super) fn useless_folder(folder: &Path) -> Self {
        let problem = if folder.is_dir() { "replaces no template" } else { "is not a folder" };
        let names = loader::built_in_names().join(", ");
        Self(format!("{} {problem}\n  = help: the templates are {names}", folder.display()))
    }

    /// Names the file and the line at fault, and quotes the line, as a compiler would.
    pub(super) fn in_template(error: &Error, loader: &Loader) -> Self {
        let error = innermost_template_error(error);
        let mut message = format!("{} in a template", error.kind());
        if let Some(detail) = error.detail() {
            message += &format!(": {detail}");
        }

        if let Some(name) = error.name()
            && let Some(line_number) = error.line()
        {
            let file = match loader.user_file(name) {
                Some(path) => path.display().to_string(),
                None => format!("{name} (built in)"),
            };
            message += &format!("\n  --> {file}:{line_number}");
            if let Some(line) = source_line(error, line_number) {
                message += &format!("\n   | {line:.MAX_QUOTED_CHARACTERS$}");
            }
        }
        Self(message)
    }
}

/// Each `include` wraps an error in another one. This finds the deepest that names a template.
fn innermost_template_error(outermost: &Error) -> &Error {
    let mut innermost = outermost;
    let mut current = outermost;
    while let Some(cause) = current.source().and_then(|source| source.downcast_ref::<Error>()) {
        if cause.name().is_some() {
            innermost = cause;
        }
        current = cause;
    }
    innermost
}

/// `line_number` counts from 1.
fn source_line(error: &Error, line_number: usize) -> Option<&str> {
    error.template_source()?.lines().nth(line_number.saturating_sub(1))
}
