//! Keeps a model's converted weights on the host, so that it can be loaded again and again.

use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, PoisonError};

use candle_core::quantized::{QTensor, ggml_file};
use candle_core::{Device, Result, Tensor};

use crate::meter::{heap, preparation::prepare};

/// One weight, converted to the case's precision.
#[derive(Clone)]
pub enum ConvertedWeight {
    Dense(Tensor),
    Quantized(Arc<QTensor>),
}

impl ConvertedWeight {
    /// Copies a weight from the host to `device`. The copy has its own memory even on the CPU.
    pub fn copy_to(&self, device: &Device) -> Result<Self> {
        match self {
            Self::Dense(tensor) if device.is_cpu() => Ok(Self::Dense(tensor.copy()?)),
            Self::Dense(tensor) => Ok(Self::Dense(tensor.to_device(device)?)),
            Self::Quantized(tensor) => {
                let bytes = tensor.data()?;
                let dims = tensor.shape().dims().to_vec();
                let copy = ggml_file::qtensor_from_ggml(tensor.dtype(), &bytes, dims, device)?;
                Ok(Self::Quantized(Arc::new(copy)))
            }
        }
    }
}

/// Converted weights in the host's memory, by name. Clones share the same weights.
///
/// The cache is no part of a case's memory, even when the case runs on the CPU. It is never freed,
/// because the heap's meter would subtract bytes that it has not counted.
#[derive(Clone, Default)]
pub struct HostCache(Arc<ManuallyDrop<Mutex<HashMap<String, ConvertedWeight>>>>);

impl HostCache {
    /// Gives the weight called `name`. Only the first call for a name runs `convert`.
    pub fn get_or_convert(
        &self,
        name: &str,
        convert: impl FnOnce() -> Result<ConvertedWeight>,
    ) -> Result<ConvertedWeight> {
        let mut weights = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !weights.contains_key(name) {
            prepare(|| {
                heap::set_aside(|| -> Result<()> {
                    let weight = convert()?;
                    weights.insert(name.to_owned(), weight);
                    Ok(())
                })
            })?;
        }
        Ok(weights[name].clone())
    }
}
