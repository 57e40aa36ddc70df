//! Every system call that the standard library does not wrap. A port starts here.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

#[cfg(feature = "cli")]
pub mod atomic_file;
pub mod disk;
pub mod host;
mod interrupts;
pub mod locks;
pub mod processes;
pub mod subreaper;

pub use self::interrupts::{
    before_a_second_interrupt, catch_interrupts, interrupted, survive_size_limits,
};

fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Moves the socket on standard input to a descriptor that child processes do not inherit.
pub fn take_stdin_socket() -> io::Result<UnixStream> {
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    let null = std::fs::File::open("/dev/null")?;
    // SAFETY: both descriptors are open, and standard input stays open afterwards.
    check(unsafe { libc::dup2(null.as_raw_fd(), libc::STDIN_FILENO) })?;
    Ok(socket.into())
}

/// Has the kernel kill this process when the thread that spawned it ends.
pub fn die_with_parent(parent: u32) -> io::Result<()> {
    // SAFETY: this option takes a signal number and no pointer.
    check(unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) })?;
    if std::os::unix::process::parent_id() != parent {
        return Err(io::Error::other("the parent has gone"));
    }
    Ok(())
}

/// Lets the main thread's stack grow: candle walks and drops its graphs recursively.
/// Linux keeps 128 MiB free below the stack, so a limit under that works after `exec`.
pub fn deepen_stack() {
    const WANTED: libc::rlim_t = 120 << 20;
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` outlives both calls.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_STACK, &mut limit) == 0 && limit.rlim_cur < WANTED {
            limit.rlim_cur = WANTED.min(limit.rlim_max);
            libc::setrlimit(libc::RLIMIT_STACK, &limit);
        }
    }
}

/// Writes a last line and ends the process, without allocating or running destructors.
pub fn write_and_exit(fd: RawFd, line: &[u8]) -> ! {
    // SAFETY: the slice is valid for its length; a bad descriptor only makes the call fail.
    unsafe { libc::write(fd, line.as_ptr().cast(), line.len()) };
    exit_now(0)
}

/// Ends the process without running destructors or exit handlers.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: `_exit` is safe to call anywhere, signal handlers included.
    unsafe { libc::_exit(code) }
}

fn online_cores() -> Option<u64> {
    // SAFETY: no pointer is involved.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.try_into().ok()
}

/// Hands freed heap pages back to the kernel.
pub fn trim_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: only free memory is touched.
    unsafe {
        libc::malloc_trim(0);
    }
}

#[derive(Clone, Copy)]
pub enum Signal {
    Terminate,
    Kill,
}

impl Signal {
    fn number(self) -> libc::c_int {
        match self {
            Self::Terminate => libc::SIGTERM,
            Self::Kill => libc::SIGKILL,
        }
    }
}

/// Signals a process group. Its leader must not have been reaped, or the id may be another's.
pub fn signal_group(leader: u32, signal: Signal) {
    // SAFETY: no pointer is involved. The group may be gone, which is fine.
    unsafe { libc::killpg(leader as libc::pid_t, signal.number()) };
}

/// "SIGSEGV (a segmentation fault)".
pub fn describe_signal(number: i32) -> String {
    match number {
        libc::SIGSEGV => "SIGSEGV (a segmentation fault)",
        libc::SIGABRT => "SIGABRT (an abort)",
        libc::SIGBUS => "SIGBUS (a bad memory access)",
        libc::SIGILL => "SIGILL (an instruction that this CPU lacks)",
        libc::SIGFPE => "SIGFPE (an arithmetic fault)",
        libc::SIGKILL => "SIGKILL (perhaps from the kernel, for want of memory)",
        libc::SIGTERM => "SIGTERM",
        libc::SIGINT => "SIGINT",
        _ => return format!("signal {number}"),
    }
    .into()
}

/// Waits until one of the descriptors can be read or has closed, and says which.
/// A signal ends the wait early, with none ready.
pub fn wait_readable<const N: usize>(
    fds: [Option<BorrowedFd<'_>>; N],
    timeout: Duration,
) -> io::Result<[bool; N]> {
    let mut polls = fds.map(|fd| libc::pollfd {
        fd: fd.map_or(-1, |fd| fd.as_raw_fd()),
        events: libc::POLLIN,
        revents: 0,
    });
    let millis = timeout.as_micros().div_ceil(1000).min(i32::MAX as u128) as i32;
    // SAFETY: the array holds `N` entries and outlives the call.
    match check(unsafe { libc::poll(polls.as_mut_ptr(), N as libc::nfds_t, millis) }) {
        Err(error) if error.kind() != io::ErrorKind::Interrupted => Err(error),
        _ => Ok(polls.map(|poll| poll.revents != 0)),
    }
}

/// A path that runs this very program, even after its file has been rebuilt or removed.
pub fn own_executable() -> std::path::PathBuf {
    "/proc/self/exe".into()
}

/// Has large blocks come fresh from the kernel every time, so that zeroed ones are never written to.
pub fn map_large_blocks() {
    #[cfg(target_env = "gnu")]
    // SAFETY: no pointer is involved.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10);
    }
}
