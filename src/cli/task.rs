//! The hidden command that each task of a Slurm job array runs.

use std::path::PathBuf;

use crate::error::Result;
use crate::session::slurm;
use crate::sys;

#[derive(clap::Parser)]
pub struct Arguments {
    shared_folder: PathBuf,
    index: usize,
}

pub fn main(arguments: Arguments) -> Result<()> {
    sys::catch_interrupts();
    slurm::task::run(arguments.shared_folder, arguments.index)
}
