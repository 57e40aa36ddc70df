//! Write locks on single bytes of a file.
//!
//! They are open file description (OFD) locks, which belong to the open file and not to the
//! process. rustix has only the locks that belong to the process.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// As the length of a lock, it covers every byte from the start on.
const TO_THE_END: libc::off_t = 0;

/// Locks one byte until the file is closed. Returns false if someone else has locked it.
pub fn lock_byte(file: &File, offset: u64) -> io::Result<bool> {
    let Err(error) = fcntl_write_lock(file, libc::F_OFD_SETLK, offset, 1) else {
        return Ok(true);
    };
    match error.raw_os_error() {
        Some(libc::EAGAIN | libc::EACCES) => Ok(false),
        _ => Err(error),
    }
}

/// Whether someone else has locked any byte from `offset` on.
pub fn is_locked_from(file: &File, offset: u64) -> io::Result<bool> {
    let conflicting_lock = fcntl_write_lock(file, libc::F_OFD_GETLK, offset, TO_THE_END)?;
    Ok(i32::from(conflicting_lock.l_type) != libc::F_UNLCK)
}

/// Sets or tests a write lock, and returns the lock as the kernel filled it in.
fn fcntl_write_lock(
    file: &File,
    command: libc::c_int,
    start: u64,
    length: libc::off_t,
) -> io::Result<libc::flock> {
    // SAFETY: `flock` holds only integers, for which zero is valid.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = libc::F_WRLCK as libc::c_short;
    lock.l_start = start as libc::off_t;
    lock.l_len = length;
    // SAFETY: both commands take a pointer to a `flock`, and `lock` outlives the call.
    let result = unsafe { libc::fcntl(file.as_raw_fd(), command, &mut lock) };
    if result < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(lock)
}
