//! The error with which a kind refuses one of its params.

/// A param that a model cannot work with.
#[derive(Debug, thiserror::Error)]
#[error("param `{key}`: {message}")]
pub struct ParamError {
    pub(crate) key: String,
    pub(crate) message: String,
    /// Whether a string was given in place of another type, or the other way round.
    pub(crate) is_string_mismatch: bool,
}

impl ParamError {
    /// Blames the param named `key`, at which the spec's error will point.
    pub fn new(key: &str, message: impl Into<String>) -> Self {
        Self { key: key.into(), message: message.into(), is_string_mismatch: false }
    }
}
