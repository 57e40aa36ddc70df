//! The linear layer, which is the only layer that can be quantized.

mod fake_quant;

use std::sync::Arc;

use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use candle_core::{D, Module, Result, Tensor};

use self::fake_quant::fake_quantize;

/// A weight as it is held in memory.
#[derive(Clone)]
pub enum Weight {
    /// In f32, f16 or bf16.
    Dense(Tensor),
    Quantized(Arc<QTensor>),
    /// Held in both forms, as `int8-cached` asks. Products use the dequantized one.
    Cached {
        _quantized: Arc<QTensor>,
        dequantized: Tensor,
    },
    /// An f32 weight in training, which each product rounds as if it were stored in this format.
    FakeQuantized(Tensor, GgmlDType),
}

/// A linear layer that runs in every precision, including the quantized ones.
///
/// It comes from [`Weights::linear`](crate::Weights::linear). Its `forward` computes `x Wᵀ + b`,
/// from `[..., inputs]` to `[..., outputs]`. A clone shares its weights with the original.
#[derive(Clone)]
pub struct Linear {
    /// `[outputs, inputs]`.
    weight: Weight,
    bias: Option<Tensor>,
}

impl Linear {
    pub(crate) fn new(weight: Weight, bias: Option<Tensor>) -> Self {
        Self { weight, bias }
    }

    /// `[rows, inputs]` to `[rows, outputs]`.
    fn forward_rows(&self, rows: &Tensor) -> Result<Tensor> {
        let product = self.multiply(rows)?;
        match &self.bias {
            Some(bias) => product.broadcast_add(bias),
            None => Ok(product),
        }
    }

    /// `rows Wᵀ`.
    fn multiply(&self, rows: &Tensor) -> Result<Tensor> {
        match &self.weight {
            Weight::Dense(weight) => rows.matmul(&weight.t()?),
            Weight::Cached { dequantized, .. } => rows.matmul(&dequantized.t()?),
            // `QMatMul::from_arc` is avoided, as an environment variable can make it dequantize.
            Weight::Quantized(weight) => QMatMul::QTensor(weight.clone()).forward(rows),
            Weight::FakeQuantized(weight, format) => {
                // The real kernels also round their inputs, to eight bits.
                let rounded_rows = fake_quantize(rows, GgmlDType::Q8_0)?;
                let rounded_weight = fake_quantize(weight, *format)?;
                rounded_rows.matmul(&rounded_weight.t()?)
            }
        }
    }
}

impl Module for Linear {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        if x.rank() == 2 {
            return self.forward_rows(&x.contiguous()?);
        }
        // The leading axes are flattened into rows, because a batched product would copy the weight
        // for each item.
        let inputs = x.dim(D::Minus1)?;
        let output_rows = self.forward_rows(&x.reshape(((), inputs))?)?;
        let mut output_shape = x.dims().to_vec();
        output_shape[x.rank() - 1] = output_rows.dim(1)?;
        output_rows.reshape(output_shape)
    }
}
