//! One task of a job array. It runs its share of the cases on its node, and writes a file for each.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use tempfile::{NamedTempFile, TempPath};

use super::folder::SharedFolder;
use super::job_key::JobKey;
use super::manifest::ManifestCase;
use crate::builder::source::program_fingerprint;
use crate::domain::case::DeviceKind;
use crate::error::{CommandError, Result};
use crate::executor::Assignment;
use crate::session::devices::{self, DeviceChoice};
use crate::sys;

/// The first argument that makes `runner` a task. The shared folder and the task's index follow.
pub const COMMAND: &str = "__task";

/// Slurm signals a cancelled task's processes one by one. So a worker can die this long before the
/// task itself gets the signal.
const CANCELLATION_DELAY: Duration = Duration::from_secs(1);

/// The script that starts a task. Slurm keeps a copy of it from when it is submitted.
pub(super) enum Script {
    Shared(PathBuf),
    /// It holds the job's key. Only its owner can read it, and it is deleted when this is dropped.
    Private(TempPath),
}

impl Script {
    pub fn path(&self) -> &Path {
        match self {
            Self::Shared(path) => path,
            Self::Private(path) => path,
        }
    }
}

/// Puts `runner` into the shared folder, and writes a script that starts it.
pub(super) fn install_script(
    folder: &SharedFolder,
    runner: &Path,
    key: Option<&JobKey>,
) -> io::Result<Script> {
    folder.add_program(runner, "runner")?;
    let start = format!("exec ./runner {COMMAND} \"$PWD\" \"$SLURM_ARRAY_TASK_ID\"\n");
    let Some(key) = key else {
        let path = folder.path.join("task.sh");
        fs::write(&path, format!("#!/bin/sh\n{start}"))?;
        return Ok(Script::Shared(path));
    };
    let path = NamedTempFile::new()?.into_temp_path();
    fs::write(&path, format!("#!/bin/sh\n{}{start}", key.export_command()))?;
    Ok(Script::Private(path))
}

pub fn run(shared_folder: PathBuf, index: usize) -> Result<()> {
    let folder = SharedFolder { path: shared_folder };
    let manifest = folder.read_manifest().map_err(folder_error)?;
    if manifest.program_fingerprint != program_fingerprint() {
        return Err(CommandError::with_hint(
            "`runner` in [slurm] was built from other source than the runner that submitted the job",
            "build both from one checkout",
        ));
    }
    // Slurm shows a task only the cards that it was given, so the first is the right one.
    let choice = match manifest.device {
        DeviceKind::Cpu => DeviceChoice::Cpu,
        _ => DeviceChoice::Cuda(vec![0]),
    };
    let fleet = devices::choose(&choice, manifest.needs)?.fleet;

    for ManifestCase { position, case, setup } in manifest.cases_of_task(index) {
        // A task that Slurm has restarted keeps what it had finished.
        if folder.read_result(*position).is_ok() {
            continue;
        }
        let assignment = Assignment::new(&manifest.experiment, case, setup);
        let mut record = fleet.run(fleet.first_lane(), assignment)?;
        manifest.secrets.mask_new_record(&mut record);
        if record.outcome.is_fault() {
            std::thread::sleep(CANCELLATION_DELAY);
            if sys::interrupted() {
                return Err(CommandError::Interrupted);
            }
        }
        folder.write_result(*position, &record).map_err(folder_error)?;
    }
    Ok(())
}

fn folder_error(error: io::Error) -> CommandError {
    CommandError::new(format!(
        "cannot use the run's folder, which every node has to share: {error}"
    ))
}
