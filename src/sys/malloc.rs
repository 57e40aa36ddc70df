//! Tunes glibc's allocator. With another C library these functions do nothing.

/// Hands freed heap pages back to the kernel.
pub fn trim_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: only free memory is touched.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Makes every large allocation a new mapping. The kernel zeroes its pages on first use, so a
/// zeroed block that is never touched takes no memory.
pub fn map_large_blocks() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call takes no pointer.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10);
    }
}
