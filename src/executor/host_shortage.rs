//! Recognizes a worker that ran out of the host's memory, and says what that means in a prediction.

use std::os::unix::process::ExitStatusExt;

use super::fit;
use super::transcript::{Ending, Transcript};
use crate::domain::fatal_error;
use crate::domain::record::{OomCause, Outcome};
use crate::domain::target::Target;

/// How Rust prints `ENOMEM`, as from `mmap`. By the time it is a reason, the error has lost its type.
const ENOMEM_TEXT: &str = "(os error 12)";

/// Turns a crash for want of the host's memory into an `oom`. `saw_oom_kill` says that the kernel
/// killed some process for want of memory while the worker ran.
pub fn recognize(transcript: &mut Transcript, saw_oom_kill: bool) {
    if let Some(detail) = find_in_crash(transcript, saw_oom_kill) {
        transcript.ending = Ending::Answered {
            outcome: Outcome::Oom,
            reason: Some(format!("the host ran out of memory: {detail}")),
            oom_cause: Some(OomCause::Host),
        };
    }
}

fn find_in_crash(transcript: &Transcript, saw_oom_kill: bool) -> Option<String> {
    match &transcript.ending {
        Ending::Died(status) if status.signal() == Some(libc::SIGKILL) && saw_oom_kill => {
            Some("the kernel killed the worker".into())
        }
        // The virtual driver and other libraries have allocators of their own, which abort.
        Ending::Died(status) if status.signal() == Some(libc::SIGABRT) => {
            let error = fatal_error::find(&transcript.log, "")?;
            (error.oom_cause == Some(OomCause::Host)).then_some(error.line)
        }
        Ending::Answered { outcome: Outcome::Crashed, reason: Some(reason), .. } => {
            // A program's own output has been judged already.
            let is_the_workers = transcript.program_status.is_none();
            (is_the_workers && reason.contains(ENOMEM_TEXT)).then(|| reason.clone())
        }
        _ => None,
    }
}

/// The host's memory says nothing about a card's. So a prediction that runs out of it has crashed,
/// unless its count, which had reached `counted_peak`, was already too much for the target.
pub fn judge_prediction(
    transcript: &mut Transcript,
    counted_peak: Option<u64>,
    target: Option<&Target>,
) {
    let shortage = match &transcript.ending {
        Ending::HeapExhausted { needed } => fit::host_exhausted(*needed).reason,
        Ending::Answered { oom_cause: Some(OomCause::Host), reason: Some(reason), .. } => {
            reason.clone()
        }
        _ => return,
    };
    transcript.ending = if let Some(peak) = counted_peak
        && let Some(target) = target
        && let Some(excess) = fit::excess_over(target, peak)
    {
        let reason = format!(
            "the host ran out of memory, so its whole need is unknown: the count had reached {excess}"
        );
        let oom_cause = Some(OomCause::Target);
        Ending::Answered { outcome: Outcome::Oom, reason: Some(reason), oom_cause }
    } else {
        let reason = format!("cannot tell whether it fits the card, because {shortage}");
        Ending::Answered { outcome: Outcome::Crashed, reason: Some(reason), oom_cause: None }
    };
}

#[cfg(test)]
mod tests {
    use std::process::ExitStatus;
    use std::time::Duration;

    use super::*;
    use crate::executor::listener::Listener;

    fn died_of(signal: i32, log: &str) -> Transcript {
        let mut listener = Listener::default();
        listener.append_log(log.as_bytes());
        listener.finish(ExitStatus::from_raw(signal), false, Duration::ZERO)
    }

    fn ended(ending: Ending) -> Transcript {
        Transcript { ending, ..died_of(libc::SIGKILL, "") }
    }

    fn crashed_with(reason: &str) -> Transcript {
        let reason = Some(reason.into());
        ended(Ending::Answered { outcome: Outcome::Crashed, reason, oom_cause: None })
    }

    fn cause(transcript: &Transcript) -> Option<OomCause> {
        match transcript.ending {
            Ending::Answered { oom_cause, .. } => oom_cause,
            _ => None,
        }
    }

    /// One transcript for each way, other than its heap's limit, in which a worker runs out.
    fn shortages() -> Vec<Transcript> {
        let enomem = std::io::Error::from_raw_os_error(libc::ENOMEM);
        let mut transcripts = vec![
            died_of(libc::SIGKILL, ""),
            died_of(libc::SIGABRT, "memory allocation of 4096 bytes failed\n"),
            crashed_with(&format!("cannot map the weights: {enomem}")),
        ];
        for transcript in &mut transcripts {
            recognize(transcript, true);
        }
        transcripts
    }

    #[test]
    fn each_way_of_running_out_is_an_oom_that_names_the_host() {
        for transcript in shortages() {
            assert_eq!(cause(&transcript), Some(OomCause::Host));
            assert!(transcript.describe_failure(1.0).starts_with("the host ran out of memory"));
        }
    }

    #[test]
    fn other_crashes_stay_crashes() {
        for mut transcript in [
            died_of(libc::SIGKILL, ""),
            died_of(libc::SIGABRT, "fatal runtime error: stack overflow\n"),
            died_of(libc::SIGSEGV, "memory allocation of 4096 bytes failed\n"),
            crashed_with("No such file or directory (os error 2)"),
        ] {
            recognize(&mut transcript, false);
            assert!(transcript.crashed());
        }
    }

    #[test]
    fn a_prediction_is_oom_only_if_its_count_had_passed_the_target() {
        let target = Target { overhead: 100, ..Target::of_memory(1000) };
        for (counted_peak, target, expected) in [
            (Some(901), Some(&target), Some(OomCause::Target)),
            (Some(900), Some(&target), None),
            (None, Some(&target), None),
            (Some(901), None, None),
        ] {
            let mut transcripts = shortages();
            transcripts.push(ended(Ending::HeapExhausted { needed: 5000 }));
            for mut transcript in transcripts {
                judge_prediction(&mut transcript, counted_peak, target);
                assert_eq!(cause(&transcript), expected);
                assert_eq!(transcript.crashed(), expected.is_none());
            }
        }
    }
}
