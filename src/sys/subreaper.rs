//! A worker that runs another program answers for all of that program's descendants.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::{Signal, check, processes};

/// Shorter than the time that the parent gives the worker.
const GRACE: Duration = Duration::from_secs(1);

static MUST_END: AtomicBool = AtomicBool::new(false);

/// Makes orphans below this process its own, and turns SIGTERM and the parent's death into [`must_end`].
pub fn adopt() -> io::Result<()> {
    extern "C" fn handle(_: libc::c_int) {
        MUST_END.store(true, SeqCst);
    }
    // SAFETY: the handler only touches an atomic, and the options take numbers and no pointer.
    unsafe {
        for signal in [libc::SIGTERM, libc::SIGINT] {
            libc::signal(signal, handle as extern "C" fn(libc::c_int) as libc::sighandler_t);
        }
        check(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM as libc::c_ulong))?;
        check(libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong)).map(drop)
    }
}

pub fn must_end() -> bool {
    MUST_END.load(SeqCst)
}

pub struct Reaped {
    pub process: u32,
    pub status: ExitStatus,
    /// The largest peak resident set among it and the descendants that it waited for.
    pub peak: u64,
}

/// Waits for any child to end; absent once there is none.
pub fn reap() -> Option<Reaped> {
    loop {
        // SAFETY: `rusage` is plain data, and both pointers outlive the call.
        let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
        // SAFETY: as above.
        match check(unsafe { libc::wait4(-1, &mut status, 0, &mut usage) }) {
            Ok(process) => {
                return Some(Reaped {
                    process: process as u32,
                    status: ExitStatus::from_raw(status),
                    peak: usage.ru_maxrss as u64 * 1024,
                });
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(_) => return None,
        }
    }
}

pub fn has_children() -> bool {
    // SAFETY: `siginfo_t` is plain data, which outlives the call. No child is reaped.
    unsafe {
        libc::waitid(
            libc::P_ALL,
            0,
            &mut std::mem::zeroed(),
            libc::WEXITED | libc::WNOHANG | libc::WNOWAIT,
        ) == 0
    }
}

/// Asks every descendant to end, and then kills those that stay, however often they fork.
pub fn end_descendants() {
    let (start, mut signal) = (Instant::now(), Some(Signal::Terminate));
    loop {
        let descendants = processes::descendants();
        // One that belongs to another user cannot be ended, and must not hold this up for ever.
        if descendants.is_empty() || start.elapsed() > 5 * GRACE {
            return;
        }
        for (process, signal) in
            descendants.into_iter().filter_map(|process| Some((process, signal?)))
        {
            // SAFETY: no pointer is involved, and the process is below this one.
            unsafe { libc::kill(process as libc::pid_t, signal.number()) };
        }
        std::thread::sleep(Duration::from_millis(2));
        signal = (start.elapsed() > GRACE).then_some(Signal::Kill);
    }
}
