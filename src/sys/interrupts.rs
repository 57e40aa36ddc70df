//! Ctrl-C and its like.

use std::sync::atomic::{AtomicU32, Ordering};

use super::exit_now;

static INTERRUPTS: AtomicU32 = AtomicU32::new(0);
/// Which of them ends the process.
static LAST_INTERRUPT: AtomicU32 = AtomicU32::new(2);

/// Turns the first Ctrl-C, SIGTERM or SIGHUP into [`interrupted`]. A second ends the process.
pub fn catch_interrupts() {
    extern "C" fn handle(_: libc::c_int) {
        if INTERRUPTS.fetch_add(1, Ordering::SeqCst) + 1 >= LAST_INTERRUPT.load(Ordering::SeqCst) {
            exit_now(130);
        }
    }
    let handler = handle as extern "C" fn(libc::c_int) as libc::sighandler_t;
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // SAFETY: the handler only touches an atomic and calls `_exit`.
        unsafe {
            // Under `nohup` a hang-up must stay ignored.
            if libc::signal(signal, handler) == libc::SIG_IGN && signal == libc::SIGHUP {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
}

pub fn interrupted() -> bool {
    INTERRUPTS.load(Ordering::SeqCst) > 0
}

/// Has a second interrupt wait for `work`, which cleans up what would outlive the process. A third does not wait.
pub fn before_a_second_interrupt<T>(work: impl FnOnce() -> T) -> T {
    LAST_INTERRUPT.store(3, Ordering::SeqCst);
    let result = work();
    LAST_INTERRUPT.store(2, Ordering::SeqCst);
    if INTERRUPTS.load(Ordering::SeqCst) > 1 {
        exit_now(130);
    }
    result
}

/// Past a limit on the size of files, a write then fails like any other, instead of ending the process.
pub fn survive_size_limits() {
    // Unlike ignoring the signal, a handler is not passed on to the programs that we run.
    extern "C" fn handle(_: libc::c_int) {}
    // SAFETY: the handler does nothing.
    unsafe {
        libc::signal(libc::SIGXFSZ, handle as extern "C" fn(libc::c_int) as libc::sighandler_t)
    };
}
