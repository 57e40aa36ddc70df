//! Instruments that a worker reads: the heap, the CUDA pool, NVML and the resident set.

pub mod bandwidth;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
pub mod discarded;
mod external;
pub mod heap;
mod interface;
pub mod nvml;
pub mod owners;
pub mod preparation;
#[cfg(not(feature = "cuda"))]
mod without_cuda;

use candle_core::Result;

use self::cpu::CpuMeter;
#[cfg(feature = "cuda")]
pub use self::cuda::{
    Pinned, compile_kernels, device_address, find_gpus, open_gpu, quantized_zeros,
};
use self::external::ExternalMeter;
pub use self::interface::Meter;
#[cfg(not(feature = "cuda"))]
pub use self::without_cuda::{
    Pinned, compile_kernels, device_address, find_gpus, open_gpu, quantized_zeros,
};
use crate::domain::protocol::Job;

/// Whether this build can use a card itself.
#[cfg(feature = "cli")]
pub const HAS_CUDA: bool = cfg!(feature = "cuda");

/// Opens the meter for a job's device. `is_external` says that another program does the work.
pub fn open(job: &Job, is_external: bool) -> Result<Box<dyn Meter>> {
    if is_external {
        let is_virtual = job.gpu.as_ref().is_some_and(|gpu| gpu.is_virtual);
        return Ok(Box::new(ExternalMeter { is_virtual }));
    }
    match &job.gpu {
        None => Ok(Box::new(CpuMeter::open(job.memory_limit)?)),
        Some(gpu) => open_gpu(gpu.ordinal, job.memory_limit, job.count_only),
    }
}
