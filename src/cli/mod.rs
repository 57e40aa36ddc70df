//! Arguments and terminal output, with a file for each command.

mod arguments;
mod bisect;
mod check;
mod diff;
mod doctor;
mod editors;
mod error;
mod explain;
mod export;
mod fit;
mod history;
mod init;
mod merge;
mod output;
mod predict;
mod progress;
mod report;
mod run;
mod session;
mod show;
mod task;
mod validate;
mod virtual_gpu;

use std::env;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::error::Result;
use crate::session::slurm;
use crate::sys;

const EXIT_CODES: &str = "Exit codes:
  0    Done, and nothing failed
  1    A threshold failed, a regression was found, or `fit` found that nothing fits
  2    Bad usage, spec or database, a missing program or a compile error
  3    A case crashed or timed out, every case was unsupported, or nothing could be compared
  130  Interrupted; the finished cases are stored";

/// Measures whether a model fits a GPU, and how fast it runs.
#[derive(Parser)]
#[command(name = "runner", version, after_help = EXIT_CODES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Measure a spec's cases, store and judge them, and write the reports
    Run(run::Arguments),
    /// Predict a spec's memory on a virtual GPU; no card is needed
    Predict(predict::Arguments),
    /// Say whether one model fits a card, with no spec to write
    Fit(fit::Arguments),
    /// On a real card: measure and predict some cases, and print each prediction's error
    Validate(validate::Arguments),
    /// Validate a spec and list its cases, without running any
    Check(check::Arguments),
    /// Write a run's reports again, from the database alone
    Report(report::Arguments),
    /// Print a run's cases in full, with the logs of those that failed
    Show(show::Arguments),
    /// Print who holds each case's peak, from a run of `predict --explain`
    Explain(explain::Arguments),
    /// Compare two runs, and exit 1 on a regression
    Diff(diff::Arguments),
    /// Find the first commit with a regression, and exit 1 if there is one
    Bisect(bisect::Arguments),
    /// List the runs, or follow a metric over them
    History(history::Arguments),
    /// Write a run as CSV, JSON, JUnit XML or Bencher's format
    Export(export::Arguments),
    /// Add the runs of other databases to one, and join shards into one run
    Merge(merge::Arguments),
    /// Run a CUDA program on the virtual GPU, and print its peak
    Virtual(virtual_gpu::Arguments),
    /// Write a starter spec, a shipped experiment, or a crate for your own model
    Init(init::Arguments),

    /// Say what this machine can measure, and how to fix what it cannot
    Doctor,
    /// Print the JSON Schema of a spec, for an editor's completion
    Schema,
    /// Print a shell's completion script
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    sys::survive_size_limits();
    // A Slurm task is no subcommand, since even a hidden one would be offered as a completion.
    let is_slurm_task = env::args_os().nth(1).is_some_and(|first| first == slurm::task::COMMAND);
    let result = if is_slurm_task {
        task::main(task::Arguments::parse_from(env::args_os().skip(1))).map(|()| 0)
    } else {
        let arguments =
            Arguments::try_parse().unwrap_or_else(|usage| error::exit_for_usage(&usage));
        dispatch(arguments.command)
    };
    ExitCode::from(result.unwrap_or_else(|failure| error::report(&failure)))
}

/// Runs a command, and gives its exit code.
fn dispatch(command: Command) -> Result<u8> {
    let conclusion = match command {
        Command::Run(arguments) => run::main(arguments)?,
        Command::Predict(arguments) => predict::main(arguments)?,
        Command::Fit(arguments) => fit::main(arguments)?,
        Command::Validate(arguments) => validate::main(&arguments)?,
        Command::Check(arguments) => check::main(&arguments)?,
        Command::Report(arguments) => report::main(&arguments)?,
        Command::Show(arguments) => show::main(&arguments)?,
        Command::Explain(arguments) => explain::main(&arguments)?,
        Command::Bisect(arguments) => bisect::main(arguments)?,
        Command::Diff(arguments) => diff::main(&arguments)?,
        Command::History(arguments) => history::main(&arguments)?,
        Command::Export(arguments) => export::main(&arguments)?,
        Command::Merge(arguments) => merge::main(&arguments)?,
        Command::Virtual(arguments) => return virtual_gpu::main(&arguments),
        Command::Init(arguments) => init::main(&arguments)?,
        Command::Schema => editors::schema()?,
        Command::Completions { shell } => editors::completions(shell, Arguments::command())?,
        Command::Doctor => doctor::main()?,
    };
    Ok(conclusion as u8)
}
