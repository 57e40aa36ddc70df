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

/// What finds the tasks of one run.
#[derive(Clone)]
pub struct JobAddress {
    /// It comes from the run's UUID, so that `--resume` finds the jobs of a killed submitter.
    pub name: String,
    /// The value for `--clusters`. Absent for the local cluster.
    pub clusters: Option<String>,
}

pub struct SubmittedJob {
    pub id: String,
    /// The cluster that took it, if it was not simply sent to the local one.
    pub cluster: Option<String>,
}

/// `squeue` or `scancel`, for the tasks of one job. Each also takes filters from variables, such as
/// `SQUEUE_PARTITION`, which would hide tasks. Those are left out.
fn command_for_job(program: &str, job: &JobAddress) -> Command {
    let mut command = Command::new(program);
    let prefix = format!("{}_", program.to_uppercase());
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(prefix.as_bytes()) {
            command.env_remove(name);
        }
    }
    command.env_remove("SLURM_CLUSTERS");
    if let Some(clusters) = &job.clusters {
        command.arg(format!("--clusters={clusters}"));
    }
    command.arg(format!("--name={}", job.name));
    command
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

/// The most tasks that one array may have, on whichever of these clusters it goes to.
pub fn array_limit(clusters: Option<&str>) -> Result<usize, SlurmError> {
    let Some(clusters) = clusters.filter(|&clusters| clusters != "all") else {
        return array_limit_of(None);
    };
    // `sbatch` passes over a cluster that does not answer.
    let limits: Vec<_> = clusters.split(',').map(|name| array_limit_of(Some(name))).collect();
    match limits.iter().flatten().min() {
        Some(&lowest) => Ok(lowest),
        None => limits.into_iter().next().expect("a split gives at least one part"),
    }
}

fn array_limit_of(cluster: Option<&str>) -> Result<usize, SlurmError> {
    let mut scontrol = Command::new("scontrol");
    scontrol.env_remove("SLURM_CLUSTERS");
    if let Some(cluster) = cluster {
        scontrol.arg(format!("--clusters={cluster}"));
    }
    let config = run(scontrol.args(["show", "config"]))?;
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

/// Submits `script` as an array of `tasks`. Where `arguments` repeat an option of this function's,
/// they win.
pub fn submit(
    folder: &SharedFolder,
    script: &Path,
    tasks: usize,
    arguments: &[String],
) -> Result<SubmittedJob, SlurmError> {
    let logs = folder.logs().to_string_lossy().replace('%', "%%");
    let mut sbatch = Command::new("sbatch");
    // With this, `sbatch` would not return until the job ends.
    sbatch.env_remove("SBATCH_WAIT");
    sbatch.arg("--parsable");
    sbatch.arg(format!("--array=0-{}", tasks - 1));
    sbatch.arg(format!("--output={logs}/%A_%a.log"));
    sbatch.arg("--chdir").arg(&folder.path);
    let reply = run(sbatch.args(arguments).arg(script))?;

    // The last line is the job's id, and perhaps `;` and the cluster's name.
    let last_line = reply.lines().next_back().unwrap_or_default();
    let mut fields = last_line.split(';');
    let id = fields.next().unwrap_or_default();
    if id.parse::<u64>().is_err() {
        let message = format!("it named no job: {reply}");
        return Err(SlurmError::Failed { program: "sbatch".into(), message });
    }
    Ok(SubmittedJob { id: id.into(), cluster: fields.next().map(String::from) })
}

pub fn queued_tasks(job: &JobAddress) -> Result<Vec<QueuedTask>, SlurmError> {
    let mut squeue = command_for_job("squeue", job);
    // Without `--all`, the tasks in a hidden partition are left out.
    squeue.args(["--all", "--noheader", "--array", "--me", "--format=%T %r"]);
    let mut tasks = Vec::new();
    for line in run(&mut squeue)?.lines() {
        // With `--clusters`, each cluster gets a heading, even if it has no task.
        if line.is_empty() || line.starts_with("CLUSTER:") {
            continue;
        }
        tasks.push(match line.strip_prefix("PENDING ") {
            Some("None") => QueuedTask::Pending { reason: None },
            Some(reason) => QueuedTask::Pending { reason: Some(reason.into()) },
            None => QueuedTask::Active,
        });
    }
    Ok(tasks)
}

pub fn cancel(job: &JobAddress) -> Result<(), SlurmError> {
    run(&mut command_for_job("scancel", job))?;
    Ok(())
}
