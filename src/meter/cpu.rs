//! Memory on a CPU: the counted heap, and the peak resident set.

use candle_core::{Device, Result, bail};

use super::{Meter, heap};
use crate::domain::metric::{Measurement, Metric};
use crate::domain::source::{Method, Source};
use crate::sys;

const HEAP: Source = Source::new(Method::Counted, "the heap allocator");

pub struct CpuMeter {
    limit: Option<u64>,
    resident_set_was_reset: bool,
    /// The peak of the laps that have ended.
    earlier_peak: u64,
}

impl CpuMeter {
    pub fn open(limit: Option<u64>) -> Result<Self> {
        if !heap::is_installed() {
            bail!("this worker's binary does not install the counting allocator");
        }
        warm_threads();
        Ok(Self { limit, resident_set_was_reset: false, earlier_peak: 0 })
    }
}

/// Each thread keeps scratch space from its first matrix product. Left to chance, a case's peak
/// would depend on how many threads its products happened to reach.
fn warm_threads() {
    let touch = || gemm_common::gemm::L2_SLAB.with(|_| ());
    touch();
    rayon::broadcast(|_| {
        touch();
        // A thread's first look for work registers it with the pool's garbage collector.
        rayon::yield_now();
    });
    candle_core::utils::barrier_pool().execute(|_| touch());
}

impl Meter for CpuMeter {
    fn device(&self) -> &Device {
        &Device::Cpu
    }

    fn start(&mut self) -> Result<()> {
        heap::start(self.limit);
        Ok(())
    }

    fn loaded(&mut self) {
        sys::trim_heap();
        self.resident_set_was_reset = sys::host::reset_peak_resident_set();
    }

    fn live(&mut self) -> Result<u64> {
        Ok(heap::live())
    }

    fn lap(&mut self) -> Result<u64> {
        let peak = heap::lap();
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
        let source = match self.resident_set_was_reset {
            true => Source::new(
                Method::Counted,
                "the kernel's peak resident set, from the end of loading",
            ),
            false => Source::new(
                Method::Counted,
                "the kernel's peak resident set, with loading's temporaries",
            ),
        };
        let process = sys::host::peak_resident_set();
        figures.extend(process.map(|bytes| Metric::ProcessMemory.measured(bytes as f64, source)));
        Ok(figures)
    }
}
