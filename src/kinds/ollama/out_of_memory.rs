//! Recognizes the errors with which Ollama says that a model does not fit. They have no codes.

use crate::domain::excerpt;
use crate::domain::fatal_error;
use crate::domain::record::OomCause;
use crate::recorder::Failure;

/// Absent if the error is about something else.
pub fn recognize(error: &str) -> Option<Failure> {
    // An error can quote several lines of the log, some of them about a shortage that was survived.
    let fatal = fatal_error::find(error, "")?;
    let cause = fatal.oom_cause?;
    let place = if cause == OomCause::Host { " on its host" } else { "" };
    let line = excerpt::start(&fatal.line, 300);
    Some(Failure::oom(cause, format!("Ollama ran out of memory{place}: {line}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause(error: &str) -> Option<OomCause> {
        recognize(error)?.oom_cause
    }

    #[test]
    fn a_shortage_is_the_host_s_or_the_card_s_where_the_error_says_so() {
        for error in [
            "model requires more system memory (12.8 GiB) than is available (9.3 GiB)",
            "memory layout cannot be allocated with num_gpu = 0",
            "llama runner process has terminated: error loading model: unable to allocate CPU buffer",
        ] {
            assert_eq!(cause(error), Some(OomCause::Host), "{error}");
        }
        for error in [
            "llama runner process has terminated: CUDA error: out of memory",
            "llama runner process has terminated: cudaMalloc failed: out of memory\n\
             ggml_gallocr_reserve_n: failed to allocate CUDA0 buffer of size 838447104",
            "error loading model: unable to allocate CUDA0 buffer",
            "an error was encountered while running the model: CUDA error: out of memory\n  current device: 0",
        ] {
            assert_eq!(cause(error), Some(OomCause::Card), "{error}");
        }
        for error in [
            "memory layout cannot be allocated",
            "failed to commit memory for model",
            "failed to allocate memory for model",
            "llama runner process has terminated: error loading model: unable to allocate backend buffer",
        ] {
            assert_eq!(cause(error), Some(OomCause::Program), "{error}");
        }
    }

    #[test]
    fn other_faults_are_no_shortage() {
        for error in [
            "llama runner process has terminated: exit status 2",
            "CUDA error: an illegal memory access was encountered",
            "cudaMalloc failed: out of memory\n\
             compute buffer allocation failed, retrying without pipeline parallelism\n\
             CUDA error: misaligned address",
        ] {
            assert_eq!(cause(error), None, "{error}");
        }
    }
}
