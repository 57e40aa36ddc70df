//! A nameless file that stays out of the page cache, so that each read really goes to the disk.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::check;

/// Direct reads need their address, offset and length to be multiples of this.
pub const BLOCK: usize = 4096;

pub struct Uncached {
    file: File,
    /// Whether reads bypass the cache. Otherwise it is emptied after each.
    pub is_direct: bool,
}

impl Uncached {
    /// It is gone when the process ends, however that happens.
    pub fn create(folder: &Path) -> io::Result<Self> {
        std::fs::create_dir_all(folder)?;
        let path = folder.join(format!("weights-{}", std::process::id()));
        let file =
            File::options().read(true).write(true).create(true).truncate(true).open(&path)?;
        std::fs::remove_file(path)?;
        Ok(Self { file, is_direct: false })
    }

    pub fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.file.write_all_at(bytes, offset)?;
        // The kernel drops only the pages that are on the disk.
        self.file.sync_data()?;
        self.forget();
        Ok(())
    }

    /// Ends the writing.
    pub fn seal(&mut self, length: u64) -> io::Result<()> {
        self.file.set_len(length)?;
        // SAFETY: no pointer is involved.
        self.is_direct =
            check(unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_SETFL, libc::O_DIRECT) })
                .is_ok();
        Ok(())
    }

    pub fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset)?;
        if !self.is_direct {
            self.forget();
        }
        Ok(())
    }

    fn forget(&self) {
        // SAFETY: no pointer is involved.
        unsafe { libc::posix_fadvise(self.file.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED) };
    }

    /// Whether its file system has no disk behind it.
    pub fn is_in_memory(&self) -> bool {
        // SAFETY: `statfs` is plain data, and outlives the call.
        unsafe {
            let mut system: libc::statfs = std::mem::zeroed();
            libc::fstatfs(self.file.as_raw_fd(), &mut system) == 0
                && system.f_type == libc::TMPFS_MAGIC
        }
    }
}
