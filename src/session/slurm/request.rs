//! Checks what a run asks of the cluster, before anything is prepared or stored.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::sbatch_options::SbatchOptions;
use super::scheduler;
use crate::domain::case::DeviceKind;
use crate::domain::protocol::GpuSurvey;
use crate::error::{CommandError, Result};
use crate::executor::{self, Launcher};
use crate::session::devices::{DeviceChoice, DeviceNeeds};
use crate::session::side::CheckedOutSpec;
use crate::sys;

/// Gives the device that the cases will run on.
pub fn check_request(choice: &DeviceChoice, spec: &CheckedOutSpec) -> Result<DeviceKind> {
    let settings = &spec.file.spec.slurm;
    let device = device_on_nodes(choice, &settings.arguments)?;
    runner_for_tasks(spec)?;
    let needs_cuda =
        device == DeviceKind::Cuda && !DeviceNeeds::of([&spec.file.spec]).is_all_external;
    if needs_cuda && settings.runner.is_none() {
        require_cuda_in_this_build()?;
    }
    scheduler::check_arguments(&settings.arguments)?;
    Ok(device)
}

/// The build of `runner` that the tasks run: the one that the spec names, or else this one.
pub fn runner_for_tasks(spec: &CheckedOutSpec) -> Result<PathBuf> {
    let Some(name) = &spec.file.spec.slurm.runner else { return Ok(sys::own_executable()) };
    let path = match (name.strip_prefix("~/"), std::env::home_dir()) {
        (Some(relative), Some(home)) => home.join(relative),
        _ => spec.folders()[0].join(name),
    };
    let is_executable = path
        .metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0);
    if !is_executable {
        return Err(CommandError::with_hint(
            format!("`runner` in [slurm] names {}, which is no program", path.display()),
            "give the path of a build of runner, in full or from the spec's folder",
        ));
    }
    Ok(path)
}

/// This host needs no card, so any other answer of the survey will do.
fn require_cuda_in_this_build() -> Result<()> {
    if let GpuSurvey::NotBuilt { .. } = executor::find_gpus(&Launcher::for_measuring())? {
        return Err(CommandError::with_hint(
            "the cases are to run on a GPU, but this runner was built without CUDA",
            "make a build with `cargo build --release --features cuda`. Submit with that, or, if \
             this host has no NVIDIA driver, name it as `runner = \"PATH\"` in [slurm]",
        ));
    }
    Ok(())
}

fn device_on_nodes(choice: &DeviceChoice, sbatch_arguments: &[String]) -> Result<DeviceKind> {
    match choice {
        DeviceChoice::Cuda(ordinals) if ordinals != &[0] => {
            Err(CommandError::with_hint("Slurm chooses each task's card", "use --device cuda"))
        }
        DeviceChoice::Cuda(_) => Ok(DeviceKind::Cuda),
        DeviceChoice::Auto if SbatchOptions::new(sbatch_arguments).ask_for_a_gpu() => {
            Ok(DeviceKind::Cuda)
        }
        DeviceChoice::Auto | DeviceChoice::Cpu => Ok(DeviceKind::Cpu),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn device(choice: &str, sbatch_argument: &str) -> Option<DeviceKind> {
        device_on_nodes(&choice.parse().unwrap(), &[sbatch_argument.into()]).ok()
    }

    #[test]
    fn auto_means_a_gpu_only_if_the_job_asks_for_one() {
        assert_eq!(device("auto", "--gres=gpu:1"), Some(DeviceKind::Cuda));
        assert_eq!(device("cpu", "--gres=gpu:1"), Some(DeviceKind::Cpu));
        assert_eq!(device("auto", "--partition=gpu"), Some(DeviceKind::Cpu));
    }

    #[test]
    fn a_run_cannot_name_a_node_s_card() {
        assert_eq!(device("cuda", ""), Some(DeviceKind::Cuda));
        assert_eq!(device("cuda:1", ""), None);
    }
}
