//! The arguments that several commands share.

use std::path::PathBuf;

use crate::analysis::stopping::PairBudget;
use crate::domain::target::Target;
use crate::domain::units::Unit;
use crate::spec;

#[derive(clap::Args)]
pub struct SpecArguments {
    /// The experiment's TOML file
    pub spec: PathBuf,
    /// Keep only the cases with this model, precision, mode, batch_size, device or param.
    /// Repeats of one key are alternatives; different keys must all hold
    #[arg(long, value_name = "KEY=VALUE")]
    pub only: Vec<String>,
    /// Override a param of a model
    #[arg(long, value_name = "MODEL.PARAM=VALUE")]
    pub set: Vec<String>,
}

#[derive(clap::Args)]
pub struct RunArguments {
    /// The results database
    pub db: PathBuf,
    /// A run's id (7 or '#7'), its label, or a git revision [default: the newest run]
    #[arg(long)]
    pub run: Option<String>,
}

#[derive(clap::Args)]
pub struct PairArguments {
    /// The most pairs of processes to take for one case's timing
    #[arg(long, value_name = "N", default_value_t = 120)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    max_pairs: u32,
    /// Take no further pair of a case after this long, once it has six
    #[arg(long, value_name = "TIME", default_value = "1min")]
    #[arg(value_parser = parse_seconds)]
    max_pair_time: f64,
}

fn parse_seconds(text: &str) -> Result<f64, String> {
    Unit::Seconds.parse(text).map_err(|error| error.fix)
}

impl PairArguments {
    pub fn budget(&self) -> PairBudget {
        PairBudget { max_pairs: self.max_pairs as usize, max_time: self.max_pair_time }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum SummaryFormat {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

/// Reads a `--gpu`: a preset, or a size.
pub fn parse_card(text: &str) -> Result<Target, String> {
    spec::card_of_flag(text).map_err(|error| format!("{}: {}", error.title, error.hint))
}
