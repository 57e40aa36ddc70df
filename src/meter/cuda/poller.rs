//! Polls the card's free memory. It is the fallback for a driver without a memory pool.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use candle_core::Result;
use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::driver::CudaContext;

const POLL_INTERVAL: Duration = Duration::from_millis(1);

pub struct Poller {
    context: Arc<CudaContext>,
    free_at_start: u64,
    least_free: Arc<AtomicU64>,
}

/// Returns the card's free memory, and lowers `least_free` to it.
fn poll(context: &CudaContext, least_free: &AtomicU64) -> Result<u64> {
    let (free, _total) = context.mem_get_info().w()?;
    least_free.fetch_min(free as u64, Relaxed);
    Ok(free as u64)
}

fn poll_until_dropped(context: &CudaContext, least_free: &Weak<AtomicU64>) {
    while let Some(least_free) = least_free.upgrade() {
        if poll(context, &least_free).is_err() {
            return;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

impl Poller {
    pub fn new(context: Arc<CudaContext>) -> Self {
        Self { context, free_at_start: 0, least_free: Arc::new(AtomicU64::new(u64::MAX)) }
    }

    /// Takes the baseline and starts a thread that polls until the poller is dropped.
    pub fn start(&mut self) -> Result<()> {
        self.free_at_start = poll(&self.context, &self.least_free)?;
        let context = self.context.clone();
        let least_free = Arc::downgrade(&self.least_free);
        std::thread::spawn(move || poll_until_dropped(&context, &least_free));
        Ok(())
    }

    pub fn used(&self) -> Result<u64> {
        let free = poll(&self.context, &self.least_free)?;
        Ok(self.free_at_start.saturating_sub(free))
    }

    /// The most that was seen in use since the last call.
    pub fn take_peak(&self) -> Result<u64> {
        let free = poll(&self.context, &self.least_free)?;
        let least_free = self.least_free.swap(free, Relaxed);
        Ok(self.free_at_start.saturating_sub(least_free))
    }
}
