//! Normalization over the last axis.

use candle_core::{Module, Result, Tensor};
use candle_nn::{init, ops};

use crate::model::Weights;

const EPSILON: f32 = 1e-5;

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
        match self.weight.track_op() || x.track_op() {
            true => ops::layer_norm_slow(x, &self.weight, &self.bias, EPSILON),
            false => ops::layer_norm(&x.contiguous()?, &self.weight, &self.bias, EPSILON),
        }
    }
}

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
        match self.weight.track_op() || x.track_op() {
            true => ops::rms_norm_slow(x, &self.weight, EPSILON),
            false => ops::rms_norm(&x.contiguous()?, &self.weight, EPSILON),
        }
    }
}
