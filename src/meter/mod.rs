//! Instruments that a worker reads: the heap, the CUDA pool, NVML and the resident set.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
pub mod heap;
#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
mod nvml;
pub mod preparation;

use candle_core::{Device, Result};

use crate::domain::metric::Measurement;
use crate::domain::protocol::Job;

#[cfg(feature = "cuda")]
pub use cuda::{find_gpus, open as open_gpu};
#[cfg(not(feature = "cuda"))]
pub use without_cuda::{find_gpus, open_gpu};

/// A device, and the means to tell what a case holds on it.
pub trait Meter {
    fn device(&self) -> &Device;

    /// Takes the baseline, just before the first tensor.
    fn start(&mut self) -> Result<()>;

    /// Marks the end of loading, whose temporaries are no part of the case.
    fn loaded(&mut self) {}

    /// The allocator's live bytes above the baseline.
    fn live(&mut self) -> Result<u64>;

    /// Joules since some fixed moment, where the device counts them.
    fn energy(&self) -> Option<f64> {
        None
    }

    /// The memory figures of the case. `resident` is what [`Meter::live`] gave between steps.
    fn finish(&mut self, resident: u64) -> Result<Vec<Measurement>>;
}

pub fn open(job: &Job) -> Result<Box<dyn Meter>> {
    match job.ordinal {
        None => Ok(Box::new(cpu::CpuMeter::open(job.memory_limit)?)),
        Some(ordinal) => open_gpu(ordinal, job),
    }
}

#[cfg(not(feature = "cuda"))]
mod without_cuda {
    use super::{Job, Meter, Result, nvml};
    use crate::domain::protocol::GpuSurvey;

    pub fn find_gpus() -> GpuSurvey {
        GpuSurvey::NotBuilt { cards: nvml::card_names() }
    }

    pub fn open_gpu(_: usize, _: &Job) -> Result<Box<dyn Meter>> {
        Err(candle_core::Error::NotCompiledWithCudaSupport)
    }
}
