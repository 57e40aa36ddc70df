//! `runner predict`.

use super::arguments::parse_card;
use super::session::{self, SessionArguments};
use crate::analysis::tally::Conclusion;
use crate::domain::target::Target;
use crate::error::Result;
use crate::session::{BackendChoice, Options};

#[derive(clap::Args)]
pub struct Arguments {
    /// A preset, or a size such as 24GiB, that replaces the card of the spec's target
    #[arg(long, value_name = "PRESET", value_parser = parse_card)]
    gpu: Option<Target>,
    /// Also record who holds the memory at each case's peak, for `runner explain` and the report
    #[arg(long)]
    explain: bool,
    /// For each model that does not fit, predict the ways to save memory
    #[arg(long)]
    advise: bool,
    #[command(flatten)]
    session: SessionArguments,
}

pub fn main(arguments: Arguments) -> Result<Conclusion> {
    let options = Options {
        card: arguments.gpu,
        explains: arguments.explain,
        advises: arguments.advise,
        ..arguments.session.to_options()
    };
    session::run_and_print(&arguments.session, &BackendChoice::VirtualGpu, &options)
}
