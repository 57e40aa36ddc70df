//! Stands in for a GGUF file's tensors where only allocations are counted.

use std::io::{self, Read, Seek, SeekFrom};

/// An endless file whose reads succeed without writing to the buffer. The buffer's pages are then
/// never touched, so a prediction takes no real memory for the weights.
pub struct NoOpReader;

impl Read for NoOpReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(buffer.len())
    }
}

impl Seek for NoOpReader {
    fn seek(&mut self, _: SeekFrom) -> io::Result<u64> {
        Ok(u64::MAX)
    }
}
