//! What a session tells its caller while it runs.

use std::path::Path;

use crate::analysis::bisect::Commit;
use crate::builder::BuildEvent;
use crate::domain::case::Case;
use crate::domain::protocol::Progress;
use crate::domain::record::Record;
use crate::domain::run::Run;
use crate::executor::Fleet;

pub type OnEvent<'a> = &'a mut dyn FnMut(Event);

pub enum Event<'a> {
    /// The prediction worker or a user's crate has to be built.
    Build(BuildEvent<'a>),
    /// The cases will run on these devices of this machine.
    DevicesChosen(&'a Fleet),
    /// A model's download or encoding has got this far.
    Preparing(&'a Progress),
    /// That model's preparation is over, whether or not it succeeded.
    PreparationEnded,
    Warning(&'a str),
    /// `--resume` goes on with this stored run.
    Resumed(&'a Run),
    /// `--resume` found no unfinished run, so a new one starts.
    NothingToResume,
    /// This many cases are about to run. In a comparison, both sides of a case count as one.
    ExecutionStarted {
        cases: usize,
    },
    CaseStarted(&'a Case),
    /// The record is stored. In a comparison it is the new side's, if that side has the case.
    CaseFinished(&'a Case, &'a Record),
    /// This case has regressed, and is predicted again to find where it grew.
    Explaining(&'a Case),
    /// This case does not fit, and the ways to save memory are tried.
    Advising(&'a Case),
    /// `bisect` is about to run this commit.
    TryingCommit(&'a Commit),
    Slurm(SlurmEvent<'a>),
}

pub enum SlurmEvent<'a> {
    /// A submitter that was killed has left tasks in the queue.
    WaitingForEarlierTasks,
    Submitted {
        job: &'a str,
        cases: usize,
        tasks: usize,
    },
    /// No task is running, for the reason that Slurm gives.
    AllTasksPending {
        reason: &'a str,
    },
    /// Every task has ended, and these many cases still have no result.
    CasesLost {
        cases: usize,
        /// The last lines that any task printed.
        last_output: Option<&'a str>,
        log_folder: &'a Path,
    },
}
