//! Recognizes the errors with which Ollama says that a model does not fit. They have no codes.

use crate::domain::record::OomCause;
use crate::recorder::Failure;

/// From Ollama's scheduler, and from the llama.cpp under it. All phrases here are in lower case.
const SHORTAGES: [&str; 18] = [
    "memory layout cannot be allocated",
    "requires more system memory",
    "failed to commit memory",
    "failed to allocate",
    "unable to allocate",
    "cannot allocate memory",
    "failed to reserve graph",
    "out of memory",
    "out of device memory",
    "outofdevicememory",
    "out_of_device_memory",
    "not enough memory",
    "insufficient memory",
    "cudamalloc failed",
    "hipmalloc failed",
    "cublas_status_alloc_failed",
    "std::bad_alloc",
    "mem_buffer != null",
];

/// An error can quote several lines of the log. llama.cpp goes on after a line with one of these.
const SURVIVED: [&str; 2] = ["retrying without", "pinned memory"];

const OF_THE_HOST: [&str; 7] = [
    "system memory",
    "cpu buffer",
    "cuda_host buffer",
    "cannot allocate memory",
    "std::bad_alloc",
    "mem_buffer != null",
    "num_gpu = 0",
];

const OF_THE_CARD: [&str; 6] = ["cuda", "cublas", "rocm", "hipmalloc", "vulkan", "device"];

/// Absent if the error is about something else.
pub fn recognize(error: &str) -> Option<Failure> {
    let mut shortage = None;
    for line in error.lines() {
        if mentions(line, &SURVIVED) {
            shortage = None;
        } else if shortage.is_none() && mentions(line, &SHORTAGES) {
            shortage = Some(line);
        }
    }
    let line = shortage?;
    let (cause, memory) = if mentions(line, &OF_THE_HOST) {
        (OomCause::Host, "its host's memory")
    } else if mentions(line, &OF_THE_CARD) {
        (OomCause::Card, "the card's memory")
    } else {
        (OomCause::Program, "memory")
    };
    Some(Failure::oom(cause, format!("Ollama ran out of {memory}: {line:.300}")))
}

fn mentions(line: &str, phrases: &[&str]) -> bool {
    let line = line.to_lowercase();
    phrases.iter().any(|phrase| line.contains(phrase))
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
            "llama runner process has terminated: cudaMalloc failed: out of memory\nggml_gallocr",
            "error loading model: unable to allocate CUDA0 buffer",
        ] {
            assert_eq!(cause(error), Some(OomCause::Card), "{error}");
        }
        assert_eq!(cause("memory layout cannot be allocated"), Some(OomCause::Program));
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
