//! Turns whatever stopped a case into its outcome.

use std::any::Any;

use crate::domain::excerpt;
use crate::domain::param_error::ParamError;
use crate::domain::record::{OomCause, Outcome};

/// The error codes with which the driver, cuBLAS and cuRAND say that memory ran out. They are
/// searched for in an error's text, because candle may have wrapped the error, or a model may
/// have unwrapped it into a panic.
const OUT_OF_MEMORY_CODES: [&str; 3] =
    ["CUDA_ERROR_OUT_OF_MEMORY", "CUBLAS_STATUS_ALLOC_FAILED", "CURAND_STATUS_ALLOCATION_FAILED"];
const MAX_REASON_CHARS: usize = 500;

#[derive(Debug)]
pub struct Failure {
    pub outcome: Outcome,
    pub reason: String,
    pub oom_cause: Option<OomCause>,
    /// Whether the user has to fix something first. A refusal during preparation ends the run.
    pub is_refusal: bool,
}

impl Failure {
    pub fn new(outcome: Outcome, reason: impl Into<String>) -> Self {
        Self { outcome, reason: reason.into(), oom_cause: None, is_refusal: false }
    }

    pub fn oom(cause: OomCause, reason: impl Into<String>) -> Self {
        Self { oom_cause: Some(cause), ..Self::new(Outcome::Oom, reason) }
    }

    pub fn unsupported(reason: impl Into<String>) -> Self {
        Self::new(Outcome::Unsupported, reason)
    }

    pub fn crashed(reason: impl Into<String>) -> Self {
        Self::new(Outcome::Crashed, reason)
    }

    /// A mistake in the spec or its files. If it shows only once a case runs, that case has crashed.
    pub fn refusal(reason: impl Into<String>) -> Self {
        Self { is_refusal: true, ..Self::crashed(reason) }
    }

    pub fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let text = if let Some(text) = payload.downcast_ref::<String>() {
            text.as_str()
        } else if let Some(text) = payload.downcast_ref::<&str>() {
            text
        } else {
            "no message"
        };
        // candle's models unwrap their errors, which say enough by themselves.
        match text.strip_prefix("called `Result::unwrap()` on an `Err` value: ") {
            Some(error) => Self::from_error_text(error),
            None => Self::from_error_text(&format!("panic: {text}")),
        }
    }

    fn from_error_text(text: &str) -> Self {
        for code in OUT_OF_MEMORY_CODES {
            if text.contains(code) {
                return Self::oom(OomCause::Card, format!("the GPU ran out of memory ({code})"));
            }
        }
        // The log has the rest, which may be a backtrace.
        let first_line = text.lines().next().unwrap_or_default();
        Self::crashed(excerpt::start(first_line, MAX_REASON_CHARS))
    }
}

impl From<candle_core::Error> for Failure {
    fn from(error: candle_core::Error) -> Self {
        // The reason keeps only the first line, so the whole error goes to the case's log.
        eprintln!("error: {error}");
        Self::from_error_text(&error.to_string())
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::crashed(error.to_string())
    }
}

impl From<ParamError> for Failure {
    fn from(error: ParamError) -> Self {
        Self::refusal(error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unwrapped_out_of_memory_error_is_still_out_of_memory() {
        let text =
            "called `Result::unwrap()` on an `Err` value: DriverError(CUDA_ERROR_OUT_OF_MEMORY)";
        assert_eq!(Failure::from_panic(&text.to_owned()).outcome, Outcome::Oom);
        assert_eq!(Failure::from_panic(&"index out of range").outcome, Outcome::Crashed);
    }
}
