//! `runner run`.

use super::session::{self, SessionArguments};
use crate::analysis::tally::Conclusion;
use crate::error::Result;
use crate::session::BackendChoice;
use crate::session::devices::DeviceChoice;

#[derive(clap::Args)]
pub struct Arguments {
    /// auto, cpu, cuda, cuda:N, or several cards as cuda:0,cuda:1. Only auto falls back to the CPU
    #[arg(long, default_value = "auto")]
    device: DeviceChoice,
    /// Run the cases as a Slurm job array, with the spec's [slurm] args. Then `auto` means a GPU if they ask for one
    #[arg(long, conflicts_with = "against")]
    slurm: bool,
    #[command(flatten)]
    session: SessionArguments,
}

pub fn main(arguments: Arguments) -> Result<Conclusion> {
    let backend = if arguments.slurm {
        BackendChoice::Slurm(arguments.device)
    } else {
        BackendChoice::Local(arguments.device)
    };
    session::run_and_print(&arguments.session, &backend, &arguments.session.to_options())
}
