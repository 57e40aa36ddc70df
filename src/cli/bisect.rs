//! `runner bisect`.

use std::path::PathBuf;

use super::arguments::{PairArguments, SpecArguments, parse_card};
use super::output::{self, ListFormat};
use super::progress::ProgressDisplay;
use crate::analysis::tally::Conclusion;
use crate::domain::target::Target;
use crate::error::Result;
use crate::report;
use crate::session::BackendChoice;
use crate::session::bisect::{self, Request};
use crate::session::devices::DeviceChoice;
use crate::sys;

#[derive(clap::Args)]
#[command(mut_arg("max_pairs", |it| it.requires("measure")))]
#[command(mut_arg("max_pair_time", |it| it.requires("measure")))]
pub struct Arguments {
    #[command(flatten)]
    spec: SpecArguments,
    /// A commit that does not have the regression
    #[arg(long, value_name = "REV")]
    good: String,
    /// A later commit that has it
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    bad: String,
    /// A preset, or a size such as 24GiB, that replaces the card of the spec's target
    #[arg(long, value_name = "PRESET", value_parser = parse_card, conflicts_with = "measure")]
    gpu: Option<Target>,
    /// Ignore the regressions of the cases with this `where` key, or of `metric=NAME`
    #[arg(long, value_name = "KEY=VALUE")]
    allow: Vec<String>,
    /// Exit 3 if no regression was found, but something was not compared
    #[arg(long)]
    strict: bool,
    /// The database that its runs are added to [default: one in the cache]
    #[arg(long, value_name = "FILE")]
    db: Option<PathBuf>,
    /// Reuse no stored run
    #[arg(long)]
    fresh: bool,
    /// The answer's form
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: ListFormat,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
    /// Measure each commit in turns with the good one, and so bisect time too
    #[arg(long)]
    measure: bool,
    /// With --measure: auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto", requires = "measure")]
    device: DeviceChoice,
    #[command(flatten)]
    pairs: PairArguments,
}

pub fn main(arguments: Arguments) -> Result<Conclusion> {
    sys::catch_interrupts();
    let request = Request {
        spec_path: arguments.spec.spec,
        good: arguments.good,
        bad: arguments.bad,
        backend: if arguments.measure {
            BackendChoice::Local(arguments.device)
        } else {
            BackendChoice::VirtualGpu
        },
        filters: arguments.spec.only,
        overrides: arguments.spec.set,
        allow: arguments.allow,
        card: arguments.gpu,
        database: arguments.db,
        reuses_runs: !arguments.fresh,
        strict: arguments.strict,
        budget: arguments.pairs.budget(),
    };
    let mut progress = ProgressDisplay::without_results(arguments.quiet);
    let bisection = bisect::run(&request, &mut |event| progress.show(&request.backend, event))?;
    drop(progress);
    match arguments.format {
        ListFormat::Text => output::print_page(report::bisect::page(&bisection))?,
        ListFormat::Json => output::print_json(&report::bisect::to_json(&bisection))?,
    }
    Ok(bisection.conclusion())
}
