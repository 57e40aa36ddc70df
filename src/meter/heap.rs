//! The counting allocator: an exact high-water mark of the heap, and a limit on it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;
use std::os::fd::RawFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicIsize, AtomicUsize};

use crate::sys;

static LIVE: AtomicIsize = AtomicIsize::new(0);
static BASELINE: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);
/// The most that `LIVE` may reach for the case's sake, and for the machine's.
static CASE_CEILING: AtomicIsize = AtomicIsize::new(isize::MAX);
static MACHINE_CEILING: AtomicIsize = AtomicIsize::new(isize::MAX);
/// The number of open [`uncounted`] scopes.
static UNCOUNTED: AtomicUsize = AtomicUsize::new(0);
/// Where to report exhaustion; negative outside a worker.
static CHANNEL: AtomicI32 = AtomicI32::new(-1);

/// The system allocator, counted. A worker's binary installs it; the library never does.
pub struct CountingAllocator;

// SAFETY: every call is forwarded to `System` unchanged, and the counting never allocates.
unsafe impl GlobalAlloc for CountingAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds `alloc`'s contract.
        counted(layout.size() as isize, || unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds `alloc_zeroed`'s contract.
        counted(layout.size() as isize, || unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let growth = size as isize - layout.size() as isize;
        // SAFETY: the caller upholds `realloc`'s contract.
        counted(growth, || unsafe { System.realloc(pointer, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: the caller upholds `dealloc`'s contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[inline]
fn counted(growth: isize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    let live = LIVE.fetch_add(growth, Relaxed).saturating_add(growth);
    if live > PEAK.load(Relaxed) {
        reach(live);
    }
    let pointer = allocate();
    if pointer.is_null() {
        exhausted(live);
        LIVE.fetch_sub(growth, Relaxed);
    }
    pointer
}

/// Both ceilings lie above the peak, so only a new peak has to look at them.
#[cold]
fn reach(live: isize) {
    let counts = UNCOUNTED.load(Relaxed) == 0;
    if live > MACHINE_CEILING.load(Relaxed) || (counts && live > CASE_CEILING.load(Relaxed)) {
        exhausted(live);
    }
    if counts {
        PEAK.fetch_max(live, Relaxed);
    }
}

/// In a worker, reports and exits: returning null would abort with nothing said.
#[cold]
fn exhausted(live: isize) {
    let channel = CHANNEL.load(Relaxed);
    if channel >= 0 {
        let mut buffer = [0; 64];
        sys::write_and_exit(channel, exhausted_line(above_baseline(live), &mut buffer));
    }
}

fn exhausted_line(needed: u64, buffer: &mut [u8; 64]) -> &[u8] {
    let mut rest = &mut buffer[..];
    // The longest number leaves room to spare, so the write cannot fail.
    let _ = writeln!(rest, r#"{{"heap_exhausted":{{"needed":{needed}}}}}"#);
    let length = 64 - rest.len();
    &buffer[..length]
}

fn above_baseline(bytes: isize) -> u64 {
    bytes.saturating_sub(BASELINE.load(Relaxed)).max(0) as u64
}

fn plus(live: isize, bytes: u64) -> isize {
    live.saturating_add(isize::try_from(bytes).unwrap_or(isize::MAX))
}

pub fn is_installed() -> bool {
    LIVE.load(Relaxed) != 0
}

/// Names the descriptor on which running out of memory is reported.
pub fn report_to(channel: RawFd) {
    CHANNEL.store(channel, Relaxed);
}

/// Counts from now on, up to `case_limit` bytes and to what the machine has free.
pub fn start(case_limit: Option<u64>) {
    let machine_limit = sys::host::available_memory();
    let live = LIVE.load(Relaxed);
    BASELINE.store(live, Relaxed);
    PEAK.store(live, Relaxed);
    CASE_CEILING.store(plus(live, case_limit.unwrap_or(u64::MAX)), Relaxed);
    MACHINE_CEILING.store(plus(live, machine_limit.unwrap_or(u64::MAX)), Relaxed);
}

pub fn live() -> u64 {
    above_baseline(LIVE.load(Relaxed))
}

pub fn peak() -> u64 {
    above_baseline(PEAK.load(Relaxed))
}

/// Gives up now if `bytes` more would not fit, before time goes into preparing them.
pub fn expect(bytes: u64) {
    let live = plus(LIVE.load(Relaxed), bytes);
    if live > CASE_CEILING.load(Relaxed).min(MACHINE_CEILING.load(Relaxed)) {
        exhausted(live);
    }
}

/// Runs `work` with its temporaries left out of the peak. What it returns or keeps does count.
pub fn uncounted<T>(work: impl FnOnce() -> T) -> T {
    UNCOUNTED.fetch_add(1, Relaxed);
    let result = work();
    UNCOUNTED.fetch_sub(1, Relaxed);
    reach(LIVE.load(Relaxed));
    result
}

/// Gives the peak since the last call, and starts the next from what is live.
pub fn lap() -> u64 {
    above_baseline(PEAK.swap(LIVE.load(Relaxed), Relaxed))
}

/// Runs `work` as if on another machine: not even what it keeps counts, so that must never be freed.
pub fn set_aside<T>(work: impl FnOnce() -> T) -> T {
    uncounted(|| {
        let before = LIVE.load(Relaxed);
        let result = work();
        let kept = LIVE.load(Relaxed) - before;
        for level in [&BASELINE, &PEAK, &CASE_CEILING] {
            level.store(level.load(Relaxed).saturating_add(kept), Relaxed);
        }
        result
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::protocol::Message;

    #[test]
    fn the_hand_written_line_is_a_protocol_message() {
        let mut buffer = [0; 64];
        let message = serde_json::from_slice(exhausted_line(u64::MAX, &mut buffer)).unwrap();
        assert!(matches!(message, Message::HeapExhausted { needed: u64::MAX }));
    }
}
