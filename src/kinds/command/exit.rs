//! How a program ended, and which failure that amounts to.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use crate::domain::record::OomCause;
use crate::recorder::Failure;
use crate::sys;

/// How PyTorch, Python, CUDA's libraries, C++ and Rust say that memory ran out.
const OUT_OF_MEMORY_PHRASES: [&str; 9] = [
    "MemoryError",
    "CUDA out of memory",
    "CUDA error: out of memory",
    "can't allocate memory",
    "CUDA_ERROR_OUT_OF_MEMORY",
    "CUBLAS_STATUS_ALLOC_FAILED",
    "RESOURCE_EXHAUSTED",
    "std::bad_alloc",
    "memory allocation of",
];
/// A reason quotes at most this many characters of the program's output.
const MAX_QUOTED_CHARS: usize = 300;

pub struct Exit {
    pub status: ExitStatus,
    /// From its start to the end of its main process. Ending what it left running is no part of it.
    pub run_time: Duration,
    /// The end of what the program printed, on standard output and standard error together.
    pub output_tail: String,
}

impl Exit {
    /// Fails unless the program succeeded. Its output tells an `oom` from a crash.
    pub fn check_success(&self) -> Result<(), Failure> {
        if self.status.success() {
            return Ok(());
        }
        if let Some(line) = self.last_line_where(says_out_of_memory) {
            let reason = format!("the program ran out of memory: {line:.MAX_QUOTED_CHARS$}");
            return Err(Failure::oom(OomCause::Program, reason));
        }
        let ending = match self.status.signal() {
            Some(signal) => format!("was killed by {}", sys::describe_signal(signal)),
            None => format!("exited with status {}", self.status.code().unwrap_or(-1)),
        };
        let reason = match self.last_line_where(|line| !line.is_empty()) {
            Some(line) => format!("the program {ending}: {line:.MAX_QUOTED_CHARS$}"),
            None => format!("the program {ending}"),
        };
        Err(Failure::crashed(reason))
    }

    fn last_line_where(&self, is_wanted: impl Fn(&str) -> bool) -> Option<&str> {
        self.output_tail.lines().map(str::trim).rfind(|line| is_wanted(line))
    }
}

fn says_out_of_memory(line: &str) -> bool {
    OUT_OF_MEMORY_PHRASES.iter().any(|phrase| line.contains(phrase))
}
