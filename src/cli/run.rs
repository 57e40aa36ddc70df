//! `runner run`.

use super::devices::{self, Choice, Devices};
use super::session::{Session, SessionArguments};
use super::{Failure, output};
use crate::analysis::tally::Conclusion;
use crate::domain::case::DeviceKind;
use crate::slurm::scheduler;
use crate::sys;

#[derive(clap::Args)]
pub struct Arguments {
    /// auto, cpu, cuda, cuda:N, or several cards as cuda:0,cuda:1. Only auto falls back to the CPU
    #[arg(long, default_value = "auto")]
    device: Choice,
    /// Run the cases as a Slurm job array, with the spec's [slurm] args. Then `auto` means a GPU if they ask for one
    #[arg(long, conflicts_with = "against")]
    slurm: bool,
    #[command(flatten)]
    session: SessionArguments,
}

pub fn main(arguments: &Arguments) -> Result<Conclusion, Failure> {
    sys::catch_interrupts();
    let session = Session::open(&arguments.session, None)?;
    if arguments.slurm {
        let device = cluster_device(&arguments.device, &session.file.spec.slurm_arguments)?;
        scheduler::check(&session.file.spec.slurm_arguments)?;
        return session.carry_out(&Devices::of_a_cluster(device), true);
    }
    let devices = devices::choose(&arguments.device, session.needs())?;
    if !arguments.session.quiet {
        output::say(&devices.announcement(&arguments.device));
    }
    session.carry_out(&devices, false)
}

fn cluster_device(choice: &Choice, sbatch: &[String]) -> Result<DeviceKind, Failure> {
    let asks_for_a_gpu = |argument: &String| {
        ["--gres=gpu", "gpu:", "--gpus", "-G"].iter().any(|start| argument.starts_with(start))
            || argument.contains(",gpu")
    };
    match choice {
        Choice::Cuda(cards) if cards != &[0] => {
            Err(Failure::with_hint("Slurm chooses each task's card", "use --device cuda"))
        }
        Choice::Cuda(_) => Ok(DeviceKind::Cuda),
        Choice::Auto if sbatch.iter().any(asks_for_a_gpu) => Ok(DeviceKind::Cuda),
        Choice::Auto | Choice::Cpu => Ok(DeviceKind::Cpu),
    }
}
