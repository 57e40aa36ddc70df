//! Where streamed layers wait: in pinned host memory for a card, and on the disk for a CPU.

use std::cell::Cell;
use std::path::Path;

use candle_core::{CpuStorage, DType, Device, InplaceOp1, Layout, Result, Tensor, bail};

use super::layer::Shape;
use crate::meter::Pinned;
use crate::model::Context;
use crate::sys::disk::{BLOCK, Uncached};

enum Place {
    Host(Pinned),
    Disk(Uncached),
}

pub struct LayerStore {
    place: Place,
    /// A layer's values, and its bytes.
    count: usize,
    bytes: usize,
    dtype: DType,
    device: Device,
    count_only: bool,
}

/// A closure, and then its result.
struct WithBytes<F, T>(Cell<Option<F>>, Cell<Option<T>>);

impl<F: FnOnce(&mut [u8]) -> T, T> InplaceOp1 for WithBytes<F, T> {
    fn name(&self) -> &'static str {
        "with-bytes"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
        let start = layout.start_offset();
        // SAFETY: floats have no padding, and any bytes are valid ones.
        let bytes = unsafe {
            match storage {
                CpuStorage::F32(values) => values[start..].align_to_mut().1,
                CpuStorage::F16(values) => values[start..].align_to_mut().1,
                CpuStorage::BF16(values) => values[start..].align_to_mut().1,
                _ => bail!("only floats are streamed"),
            }
        };
        self.1.set(self.0.take().map(|work| work(bytes)));
        Ok(())
    }
}

/// Gives `work` a CPU tensor's bytes, from its first value to the end of its storage.
fn with_bytes<T>(tensor: &Tensor, work: impl FnOnce(&mut [u8]) -> T) -> Result<T> {
    let operation = WithBytes(Cell::new(Some(work)), Cell::new(None));
    tensor.inplace_op1(&operation)?;
    operation.1.into_inner().ok_or_else(|| candle_core::Error::msg("the tensor is not on the host"))
}

impl LayerStore {
    /// Draws the layers with these numbers. `folder` is where a CPU's file goes.
    pub fn fill(
        shape: &Shape,
        layers: std::ops::Range<usize>,
        dtype: DType,
        folder: &Path,
        cx: &Context,
    ) -> Result<Self> {
        let (count, bytes) = (shape.parameters(), shape.parameters() * dtype.size_in_bytes());
        let stride = bytes.next_multiple_of(BLOCK) as u64;
        let cannot = |error| {
            candle_core::Error::msg(format!(
                "cannot write the layers in {}: {error}; RUNNER_CACHE_DIR moves them",
                folder.display()
            ))
        };
        let place = if cx.device.is_cpu() {
            let mut file = Uncached::create(folder).map_err(cannot)?;
            for (index, layer) in (0..).zip(layers.clone()) {
                with_bytes(&shape.draw(layer, dtype)?, |content| {
                    file.write(content, index * stride)
                })?
                .map_err(cannot)?;
            }
            file.seal(layers.len() as u64 * stride).map_err(cannot)?;
            Place::Disk(file)
        } else {
            let mut pinned = Pinned::new(&cx.device)?;
            if cx.count_only {
                pinned.push(&[], bytes)?;
            }
            for layer in layers.filter(|_| !cx.count_only) {
                with_bytes(&shape.draw(layer, dtype)?, |content| pinned.push(content, bytes))??;
            }
            Place::Host(pinned)
        };
        Ok(Self {
            place,
            count,
            bytes,
            dtype,
            device: cx.device.clone(),
            count_only: cx.count_only,
        })
    }

    /// Room for one layer on the device. On a CPU it starts and ends on a block of the disk.
    pub fn buffer(&self) -> Result<Tensor> {
        if let Place::Host(_) = self.place {
            return Tensor::zeros(self.count, self.dtype, &self.device);
        }
        let size = self.dtype.size_in_bytes();
        let room = Tensor::zeros(self.count + 2 * BLOCK / size, self.dtype, &self.device)?;
        room.narrow(
            0,
            with_bytes(&room, |bytes| bytes.as_ptr().align_offset(BLOCK))? / size,
            self.count,
        )
    }

    /// Brings the layer at this place in the depot into a buffer, and waits until it is there.
    pub fn fetch(&self, index: usize, buffer: &Tensor) -> Result<()> {
        let stride = self.bytes.next_multiple_of(BLOCK);
        match &self.place {
            Place::Host(pinned) => pinned.copy_to(if self.count_only { 0 } else { index }, buffer),
            Place::Disk(file) => Ok(with_bytes(buffer, |bytes| {
                file.read(&mut bytes[..stride], (index * stride) as u64)
            })??),
        }
    }

    pub fn describe(&self) -> &'static str {
        match &self.place {
            Place::Host(_) => "from pinned host memory, on a stream of their own",
            Place::Disk(file) if file.is_in_memory() => {
                "from a file system that is in memory, not from a disk; RUNNER_CACHE_DIR moves them"
            }
            Place::Disk(file) if file.is_direct => {
                "from a file, by direct reads that bypass the page cache"
            }
            Place::Disk(_) => "from a file, which is dropped from the page cache after each read",
        }
    }
}
