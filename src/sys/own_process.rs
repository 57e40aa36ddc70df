//! This process: its executable, its stack and how it ends.

use std::io;
use std::path::PathBuf;

use rustix::process::{self, Resource, Signal};

/// Linux keeps 128 MiB free below the stack, so a limit under that takes effect even after `exec`.
const STACK_LIMIT: u64 = 120 << 20;

/// A path that runs this very program, even after its file has been rebuilt or removed.
pub fn own_executable() -> PathBuf {
    "/proc/self/exe".into()
}

/// Lets the main thread's stack grow further, because candle walks and drops graphs recursively.
pub fn raise_stack_limit() {
    // `None` means unlimited.
    let mut limit = process::getrlimit(Resource::Stack);
    if limit.current.is_some_and(|current| current < STACK_LIMIT) {
        limit.current = Some(STACK_LIMIT.min(limit.maximum.unwrap_or(u64::MAX)));
        // Most models run within the old limit, so a refusal is no reason to stop.
        let _ = process::setrlimit(Resource::Stack, limit);
    }
}

/// Makes the kernel kill this process when the thread that spawned it ends.
/// Fails if the process `parent` has ended already.
pub fn die_with_parent(parent: u32) -> io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    if std::os::unix::process::parent_id() != parent {
        return Err(io::Error::other("the parent has gone"));
    }
    Ok(())
}

/// Ends the process without running destructors or exit handlers. It is async-signal-safe.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: `_exit` is safe to call anywhere, signal handlers included.
    unsafe { libc::_exit(code) }
}
