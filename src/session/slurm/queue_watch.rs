//! Follows a job's tasks in Slurm's queue, asking the scheduler less and less often.

use std::time::{Duration, Instant};

use super::scheduler::{self, JobAddress, QueuedTask};
use crate::error::{CommandError, Result};
use crate::session::event::{Event, OnEvent, SlurmEvent};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// A shared file system can show a file this long after it was written.
const FILE_SYSTEM_DELAY: Duration = Duration::from_secs(3);
/// How many times in a row the scheduler may fail to answer.
const MAX_FAILURES: u32 = 20;

pub struct QueueWatch {
    job: JobAddress,
    started: Instant,
    next_query: Instant,
    /// When the queue was first seen without any of the job's tasks.
    empty_since: Option<Instant>,
    failures_in_a_row: u32,
    reported_reason: Option<String>,
}

impl QueueWatch {
    pub fn new(job: JobAddress) -> Self {
        let started = Instant::now();
        Self {
            job,
            started,
            next_query: started + SHORTEST_PAUSE,
            empty_since: None,
            failures_in_a_row: 0,
            reported_reason: None,
        }
    }

    /// Whether every task has ended, long enough ago for its results to be visible.
    pub fn is_job_over(&self) -> bool {
        self.empty_since.is_some_and(|since| since.elapsed() > FILE_SYSTEM_DELAY)
    }

    /// Asks the scheduler, unless it was asked too recently.
    pub fn poll(&mut self, on_event: OnEvent) -> Result<()> {
        if self.empty_since.is_some() || Instant::now() < self.next_query {
            return Ok(());
        }
        match scheduler::queued_tasks(&self.job) {
            Ok(tasks) => {
                self.failures_in_a_row = 0;
                if tasks.is_empty() {
                    self.empty_since = Some(Instant::now());
                }
                self.report_new_reason(&tasks, on_event);
            }
            Err(error) if self.failures_in_a_row == MAX_FAILURES => {
                let hint = "the tasks may still be running; --resume gathers them";
                return Err(CommandError::with_hint(error, hint));
            }
            Err(_) => self.failures_in_a_row += 1,
        }
        let pause = (self.started.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.next_query = Instant::now() + pause;
        Ok(())
    }

    fn report_new_reason(&mut self, tasks: &[QueuedTask], on_event: OnEvent) {
        if let Some(reason) = reason_why_none_runs(tasks)
            && self.reported_reason.as_deref() != Some(reason)
        {
            on_event(Event::Slurm(SlurmEvent::AllTasksPending { reason }));
            self.reported_reason = Some(reason.into());
        }
    }
}

/// If every task is pending, the first reason that Slurm gives.
fn reason_why_none_runs(tasks: &[QueuedTask]) -> Option<&str> {
    let mut first_reason = None;
    for task in tasks {
        match task {
            QueuedTask::Active => return None,
            QueuedTask::Pending { reason } => first_reason = first_reason.or(reason.as_deref()),
        }
    }
    first_reason
}
