//! The case that a model is built for.

use std::path::PathBuf;

use candle_core::Device;

use super::host_cache::HostCache;
use crate::domain::case::{Mode, Precision};
use crate::domain::protocol::ProgramSupport;
use crate::recorder::Failure;

/// The case that a workload is loaded for.
#[derive(Clone)]
pub struct Context {
    pub device: Device,
    pub precision: Precision,
    pub mode: Mode,
    pub batch_size: usize,
    /// Whether only the sizes of tensors matter, as in a prediction. If so, tensors are allocated
    /// as usual, but no value is drawn or read.
    pub count_only: bool,
    /// Keeps converted weights on the host, for a model that will be loaded again.
    pub host_cache: Option<HostCache>,
    pub limits: ProcessLimits,
}

/// The limits that a kind has to pass on when another program does its work.
#[derive(Clone, Default)]
pub struct ProcessLimits {
    /// How many CPU threads the program may use.
    pub threads: u64,
    /// The UUID of the GPU to run on; absent on a CPU.
    pub card: Option<String>,
    /// The usable bytes of the spec's target, if it names one.
    pub target_memory: Option<u64>,
    pub program: ProgramSupport,
    /// Where to write who holds the peak, if that is wanted.
    pub recording_file: Option<PathBuf>,
}

impl Context {
    /// A context with real values, no host cache and no limits.
    pub fn new(device: &Device, precision: Precision, mode: Mode, batch_size: usize) -> Self {
        Self {
            device: device.clone(),
            precision,
            mode,
            batch_size,
            count_only: false,
            host_cache: None,
            limits: ProcessLimits::default(),
        }
    }

    /// Refuses a training case. `what` names the workload in the message, as in "a matrix".
    pub fn only_inference(&self, what: &str) -> Result<(), Failure> {
        match self.mode {
            Mode::Inference => Ok(()),
            Mode::Training => Err(Failure::unsupported(format!("{what} has nothing to train"))),
        }
    }
}
