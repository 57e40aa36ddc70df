//! Counts interrupts: Ctrl-C, SIGTERM and SIGHUP.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use super::own_process::exit_now;
use super::signals::set_handler;

/// What a shell reports for a process that Ctrl-C ended.
const EXIT_CODE: i32 = 130;

static INTERRUPT_COUNT: AtomicU32 = AtomicU32::new(0);
/// The count at which the handler ends the process.
static EXIT_AT_COUNT: AtomicU32 = AtomicU32::new(2);

/// After this call, the first interrupt only sets [`interrupted`], and a second ends the process.
pub fn catch_interrupts() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // SAFETY: the handler only touches atomics and calls `_exit`.
        let previous = unsafe { set_handler(signal, count_interrupt) };
        // Under `nohup` a hang-up must stay ignored.
        if signal == libc::SIGHUP && previous == libc::SIG_IGN {
            // SAFETY: ignoring a signal runs no code.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
    }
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
