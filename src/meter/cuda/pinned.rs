//! Blocks of pinned host memory, and a stream of their own on which they go to the card.

use std::sync::Arc;

use candle_core::cuda::cudarc::driver::{CudaSlice, CudaStream, PinnedHostSlice};
use candle_core::cuda::{CudaStorageSlice, WrapErr};
use candle_core::{CpuStorage, CudaStorage, Device, InplaceOp1, Layout, Result, Tensor, bail};

pub struct Pinned {
    stream: Arc<CudaStream>,
    blocks: Vec<PinnedHostSlice<u8>>,
}

struct Upload<'a>(&'a Arc<CudaStream>, &'a PinnedHostSlice<u8>);

impl Pinned {
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self {
            stream: device.as_cuda_device()?.cuda_stream().context().new_stream().w()?,
            blocks: Vec::new(),
        })
    }

    /// Adds a block of `length` bytes, which starts with `content`.
    pub fn push(&mut self, content: &[u8], length: usize) -> Result<()> {
        // SAFETY: any bytes are valid, and those that stay unset are only ever copied to the virtual GPU.
        let mut block = unsafe { self.stream.context().alloc_pinned::<u8>(length) }.w()?;
        block.as_mut_slice().w()?[..content.len()].copy_from_slice(content);
        self.blocks.push(block);
        Ok(())
    }

    /// Copies a block over a tensor of its size, and waits for that. The card must be done with the tensor.
    pub fn copy_to(&self, block: usize, tensor: &Tensor) -> Result<()> {
        tensor.inplace_op1(&Upload(&self.stream, &self.blocks[block]))?;
        self.stream.synchronize().w()
    }
}

impl Upload<'_> {
    fn over<T>(&self, slice: &mut CudaSlice<T>) -> Result<()> {
        // SAFETY: the slice holds floats, for which any bytes are valid.
        let Some(mut bytes) = (unsafe { slice.transmute_mut::<u8>(self.1.len()) }) else {
            bail!("the block is larger than the tensor")
        };
        self.0.memcpy_htod(self.1, &mut bytes).w()
    }
}

impl InplaceOp1 for Upload<'_> {
    fn name(&self) -> &'static str {
        "upload"
    }

    fn cpu_fwd(&self, _: &mut CpuStorage, _: &Layout) -> Result<()> {
        bail!("pinned memory goes only to a card")
    }

    fn cuda_fwd(&self, storage: &mut CudaStorage, _: &Layout) -> Result<()> {
        match &mut storage.slice {
            CudaStorageSlice::F32(slice) => self.over(slice),
            CudaStorageSlice::F16(slice) => self.over(slice),
            CudaStorageSlice::BF16(slice) => self.over(slice),
            _ => bail!("only floats can be uploaded"),
        }
    }
}
