//! Sends, handles and names signals.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use libc::c_int;
use rustix::process::{self, Pid};

/// A shell exits with this plus the number of the signal that ended its command.
const SHELL_SIGNAL_BASE: i32 = 128;
/// The highest signal that is not a real-time one.
const LAST_STANDARD_SIGNAL: i32 = 31;

#[derive(Clone, Copy)]
pub enum Signal {
    Terminate,
    Kill,
}

impl From<Signal> for process::Signal {
    fn from(signal: Signal) -> Self {
        match signal {
            Signal::Terminate => Self::TERM,
            Signal::Kill => Self::KILL,
        }
    }
}

/// Signals a process group, if it still exists. Some time after its last member has been reaped,
/// the id can belong to another group, so the caller must know that this is not the case.
pub fn signal_group(leader: u32, signal: Signal) {
    if let Some(leader) = Pid::from_raw(leader as i32) {
        let _ = process::kill_process_group(leader, signal.into());
    }
}

/// Signals a process, if it still exists.
pub fn signal_process(pid: u32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(pid as i32) {
        let _ = process::kill_process(pid, signal.into());
    }
}

/// Installs a handler, and returns the previous one.
///
/// # Safety
/// The handler must be async-signal-safe: it must not allocate or take a lock.
unsafe fn set_handler(signal: c_int, handler: extern "C" fn(c_int)) -> libc::sighandler_t {
    // SAFETY: the caller vouches for the handler.
    unsafe { libc::signal(signal, handler as libc::sighandler_t) }
}

/// Installs a handler for SIGINT, SIGTERM and SIGHUP.
///
/// # Safety
/// The handler must be async-signal-safe.
pub unsafe fn handle_interrupts(handler: extern "C" fn(c_int)) {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // SAFETY: the caller vouches for the handler.
        let previous = unsafe { set_handler(signal, handler) };
        // Under `nohup` a hang-up must stay ignored.
        if signal == libc::SIGHUP && previous == libc::SIG_IGN {
            // SAFETY: ignoring a signal runs no code.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
    }
}

/// The signal that ended a process, or that its exit status reports as a shell's would.
pub fn fatal_signal(status: ExitStatus) -> Option<i32> {
    let Some(code) = status.code() else { return status.signal() };
    let signal = code - SHELL_SIGNAL_BASE;
    (1..=LAST_STANDARD_SIGNAL).contains(&signal).then_some(signal)
}

/// Whether the signal is one that is sent to end a process, as opposed to a fault of its own.
pub fn is_termination_signal(number: i32) -> bool {
    matches!(number, libc::SIGHUP | libc::SIGINT | libc::SIGQUIT | libc::SIGTERM | libc::SIGKILL)
}

/// Makes a write past the file size limit return an error. By default SIGXFSZ ends the process.
pub fn survive_size_limits() {
    // The programs that we run would inherit an ignored signal, but they inherit no handler.
    extern "C" fn do_nothing(_: c_int) {}
    // SAFETY: the handler does nothing.
    unsafe { set_handler(libc::SIGXFSZ, do_nothing) };
}

/// Names a signal and its usual cause, as in "SIGSEGV (a segmentation fault)".
pub fn describe_signal(number: i32) -> String {
    let description = match number {
        libc::SIGSEGV => "SIGSEGV (a segmentation fault)",
        libc::SIGABRT => "SIGABRT (an abort)",
        libc::SIGBUS => "SIGBUS (a bad memory access)",
        libc::SIGILL => "SIGILL (an instruction that this CPU lacks)",
        libc::SIGFPE => "SIGFPE (an arithmetic fault)",
        libc::SIGKILL => "SIGKILL (perhaps from the kernel, for want of memory)",
        libc::SIGTERM => "SIGTERM",
        libc::SIGINT => "SIGINT",
        libc::SIGHUP => "SIGHUP",
        _ => return format!("signal {number}"),
    };
    description.to_owned()
}
