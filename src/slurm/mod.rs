//! What running on a Slurm cluster takes: its commands, and a folder that all hosts share.

pub mod folder;
pub mod scheduler;

#[derive(Debug, thiserror::Error)]
pub enum SlurmError {
    #[error(
        "cannot run `{program}`: {cause}\n  = help: --slurm needs Slurm's commands on the PATH"
    )]
    Missing { program: &'static str, cause: std::io::Error },
    #[error("`{program}` failed: {message}")]
    Refused { program: &'static str, message: String },
}
