//! Normalization over the last axis.

use candle_core::{Module, Result, Tensor};
use candle_nn::{init, ops};

use crate::model::weights::Weights;

/// Keeps the divisor above zero. The value is PyTorch's default for `LayerNorm`.
const EPSILON: f32 = 1e-5;

/// `(x - mean) / standard deviation * weight + bias`.
pub struct LayerNorm {
    weight: Tensor,
    bias: Tensor,
}

impl LayerNorm {
    pub fn new(weights: &Weights, width: usize) -> Result<Self> {
        Ok(Self {
            weight: weights.tensor("weight", width, init::ONE)?,
            bias: weights.tensor("bias", width, init::ZERO)?,
        })
    }
}

impl Module for LayerNorm {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let needs_gradient = self.weight.track_op() || x.track_op();
        if needs_gradient {
            ops::layer_norm_slow(x, &self.weight, &self.bias, EPSILON)
        } else {
            ops::layer_norm(&x.contiguous()?, &self.weight, &self.bias, EPSILON)
        }
    }
}

/// `x / root mean square * weight`.
pub struct RmsNorm {
    weight: Tensor,
}

impl RmsNorm {
    pub fn new(weights: &Weights, width: usize) -> Result<Self> {
        Ok(Self { weight: weights.tensor("weight", width, init::ONE)? })
    }
}

impl Module for RmsNorm {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let needs_gradient = self.weight.track_op() || x.track_op();
        if needs_gradient {
            ops::rms_norm_slow(x, &self.weight, EPSILON)
        } else {
            ops::rms_norm(&x.contiguous()?, &self.weight, EPSILON)
        }
    }
}
