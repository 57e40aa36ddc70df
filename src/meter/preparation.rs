//! Work that a case needs only to get ready, which stays out of its memory and time figures.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::heap;

static NANOSECONDS: AtomicU64 = AtomicU64::new(0);

/// Runs `work` off the clock and with its temporaries uncounted.
pub fn prepare<T>(work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = heap::uncounted(work);
    NANOSECONDS.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
    result
}

/// The time that [`prepare`] has taken in this process.
pub fn time_spent() -> Duration {
    Duration::from_nanos(NANOSECONDS.load(Relaxed))
}
