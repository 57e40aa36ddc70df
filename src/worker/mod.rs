//! The child process: it loads one case, warms it up, samples it and answers.

mod case;
mod gpu_check;
mod residency;
mod sampler;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use crate::domain::protocol::{Message, Phase, PrepareRequest, Task, WORKER_ARGUMENT};
use crate::domain::record::Outcome;
use crate::kinds::Registry;
use crate::recorder::{self, Channel, Failure};
use crate::{meter, sys};

/// Whether a parent started this process to act as a worker.
pub fn is_requested() -> bool {
    std::env::args_os().nth(1).is_some_and(|argument| argument == WORKER_ARGUMENT)
}

/// Answers the parent's one request.
pub fn serve(kinds: &Registry) -> ExitCode {
    let (mut out, task) = match recorder::connect() {
        Ok(connection) => connection,
        Err(error) => {
            eprintln!(
                "error: this is a worker, which only `runner` can start; use `runner run` on its spec ({error})"
            );
            return ExitCode::from(2);
        }
    };
    sys::deepen_stack();
    // Printing a backtrace takes megabytes, which must not turn a panic into running out of memory.
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| meter::heap::set_aside(|| print_panic(panic))));
    let result = catch_unwind(AssertUnwindSafe(|| match &task {
        Task::FindGpus => {
            out.send(&Message::Gpus(meter::find_gpus()));
            Ok(())
        }
        Task::CheckGpu { ordinal } => gpu_check::check(*ordinal, &mut out),
        Task::Prepare(request) => prepare(request, kinds, &mut out),
        Task::Measure(job) => case::measure(job, kinds, &mut out),
    }));
    out.send(&match result.unwrap_or_else(|panic| Err(Failure::from_panic(&*panic))) {
        Ok(()) => Message::End { outcome: Outcome::Ok, reason: None, oom_cause: None },
        Err(failure) if failure.is_refusal && matches!(task, Task::Prepare(_)) => {
            Message::Refused(failure.reason)
        }
        Err(failure) => Message::End {
            outcome: failure.outcome,
            reason: Some(failure.reason),
            oom_cause: failure.oom_cause,
        },
    });
    ExitCode::SUCCESS
}

fn prepare(request: &PrepareRequest, kinds: &Registry, out: &mut Channel) -> Result<(), Failure> {
    out.send(&Message::Phase(Phase::Preparing));
    let prepared =
        kinds.prepare(request, &mut |progress| out.send(&Message::Progress(progress)))?;
    out.send(&Message::InputFiles(prepared.input_files));
    out.send(&Message::Prepared(prepared.params));
    Ok(())
}
