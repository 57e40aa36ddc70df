//! The case that a model is built for.

use candle_core::Device;

use super::weights::Stash;
use crate::domain::case::{Mode, Precision};
use crate::recorder::Failure;

/// The case that a workload is loaded for.
#[derive(Clone)]
pub struct Context {
    pub device: Device,
    pub precision: Precision,
    pub mode: Mode,
    pub batch_size: usize,
    /// Whether tensors only have to take their room, as in a prediction.
    pub count_only: bool,
    /// Where converted weights stay on the host, for a model that will be loaded again.
    pub stash: Option<Stash>,
    pub limits: ProcessLimits,
}

/// What a kind has to pass on when another program does its work.
#[derive(Clone, Default)]
pub struct ProcessLimits {
    pub threads: u64,
    /// The card's UUID; absent on a CPU.
    pub card: Option<String>,
    pub target_memory: Option<u64>,
}

impl Context {
    pub fn new(device: &Device, precision: Precision, mode: Mode, batch_size: usize) -> Self {
        Self {
            device: device.clone(),
            precision,
            mode,
            batch_size,
            count_only: false,
            stash: None,
            limits: ProcessLimits::default(),
        }
    }

    /// Refuses a training case.
    pub fn only_inference(&self, what: &str) -> Result<(), Failure> {
        match self.mode {
            Mode::Inference => Ok(()),
            Mode::Training => Err(Failure::unsupported(format!("{what} has nothing to train"))),
        }
    }
}
