//! A model's converted weights on the host, from which it can be loaded again and again.

use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, PoisonError};

use candle_core::quantized::{QTensor, ggml_file};
use candle_core::{Device, Result, Tensor};

use crate::meter::{heap, preparation::prepare};

/// One weight on the host, in the form in which it is stored.
#[derive(Clone)]
pub enum Converted {
    Dense(Tensor),
    Quantized(Arc<QTensor>),
}

impl Converted {
    /// A copy on the device, in memory of its own even if that is the CPU.
    pub fn copy_to(&self, device: &Device) -> Result<Self> {
        Ok(match self {
            Self::Dense(tensor) if device.is_cpu() => Self::Dense(tensor.copy()?),
            Self::Dense(tensor) => Self::Dense(tensor.to_device(device)?),
            Self::Quantized(tensor) => Self::Quantized(
                ggml_file::qtensor_from_ggml(
                    tensor.dtype(),
                    &tensor.data()?,
                    tensor.shape().dims().into(),
                    device,
                )?
                .into(),
            ),
        })
    }
}

/// It stands for the host's memory, so on a CPU too it counts towards nothing. It is never freed.
#[derive(Clone, Default)]
pub struct Stash(Arc<ManuallyDrop<Mutex<HashMap<String, Converted>>>>);

impl Stash {
    pub fn get_or_convert(
        &self,
        name: &str,
        convert: impl FnOnce() -> Result<Converted>,
    ) -> Result<Converted> {
        let mut weights = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !weights.contains_key(name) {
            prepare(|| {
                heap::set_aside(|| {
                    convert().map(|weight| drop(weights.insert(name.into(), weight)))
                })
            })?;
        }
        Ok(weights[name].clone())
    }
}
