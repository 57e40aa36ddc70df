//! `runner run`.

use super::devices::{self, Choice};
use super::session::{Session, SessionArguments};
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
    sys::catch_interrupts();
    let session = Session::open(&arguments.session, None)?;
    let devices = devices::choose(&arguments.device, session.pins_a_gpu())?;
    if !arguments.session.quiet {
        output::say(&devices.announcement(&arguments.device));
    }
    session.carry_out(&devices)
}
