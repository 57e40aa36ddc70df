//! The Slurm backend. The submitter deals the cases to the tasks of a job array. Each task writes
//! its results into a folder that all hosts share, and the submitter stores them as they arrive.

mod folder;
mod job_key;
mod manifest;
mod queue_watch;
mod request;
mod sbatch_options;
mod scheduler;
mod submission;
pub mod task;

pub(super) use self::request::check_request;
pub(super) use self::submission::execute;
