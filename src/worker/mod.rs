//! The child process: it loads one case, warms it up, samples it and answers.

mod case;
mod gpu_check;
mod residency;
mod sampler;
mod steps;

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
    let (mut channel, task) = match recorder::connect() {
        Ok(connection) => connection,
        Err(error) => {
            eprintln!(
                "error: this is a worker, which only `runner` can start; \
                 use `runner run` on its spec ({error})"
            );
            return ExitCode::from(2);
        }
    };
    sys::raise_stack_limit();
    exclude_panics_from_heap_counts();
    let result = match catch_unwind(AssertUnwindSafe(|| run_task(&task, kinds, &mut channel))) {
        Ok(result) => result,
        Err(panic) => Err(Failure::from_panic(&*panic)),
    };
    channel.send(&final_message(&task, result));
    ExitCode::SUCCESS
}

/// Printing a backtrace takes megabytes, which must not turn a panic into running out of memory.
fn exclude_panics_from_heap_counts() {
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| meter::heap::set_aside(|| print_panic(panic))));
}

fn run_task(task: &Task, kinds: &Registry, channel: &mut Channel) -> Result<(), Failure> {
    match task {
        Task::FindGpus => {
            channel.send(&Message::Gpus(meter::find_gpus()));
            Ok(())
        }
        Task::CheckGpu { ordinal } => gpu_check::check(*ordinal, channel),
        Task::Prepare(request) => prepare(request, kinds, channel),
        Task::Measure(job) => case::measure(job, kinds, channel),
    }
}

fn prepare(
    request: &PrepareRequest,
    kinds: &Registry,
    channel: &mut Channel,
) -> Result<(), Failure> {
    channel.send(&Message::Phase(Phase::Preparing));
    let mut send_progress = |progress| channel.send(&Message::Progress(progress));
    let prepared = kinds.prepare(request, &mut send_progress)?;
    channel.send(&Message::InputFiles(prepared.input_files));
    channel.send(&Message::Prepared(prepared.params));
    Ok(())
}

fn final_message(task: &Task, result: Result<(), Failure>) -> Message {
    let Err(failure) = result else {
        return Message::End { outcome: Outcome::Ok, reason: None, oom_cause: None };
    };
    if failure.is_refusal && matches!(task, Task::Prepare(_)) {
        return Message::Refused(failure.reason);
    }
    Message::End {
        outcome: failure.outcome,
        reason: Some(failure.reason),
        oom_cause: failure.oom_cause,
    }
}
