//! The one place that runs Slurm's commands.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use super::SlurmError;

/// Slurm's own default for `MaxArraySize`.
const USUAL_ARRAY_SIZE: usize = 1001;

fn slurm<S: AsRef<OsStr>>(
    program: &'static str,
    arguments: impl IntoIterator<Item = S>,
) -> Result<String, SlurmError> {
    // In a group of its own, so that Ctrl-C cannot end `sbatch` between submitting a job and naming it.
    let output =
        Command::new(program).args(arguments).stdin(Stdio::null()).process_group(0).output();
    let output = output.map_err(|cause| SlurmError::Missing { program, cause })?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(SlurmError::Refused { program, message: text(&output.stderr) })
    }
}

/// Has Slurm judge the arguments, without submitting anything.
pub fn check(arguments: &[String]) -> Result<(), SlurmError> {
    slurm("sbatch", arguments.iter().map(String::as_str).chain(["--test-only", "--wrap=true"]))
        .map(drop)
}

/// The most tasks that one array may have.
pub fn array_limit() -> Result<usize, SlurmError> {
    let settings = slurm("scontrol", ["show", "config"])?;
    let number = |key: &str| {
        let rest = settings.split_once(key)?.1.trim_start_matches([' ', '=']);
        rest[..rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len())].parse().ok()
    };
    match number("MaxArraySize")
        .unwrap_or(USUAL_ARRAY_SIZE)
        .min(number("max_array_tasks").unwrap_or(usize::MAX))
    {
        0 => Err(SlurmError::Refused {
            program: "scontrol",
            message: "this cluster has job arrays turned off".into(),
        }),
        limit => Ok(limit),
    }
}

/// Submits `tasks` runs of a script in `folder`, and gives the job's id. The user's `arguments` win over ours.
pub fn submit(
    folder: &Path,
    tasks: usize,
    arguments: &[String],
    script: &Path,
) -> Result<String, SlurmError> {
    let log = format!("--output={}/logs/%A_%a.log", folder.to_string_lossy().replace('%', "%%"));
    let own = ["--parsable", &format!("--array=0-{}", tasks - 1), &log, "--chdir"];
    let all = own
        .iter()
        .map(OsStr::new)
        .chain([folder.as_os_str()])
        .chain(arguments.iter().map(OsStr::new));
    let reply = slurm("sbatch", all.chain([script.as_os_str()]))?;
    match reply
        .lines()
        .next_back()
        .and_then(|line| line.split(';').next())
        .filter(|id| id.parse::<u64>().is_ok())
    {
        Some(id) => Ok(id.into()),
        None => Err(SlurmError::Refused {
            program: "sbatch",
            message: format!("it named no job: {reply}"),
        }),
    }
}

/// A line for each of the tasks of that name that waits or runs, with its state and why it waits.
pub fn queued(name: &str) -> Result<Vec<String>, SlurmError> {
    let lines = slurm(
        "squeue",
        ["--noheader", "--array", "--me", "--format=%T %r", &format!("--name={name}")],
    )?;
    Ok(lines.lines().map(String::from).collect())
}

pub fn cancel(name: &str) -> Result<(), SlurmError> {
    slurm("scancel", [format!("--name={name}")]).map(drop)
}
