//! Access to the raw bytes of a CPU tensor, so that a file can be read straight into it.

use std::cell::Cell;

use candle_core::{CpuStorage, Error, InplaceOp1, Layout, Result, Tensor, bail};

/// Calls `work` with a CPU tensor's bytes, from its first value to the end of its storage.
pub fn with_bytes<T>(tensor: &Tensor, work: impl FnOnce(&mut [u8]) -> T) -> Result<T> {
    let operation = WithBytes { work: Cell::new(Some(work)), result: Cell::new(None) };
    tensor.inplace_op1(&operation)?;
    operation.result.into_inner().ok_or_else(|| Error::msg("the tensor is not on the host"))
}

/// An in-place operation, which is how candle lends a tensor's storage for writing.
///
/// The fields are cells because candle calls the operation through a shared reference.
struct WithBytes<F, T> {
    work: Cell<Option<F>>,
    result: Cell<Option<T>>,
}

impl<F: FnOnce(&mut [u8]) -> T, T> InplaceOp1 for WithBytes<F, T> {
    fn name(&self) -> &'static str {
        "with-bytes"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
        let start = layout.start_offset();
        // SAFETY: floats have no padding, and any bytes make a valid float. Bytes need no
        // alignment, so the middle part that `align_to_mut` gives is the whole slice.
        let bytes = unsafe {
            match storage {
                CpuStorage::F32(values) => values[start..].align_to_mut().1,
                CpuStorage::F16(values) => values[start..].align_to_mut().1,
                CpuStorage::BF16(values) => values[start..].align_to_mut().1,
                _ => bail!("only floats are streamed"),
            }
        };
        if let Some(work) = self.work.take() {
            self.result.set(Some(work(bytes)));
        }
        Ok(())
    }
}
