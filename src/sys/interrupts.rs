//! Counts interrupts: Ctrl-C, SIGTERM and SIGHUP.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::own_process::exit_now;
use super::signals::handle_interrupts;

/// What a shell reports for a process that Ctrl-C ended.
const EXIT_CODE: i32 = 130;
const POLL_INTERVAL: Duration = Duration::from_millis(5);

static INTERRUPT_COUNT: AtomicU32 = AtomicU32::new(0);
/// The count at which the handler ends the process.
static EXIT_AT_COUNT: AtomicU32 = AtomicU32::new(2);

/// After this call, the first interrupt only sets [`interrupted`], and a second ends the process.
pub fn catch_interrupts() {
    // SAFETY: the handler only touches atomics and calls `_exit`.
    unsafe { handle_interrupts(count_interrupt) };
}

extern "C" fn count_interrupt(_: libc::c_int) {
    let count = INTERRUPT_COUNT.fetch_add(1, SeqCst) + 1;
    if count >= EXIT_AT_COUNT.load(SeqCst) {
        exit_now(EXIT_CODE);
    }
}

pub fn interrupted() -> bool {
    INTERRUPT_COUNT.load(SeqCst) > 0
}

/// Waits up to `timeout` for an interrupt, and returns whether there has been one.
pub fn wait_for_interrupt(timeout: Duration) -> bool {
    let start = Instant::now();
    while !interrupted() && start.elapsed() < timeout {
        std::thread::sleep(POLL_INTERVAL);
    }
    interrupted()
}

/// Runs `work`, which cleans up something that would outlive the process. A second interrupt
/// ends the process only after `work` has returned. A third ends it at once.
pub fn before_a_second_interrupt<T>(work: impl FnOnce() -> T) -> T {
    EXIT_AT_COUNT.store(3, SeqCst);
    let result = work();
    EXIT_AT_COUNT.store(2, SeqCst);
    if INTERRUPT_COUNT.load(SeqCst) >= 2 {
        exit_now(EXIT_CODE);
    }
    result
}
