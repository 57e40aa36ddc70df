//! Instruments that a worker reads: the heap, the CUDA pool, NVML and the resident set.

pub mod bandwidth;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod external;
pub mod heap;
#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
pub mod nvml;
pub mod preparation;

use candle_core::{Device, Result};

use crate::domain::metric::Measurement;
use crate::domain::source::Method;

#[cfg(feature = "cuda")]
pub use cuda::{Pinned, blank_quantized, find_gpus, open as open_gpu};
#[cfg(not(feature = "cuda"))]
pub use without_cuda::{Pinned, blank_quantized, find_gpus, open_gpu};

/// Which meter to open.
pub struct Request {
    /// The CUDA device; absent for the CPU.
    pub ordinal: Option<usize>,
    /// The bytes at which the allocator gives up.
    pub limit: Option<u64>,
    /// Whether to give only what a prediction can vouch for.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    pub count_only: bool,
    /// Whether the work is another program's, which the workload watches itself.
    pub is_external: bool,
}

/// A device, and the means to tell what a case holds on it.
pub trait Meter {
    fn device(&self) -> &Device;

    /// Whether the device only counts, so that its times and results mean nothing.
    fn is_virtual(&self) -> bool {
        false
    }

    /// What is slowing the device down at this moment.
    fn throttling(&self) -> Vec<String> {
        Vec::new()
    }

    /// Takes the baseline, just before the first tensor.
    fn start(&mut self) -> Result<()>;

    /// Marks the end of loading, whose temporaries are no part of the case.
    fn loaded(&mut self) {}

    /// The allocator's live bytes above the baseline.
    fn live(&mut self) -> Result<u64>;

    /// The most that was live since the last call. [`Meter::finish`] still gives the peak of all.
    fn lap(&mut self) -> Result<u64>;

    /// The word that starts the source of what it reads: `counted`, `polled` or `predicted`.
    fn method(&self) -> Method;

    /// Joules since some fixed moment, where the device counts them.
    fn energy(&self) -> Option<f64> {
        None
    }

    /// The memory figures of the case. `resident` is what [`Meter::live`] gave between steps.
    fn finish(&mut self, resident: u64) -> Result<Vec<Measurement>>;
}

pub fn open(request: &Request) -> Result<Box<dyn Meter>> {
    match request.ordinal {
        _ if request.is_external => Ok(Box::new(external::ExternalMeter)),
        None => Ok(Box::new(cpu::CpuMeter::open(request.limit)?)),
        Some(ordinal) => open_gpu(ordinal, request),
    }
}

#[cfg(not(feature = "cuda"))]
mod without_cuda {
    use candle_core::quantized::{GgmlDType, QTensor};
    use candle_core::{Device, Error, Result, Shape, Tensor};

    use super::{Meter, Request, nvml};
    use crate::domain::protocol::GpuSurvey;

    pub enum Pinned {}

    impl Pinned {
        pub fn new(_: &Device) -> Result<Self> {
            Err(Error::NotCompiledWithCudaSupport)
        }

        pub fn push(&mut self, _: &[u8], _: usize) -> Result<()> {
            match *self {}
        }

        pub fn copy_to(&self, _: usize, _: &Tensor) -> Result<()> {
            match *self {}
        }
    }

    pub fn find_gpus() -> GpuSurvey {
        GpuSurvey::NotBuilt { cards: nvml::cards() }
    }

    pub fn open_gpu(_: usize, _: &Request) -> Result<Box<dyn Meter>> {
        Err(Error::NotCompiledWithCudaSupport)
    }

    pub fn blank_quantized(_: &Shape, _: GgmlDType, _: &Device) -> Result<QTensor> {
        Err(Error::NotCompiledWithCudaSupport)
    }
}
