//! A temporary file that stays out of the page cache, so that each read really goes to the disk.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::{Advice, OFlags, fadvise, fcntl_setfl, fstatfs, fstatvfs};

/// Direct reads need their address, offset and length to be multiples of this.
pub const BLOCK: usize = 4096;

pub struct Uncached {
    file: File,
    /// Whether reads bypass the page cache. Otherwise the file is evicted from it after each read.
    pub is_direct: bool,
}

impl Uncached {
    /// The file is unlinked at once, so it disappears however the process ends.
    pub fn create(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let path = folder.join(format!("weights-{}", std::process::id()));
        let file =
            File::options().read(true).write(true).create(true).truncate(true).open(&path)?;
        fs::remove_file(path)?;
        Ok(Self { file, is_direct: false })
    }

    pub fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.file.write_all_at(bytes, offset)?;
        // The kernel evicts only the pages that it has written to the disk.
        self.file.sync_data()?;
        self.evict_from_cache();
        Ok(())
    }

    /// Sets the final length, and switches to direct reads if the file system has them.
    /// Call it after the last write.
    pub fn seal(&mut self, length: u64) -> io::Result<()> {
        self.file.set_len(length)?;
        self.is_direct = fcntl_setfl(&self.file, OFlags::DIRECT).is_ok();
        Ok(())
    }

    pub fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset)?;
        if !self.is_direct {
            self.evict_from_cache();
        }
        Ok(())
    }

    fn evict_from_cache(&self) {
        // This is only advice, which a file system may refuse.
        let _ = fadvise(&self.file, 0, None, Advice::DontNeed);
    }

    /// How much more its file system lets an ordinary user write, if it says.
    pub fn free_space(&self) -> Option<u64> {
        let file_system = fstatvfs(&self.file).ok()?;
        // A tmpfs without a size, and some network file systems, report no blocks at all.
        if file_system.f_blocks == 0 {
            return None;
        }
        Some(file_system.f_bavail.saturating_mul(file_system.f_frsize))
    }

    /// Whether the file is on a tmpfs, which has no disk behind it.
    pub fn is_in_memory(&self) -> bool {
        fstatfs(&self.file).is_ok_and(|file_system| file_system.f_type == libc::TMPFS_MAGIC)
    }
}
