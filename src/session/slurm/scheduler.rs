//! The one place that runs Slurm's commands.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use super::folder::SharedFolder;
use crate::error::CommandError;

/// Slurm's own default for `MaxArraySize`.
const DEFAULT_MAX_ARRAY_SIZE: usize = 1001;

#[derive(Debug, thiserror::Error)]
pub enum SlurmError {
    #[error(
        "cannot run `{program}`: {cause}\n  = help: --slurm needs Slurm's commands on the PATH"
    )]
    Missing { program: String, cause: std::io::Error },
    #[error("`{program}` failed: {message}")]
    Failed { program: String, message: String },
}

impl From<SlurmError> for CommandError {
    fn from(error: SlurmError) -> Self {
        Self::new(error)
    }
}

/// A task that is in Slurm's queue.
pub enum QueuedTask {
    /// The reason is absent until Slurm has looked at the task.
    Pending { reason: Option<String> },
    /// It is starting, running or ending.
    Active,
}

/// Runs a command to its end, and gives its standard output.
fn run(command: &mut Command) -> Result<String, SlurmError> {
    let program = command.get_program().display().to_string();
    // In a group of its own, Ctrl-C cannot end `sbatch` between submitting a job and naming it.
    let output = match command.stdin(Stdio::null()).process_group(0).output() {
        Ok(output) => output,
        Err(cause) => return Err(SlurmError::Missing { program, cause }),
    };
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr).trim().into();
        return Err(SlurmError::Failed { program, message });
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// Has Slurm judge `sbatch`'s arguments, without submitting anything.
pub fn check_arguments(arguments: &[String]) -> Result<(), SlurmError> {
    run(Command::new("sbatch").args(arguments).args(["--test-only", "--wrap=true"]))?;
    Ok(())
}

/// The most tasks that one array may have.
pub fn array_limit() -> Result<usize, SlurmError> {
    let config = run(Command::new("scontrol").args(["show", "config"]))?;
    let max_size = number_after("MaxArraySize", &config).unwrap_or(DEFAULT_MAX_ARRAY_SIZE);
    let max_tasks = number_after("max_array_tasks", &config).unwrap_or(usize::MAX);
    let limit = max_size.min(max_tasks);
    if limit == 0 {
        let message = "this cluster has job arrays turned off".into();
        return Err(SlurmError::Failed { program: "scontrol".into(), message });
    }
    Ok(limit)
}

/// Reads `key = 7` or `key=7` from Slurm's configuration.
fn number_after(key: &str, config: &str) -> Option<usize> {
    let (_, rest) = config.split_once(key)?;
    let value = rest.trim_start_matches([' ', '=']);
    let digits: String = value.chars().take_while(char::is_ascii_digit).collect();
    digits.parse().ok()
}

/// Submits `script` as an array of `tasks`, and gives the job's id. Where `arguments` repeat an
/// option of this function's, they win.
pub fn submit(
    folder: &SharedFolder,
    script: &Path,
    tasks: usize,
    arguments: &[String],
) -> Result<String, SlurmError> {
    let logs = folder.logs().to_string_lossy().replace('%', "%%");
    let mut sbatch = Command::new("sbatch");
    sbatch.arg("--parsable");
    sbatch.arg(format!("--array=0-{}", tasks - 1));
    sbatch.arg(format!("--output={logs}/%A_%a.log"));
    sbatch.arg("--chdir").arg(&folder.path);
    let reply = run(sbatch.args(arguments).arg(script))?;

    // The last line is the job's id, and perhaps `;` and the cluster's name.
    let last_line = reply.lines().next_back().unwrap_or_default();
    let id = last_line.split(';').next().unwrap_or_default();
    if id.parse::<u64>().is_err() {
        let message = format!("it named no job: {reply}");
        return Err(SlurmError::Failed { program: "sbatch".into(), message });
    }
    Ok(id.into())
}

pub fn queued_tasks(job_name: &str) -> Result<Vec<QueuedTask>, SlurmError> {
    let mut squeue = Command::new("squeue");
    squeue.args(["--noheader", "--array", "--me", "--format=%T %r"]);
    let listing = run(squeue.arg(format!("--name={job_name}")))?;
    let tasks = listing.lines().map(|line| match line.strip_prefix("PENDING ") {
        Some("None") => QueuedTask::Pending { reason: None },
        Some(reason) => QueuedTask::Pending { reason: Some(reason.into()) },
        None => QueuedTask::Active,
    });
    Ok(tasks.collect())
}

pub fn cancel(job_name: &str) -> Result<(), SlurmError> {
    run(Command::new("scancel").arg(format!("--name={job_name}")))?;
    Ok(())
}
