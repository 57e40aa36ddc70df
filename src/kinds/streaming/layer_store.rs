//! Where streamed layers are kept: in pinned host memory for a card, and on the disk for a CPU.

use std::io;
use std::ops::Range;
use std::path::Path;

use candle_core::{DType, Device, Error, Result, Tensor};

use super::layer::LayerShape;
use super::params::Params;
use super::tensor_bytes::with_bytes;
use crate::domain::record::OomCause;
use crate::domain::units::bytes;
use crate::meter::{Pinned, heap};
use crate::model::{Context, activation_dtype};
use crate::recorder::Failure;
use crate::sys;
use crate::sys::disk::{BLOCK, Uncached};

/// The layers may take this much of a disk's free space, so that other programs can still write.
const USABLE_DISK_SHARE: f64 = 0.9;

enum Storage {
    /// One pinned block for each layer.
    Host(Pinned),
    /// One file, in which each layer starts on a block of the disk.
    Disk(Uncached),
}

/// The weights of the layers that are not on the device.
pub struct LayerStore {
    storage: Storage,
    layer_parameters: usize,
    layer_bytes: usize,
    dtype: DType,
    device: Device,
    /// A prediction reads no values, so one unfilled block stands for all of its layers.
    count_only: bool,
}

impl LayerStore {
    /// Draws and stores the layers with these numbers. `folder` is where a CPU's file goes.
    pub fn create(
        shape: &LayerShape,
        layers: Range<usize>,
        dtype: DType,
        folder: &Path,
        cx: &Context,
    ) -> Result<Self> {
        let storage = if cx.device.is_cpu() {
            Storage::Disk(write_to_disk(shape, layers, dtype, folder)?)
        } else {
            Storage::Host(write_to_pinned_memory(shape, layers, dtype, cx)?)
        };
        Ok(Self {
            storage,
            layer_parameters: shape.parameters(),
            layer_bytes: shape.bytes(dtype),
            dtype,
            device: cx.device.clone(),
            count_only: cx.count_only,
        })
    }

    /// Allocates room for one layer on the device.
    pub fn new_buffer(&self) -> Result<Tensor> {
        match self.storage {
            Storage::Host(_) => Tensor::zeros(self.layer_parameters, self.dtype, &self.device),
            Storage::Disk(_) => self.new_block_aligned_buffer(),
        }
    }

    /// A direct read starts and ends on a block boundary, so this has a spare block for each end.
    fn new_block_aligned_buffer(&self) -> Result<Tensor> {
        let value_bytes = self.dtype.size_in_bytes();
        let spare_values = 2 * BLOCK / value_bytes;
        let padded = Tensor::zeros(self.layer_parameters + spare_values, self.dtype, &self.device)?;
        let bytes_to_boundary = with_bytes(&padded, |bytes| bytes.as_ptr().align_offset(BLOCK))?;
        padded.narrow(0, bytes_to_boundary / value_bytes, self.layer_parameters)
    }

    /// Copies a layer into `buffer`, and waits until it is there. The first stored layer is 0.
    pub fn fetch(&self, index: usize, buffer: &Tensor) -> Result<()> {
        match &self.storage {
            Storage::Host(pinned) => {
                let block = if self.count_only { 0 } else { index };
                pinned.copy_to(block, buffer)
            }
            Storage::Disk(file) => {
                let stride = stride_on_disk(self.layer_bytes);
                let offset = (index * stride) as u64;
                let read = with_bytes(buffer, |bytes| file.read(&mut bytes[..stride], offset))?;
                Ok(read?)
            }
        }
    }

    /// Completes the sentence "the layers come ...".
    pub fn describe_origin(&self) -> &'static str {
        let Storage::Disk(file) = &self.storage else {
            return "from pinned host memory, on a stream of their own";
        };
        if file.is_in_memory() {
            "from a file system that is in memory, not from a disk; RUNNER_CACHE_DIR moves them"
        } else if file.is_direct {
            "from a file, by direct reads that bypass the page cache"
        } else {
            "from a file, which is dropped from the page cache after each read"
        }
    }
}

/// Ends the case as `oom` if there is no room for the streamed layers, before any is written.
pub fn check_room(params: &Params, cx: &Context) -> std::result::Result<(), Failure> {
    if cx.count_only || params.streamed_count() == 0 {
        return Ok(());
    }
    let stride = stride_on_disk(params.layer_shape().bytes(activation_dtype(cx))) as u64;
    let needed = stride.saturating_mul(params.streamed_count() as u64);
    if !cx.device.is_cpu() {
        // Pinned blocks are not on the heap, but they take the same memory.
        heap::expect(needed);
        return Ok(());
    }
    let folder = &params.store_folder;
    let Some(free) = heap::uncounted(|| free_space(folder))? else { return Ok(()) };
    if needed as f64 > free as f64 * USABLE_DISK_SHARE {
        let reason = format!(
            "its streamed layers need {} in {}, and may take only 90% of the {} that this machine \
             has free there (RUNNER_CACHE_DIR moves them)",
            bytes(needed),
            folder.display(),
            bytes(free)
        );
        return Err(Failure::oom(OomCause::Host, reason));
    }
    Ok(())
}

/// How large a file in the folder can be, if that is known.
fn free_space(folder: &Path) -> Result<Option<u64>> {
    let file = Uncached::create(folder).map_err(|error| cannot_write(folder, error))?;
    let free_memory = if file.is_in_memory() { sys::host::available_memory() } else { None };
    Ok(file.free_space().into_iter().chain(free_memory).min())
}

/// The bytes from the start of one layer in the file to the start of the next.
fn stride_on_disk(layer_bytes: usize) -> usize {
    layer_bytes.next_multiple_of(BLOCK)
}

fn write_to_disk(
    shape: &LayerShape,
    layers: Range<usize>,
    dtype: DType,
    folder: &Path,
) -> Result<Uncached> {
    let explain = |error| cannot_write(folder, error);
    let stride = stride_on_disk(shape.bytes(dtype)) as u64;
    let mut file = Uncached::create(folder).map_err(explain)?;
    let mut offset = 0;
    for layer in layers {
        let weights = shape.draw_weights(layer, dtype)?;
        let written = with_bytes(&weights, |bytes| file.write(bytes, offset))?;
        written.map_err(explain)?;
        offset += stride;
    }
    file.seal(offset).map_err(explain)?;
    Ok(file)
}

fn cannot_write(folder: &Path, error: io::Error) -> Error {
    Error::msg(format!(
        "cannot write the layers in {}: {error}; RUNNER_CACHE_DIR moves them",
        folder.display()
    ))
}

fn write_to_pinned_memory(
    shape: &LayerShape,
    layers: Range<usize>,
    dtype: DType,
    cx: &Context,
) -> Result<Pinned> {
    let layer_bytes = shape.bytes(dtype);
    let mut pinned = Pinned::new(&cx.device)?;
    if cx.count_only {
        pinned.push(&[], layer_bytes)?;
        return Ok(pinned);
    }
    for layer in layers {
        let weights = shape.draw_weights(layer, dtype)?;
        with_bytes(&weights, |bytes| pinned.push(bytes, layer_bytes))??;
    }
    Ok(pinned)
}
