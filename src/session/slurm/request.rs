//! Checks what a run asks of the cluster, before anything is prepared or stored.

use super::scheduler;
use crate::domain::case::DeviceKind;
use crate::error::{CommandError, Result};
use crate::session::devices::DeviceChoice;

/// Gives the device that the cases will run on.
pub fn check_request(choice: &DeviceChoice, sbatch_arguments: &[String]) -> Result<DeviceKind> {
    let device = device_on_nodes(choice, sbatch_arguments)?;
    scheduler::check_arguments(sbatch_arguments)?;
    Ok(device)
}

fn device_on_nodes(choice: &DeviceChoice, sbatch_arguments: &[String]) -> Result<DeviceKind> {
    match choice {
        DeviceChoice::Cuda(ordinals) if ordinals != &[0] => {
            Err(CommandError::with_hint("Slurm chooses each task's card", "use --device cuda"))
        }
        DeviceChoice::Cuda(_) => Ok(DeviceKind::Cuda),
        DeviceChoice::Auto if sbatch_arguments.iter().any(|text| asks_for_a_gpu(text)) => {
            Ok(DeviceKind::Cuda)
        }
        DeviceChoice::Auto | DeviceChoice::Cpu => Ok(DeviceKind::Cpu),
    }
}

fn asks_for_a_gpu(sbatch_argument: &str) -> bool {
    let prefixes = ["--gres=gpu", "gpu:", "--gpus", "-G"];
    prefixes.iter().any(|prefix| sbatch_argument.starts_with(prefix))
        || sbatch_argument.contains(",gpu")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn device(choice: &str, sbatch_arguments: &str) -> Option<DeviceKind> {
        let arguments: Vec<_> = sbatch_arguments.split(' ').map(String::from).collect();
        device_on_nodes(&choice.parse().unwrap(), &arguments).ok()
    }

    #[test]
    fn auto_means_a_gpu_only_if_the_job_asks_for_one() {
        for arguments in ["--gres=gpu:1", "--gres gpu:1", "-G1", "--gres=nvme:1,gpu:1"] {
            assert_eq!(device("auto", arguments), Some(DeviceKind::Cuda), "{arguments}");
            assert_eq!(device("cpu", arguments), Some(DeviceKind::Cpu), "{arguments}");
        }
        assert_eq!(device("auto", "--partition=gpu"), Some(DeviceKind::Cpu));
    }

    #[test]
    fn a_run_cannot_name_a_node_s_card() {
        assert_eq!(device("cuda", ""), Some(DeviceKind::Cuda));
        assert_eq!(device("cuda:1", ""), None);
    }
}
