//! `runner run`.

use super::devices::{self, Choice};
use super::session::{self, SessionArguments};
use super::spec_file::SpecFile;
use super::{Failure, output};
use crate::analysis::tally::Conclusion;
use crate::sys;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    session: SessionArguments,
    /// auto, cpu, cuda, cuda:N, or several cards as cuda:0,cuda:1. Only auto falls back to the CPU
    #[arg(long, default_value = "auto")]
    device: Choice,
}

pub fn main(arguments: &Arguments) -> Result<Conclusion, Failure> {
    let session = &arguments.session;
    let file = SpecFile::load(&session.spec.spec, &session.spec.set)?;
    sys::catch_interrupts();
    let devices = devices::choose(&arguments.device, file.spec.pins_a_gpu())?;
    if !session.quiet {
        output::say(&devices.announcement(&arguments.device));
    }
    session::carry_out(session, &file, &devices)
}
