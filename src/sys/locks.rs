//! Locks on single bytes of a file, which belong to the open file and not to the process.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use super::check;

/// Makes a request about a write lock. A length of 0 has no end.
fn file_lock(
    file: &File,
    request: libc::c_int,
    start: u64,
    length: i64,
) -> io::Result<libc::flock> {
    // SAFETY: `flock` is plain data, and outlives the call.
    unsafe {
        let mut lock: libc::flock = std::mem::zeroed();
        (lock.l_type, lock.l_start, lock.l_len) = (libc::F_WRLCK as _, start as _, length as _);
        check(libc::fcntl(file.as_raw_fd(), request, &mut lock)).map(|_| lock)
    }
}

/// Locks one byte until the file is closed. False if another has it.
pub fn lock_byte(file: &File, offset: u64) -> io::Result<bool> {
    match file_lock(file, libc::F_OFD_SETLK, offset, 1) {
        Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => {
            Ok(false)
        }
        result => result.map(|_| true),
    }
}

/// Whether another has locked any byte from this one on.
pub fn is_locked_from(file: &File, offset: u64) -> io::Result<bool> {
    Ok(i32::from(file_lock(file, libc::F_OFD_GETLK, offset, 0)?.l_type) != libc::F_UNLCK)
}
