//! Sends, handles and names signals.

use libc::c_int;
use rustix::process::{self, Pid};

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

/// Signals a process group, if it still exists. Its leader must not have been reaped, because
/// the id could then belong to another process.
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
pub unsafe fn set_handler(signal: c_int, handler: extern "C" fn(c_int)) -> libc::sighandler_t {
    // SAFETY: the caller vouches for the handler.
    unsafe { libc::signal(signal, handler as libc::sighandler_t) }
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
        _ => return format!("signal {number}"),
    };
    description.to_owned()
}
