//! One piece of advice.

use std::fmt;

use serde::Serialize;

/// Templates read these fields by name, so the names must not change.
#[derive(Serialize)]
pub struct Advice {
    pub text: String,
    /// Lines to add to the spec, to which the text leads up.
    pub toml: Vec<String>,
    /// Whether it reports what `--advise` has predicted.
    pub was_tried: bool,
}

impl From<String> for Advice {
    fn from(text: String) -> Self {
        Self { text, toml: Vec::new(), was_tried: false }
    }
}

/// In one line.
impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        if !self.toml.is_empty() {
            write!(f, " {}", self.toml.join(" and "))?;
        }
        Ok(())
    }
}
