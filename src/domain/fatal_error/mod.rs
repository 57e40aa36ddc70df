//! Finds the error that ended another program, in the end of what it printed.
//!
//! That is its last error, leaving out the warnings, summaries and clean-up that follow one. Where
//! the output is unclear it is not taken for a shortage of memory, since an `oom` passes a run that
//! a crash would fail.

mod line;
mod oom;
mod pytest;
mod scanner;
#[cfg(test)]
mod tests;

use self::line::Severity;
pub use self::scanner::FatalError;

/// An error that no more lines than this follow is at the end of its stream.
const MAX_PARTING_LINES: usize = 2;

/// Absent if the program printed nothing.
///
/// The streams are read apart, because a buffered standard output can arrive after the error that
/// followed it.
pub fn find(stderr: &str, stdout: &str) -> Option<FatalError> {
    let Some(on_stderr) = scanner::scan(stderr) else { return scanner::scan(stdout) };
    match scanner::scan(stdout) {
        Some(on_stdout) if outweighs(&on_stdout, &on_stderr) => Some(on_stdout),
        _ => Some(on_stderr),
    }
}

/// Whether the last error on standard output, rather than on standard error, ended the program.
fn outweighs(on_stdout: &FatalError, on_stderr: &FatalError) -> bool {
    // A traceback may only have been logged. With an error at the end of each stream, it is
    // unclear which came last.
    let ends_in_another_error = on_stdout.oom_cause.is_none()
        && on_stdout.severity >= Severity::Error
        && on_stdout.later_lines <= MAX_PARTING_LINES;
    if on_stderr.oom_cause.is_some() && ends_in_another_error {
        return true;
    }
    if on_stderr.severity == Severity::Uncaught {
        return false;
    }
    let is_surer = on_stdout.severity > on_stderr.severity;
    if on_stdout.oom_cause.is_some() {
        is_surer
            && (on_stderr.severity == Severity::Plain || on_stdout.severity >= Severity::Exception)
    } else if on_stderr.oom_cause.is_some() {
        on_stdout.severity >= on_stderr.severity && on_stdout.severity >= Severity::Error
    } else {
        is_surer
    }
}

/// Whether a shell, torchrun or the like says that a process of its own got SIGKILL.
pub fn reports_a_kill(output: &str) -> bool {
    const PHRASES: [&str; 5] = ["Killed", "signal: killed", "SIGKILL", "code: -9", "code -9"];
    PHRASES.iter().any(|phrase| output.contains(phrase))
}
