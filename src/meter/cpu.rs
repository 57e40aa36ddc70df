//! Memory on a CPU: the counted heap, and the peak resident set.

use candle_core::{Device, Result, bail};

use super::heap;
use super::interface::Meter;
use crate::domain::metric::{Measurement, Metric};
use crate::domain::source::{Method, Source};
use crate::sys;

const HEAP: Source = Source::new(Method::Counted, "the heap allocator");

pub struct CpuMeter {
    limit: Option<u64>,
    resident_set_was_reset: bool,
    /// The highest value that `take_peak` has returned.
    earlier_peak: u64,
}

impl CpuMeter {
    /// `limit` is the number of bytes at which the allocator gives up.
    pub fn open(limit: Option<u64>) -> Result<Self> {
        if !heap::is_installed() {
            bail!("this worker's binary does not install the counting allocator");
        }
        warm_threads();
        Ok(Self { limit, resident_set_was_reset: false, earlier_peak: 0 })
    }
}

/// Makes every thread allocate the scratch space that it would at its first matrix product.
/// Otherwise a case's peak would depend on how many threads its products happened to use.
fn warm_threads() {
    let allocate_scratch = || gemm_common::gemm::L2_SLAB.with(|_| ());
    allocate_scratch();
    rayon::broadcast(|_| {
        allocate_scratch();
        // A thread also allocates when it first looks for work, to register with crossbeam's
        // garbage collector.
        rayon::yield_now();
    });
    candle_core::utils::barrier_pool().execute(|_| allocate_scratch());
}

impl Meter for CpuMeter {
    fn device(&self) -> &Device {
        &Device::Cpu
    }

    fn start(&mut self) -> Result<()> {
        heap::start(self.limit);
        Ok(())
    }

    fn end_loading(&mut self) {
        sys::trim_heap();
        self.resident_set_was_reset = sys::host::reset_peak_resident_set();
    }

    fn live(&mut self) -> Result<u64> {
        Ok(heap::live())
    }

    fn take_peak(&mut self) -> Result<u64> {
        let peak = heap::take_peak();
        self.earlier_peak = self.earlier_peak.max(peak);
        Ok(peak)
    }

    fn method(&self) -> Method {
        Method::Counted
    }

    fn finish(&mut self, resident: u64) -> Result<Vec<Measurement>> {
        let peak = heap::peak().max(self.earlier_peak);
        let mut figures = vec![
            Metric::ResidentMemory.measured(resident as f64, HEAP),
            Metric::PeakMemory.measured(peak as f64, HEAP),
        ];
        if let Some(bytes) = sys::host::peak_resident_set() {
            let detail = if self.resident_set_was_reset {
                "the kernel's peak resident set, from the end of loading"
            } else {
                "the kernel's peak resident set, with loading's temporaries"
            };
            let source = Source::new(Method::Counted, detail);
            figures.push(Metric::ProcessMemory.measured(bytes as f64, source));
        }
        Ok(figures)
    }
}
