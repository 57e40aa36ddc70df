//! Work that a case needs only to get ready, which stays out of its memory and time figures.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::heap;

static NANOSECONDS_SPENT: AtomicU64 = AtomicU64::new(0);

/// Runs `work`, and leaves its time out of the load time and its temporaries out of the peak.
pub fn prepare<T>(work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = heap::uncounted(work);
    NANOSECONDS_SPENT.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
    result
}

/// The time that [`prepare`] has taken in this process.
pub fn time_spent() -> Duration {
    Duration::from_nanos(NANOSECONDS_SPENT.load(Relaxed))
}
