//! The one layer that knows about precisions.

use std::sync::Arc;

use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use candle_core::{D, DType, Module, Result, Tensor};

use super::fake_quant::fake_quantize;
use crate::domain::case::Precision;
use crate::model::Context;

/// The type of the values that flow between layers. Quantized products take and give f32.
pub fn activation_dtype(cx: &Context) -> DType {
    match cx.precision {
        Precision::F16 => DType::F16,
        Precision::Bf16 => DType::BF16,
        _ => DType::F32,
    }
}

pub fn quantized_format(precision: Precision) -> Option<GgmlDType> {
    match precision {
        Precision::F32 | Precision::F16 | Precision::Bf16 | Precision::Native => None,
        Precision::Int8 | Precision::Int8Cached => Some(GgmlDType::Q8_0),
        Precision::Q4_1 => Some(GgmlDType::Q4_1),
        Precision::Q5_0 => Some(GgmlDType::Q5_0),
        Precision::Q5_1 => Some(GgmlDType::Q5_1),
        Precision::Q2K => Some(GgmlDType::Q2K),
        Precision::Q3K => Some(GgmlDType::Q3K),
        Precision::Q4K => Some(GgmlDType::Q4K),
        Precision::Q5K => Some(GgmlDType::Q5K),
        Precision::Q6K => Some(GgmlDType::Q6K),

        Precision::Int4 => Some(GgmlDType::Q4_0),
    }
}

/// A weight as it is held in memory.
#[derive(Clone)]
pub enum Matrix {
    Dense(Tensor),
    Quantized(Arc<QTensor>),
    /// Products use the dequantized copy.
    Cached {
        _stored: Arc<QTensor>,
        cache: Tensor,
    },
    /// An f32 weight in training, which acts as if it were in this format.
    Fake(Tensor, GgmlDType),
}

/// `x W' + b` over the last axis of `x`, from [`Weights::linear`](crate::Weights::linear).
#[derive(Clone)]
pub struct Linear {
    weight: Matrix,
    bias: Option<Tensor>,
}

impl Linear {
    pub(crate) fn new(weight: Matrix, bias: Option<Tensor>) -> Self {
        Self { weight, bias }
    }

    /// `[rows, inputs]` to `[rows, outputs]`.
    fn product(&self, rows: &Tensor) -> Result<Tensor> {
        let product = match &self.weight {
            Matrix::Dense(weight) | Matrix::Cached { cache: weight, .. } => {
                rows.matmul(&weight.t()?)?
            }
            // Not through `QMatMul::from_arc`, which an environment variable can make dequantize.
            Matrix::Quantized(weight) => QMatMul::QTensor(weight.clone()).forward(rows)?,
            // The real kernels round their inputs to eight bits too.
            Matrix::Fake(weight, format) => fake_quantize(rows, GgmlDType::Q8_0)?
                .matmul(&fake_quantize(weight, *format)?.t()?)?,
        };
        match &self.bias {
            Some(bias) => product.broadcast_add(bias),
            None => Ok(product),
        }
    }
}

impl Module for Linear {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        if x.rank() == 2 {
            return self.product(&x.contiguous()?);
        }
        // One product over all rows. A batched one would copy the weights for each item.
        let rows = self.product(&x.reshape(((), x.dim(D::Minus1)?))?)?;
        let mut shape = x.dims().to_vec();
        shape[x.rank() - 1] = rows.dim(1)?;
        rows.reshape(shape)
    }
}
