//! The fallback for a driver without a pool: watch the card's free memory fall.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use candle_core::Result;
use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::driver::CudaContext;

pub struct Poller {
    context: Arc<CudaContext>,
    free_at_start: u64,
    least_free: Arc<AtomicU64>,
}

fn poll(context: &CudaContext, least_free: &AtomicU64) -> Result<u64> {
    let free = context.mem_get_info().w()?.0 as u64;
    least_free.fetch_min(free, Relaxed);
    Ok(free)
}

impl Poller {
    pub fn new(context: Arc<CudaContext>) -> Self {
        Self { context, free_at_start: 0, least_free: Arc::new(AtomicU64::new(u64::MAX)) }
    }

    /// Takes the baseline and starts a thread that polls until the poller is dropped.
    pub fn start(&mut self) -> Result<()> {
        self.free_at_start = poll(&self.context, &self.least_free)?;
        let (context, least_free) = (self.context.clone(), Arc::downgrade(&self.least_free));
        std::thread::spawn(move || {
            while least_free.upgrade().is_some_and(|least| poll(&context, &least).is_ok()) {
                std::thread::sleep(Duration::from_millis(1));
            }
        });
        Ok(())
    }

    pub fn used(&self) -> Result<u64> {
        Ok(self.free_at_start.saturating_sub(poll(&self.context, &self.least_free)?))
    }

    /// The most that was seen in use since the last call.
    pub fn lap(&self) -> Result<u64> {
        let free = poll(&self.context, &self.least_free)?;
        Ok(self.free_at_start.saturating_sub(self.least_free.swap(free, Relaxed)))
    }
}
