//! The one layer that knows about precisions.

use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use candle_core::{D, DType, Module, Result, Tensor};

use crate::domain::case::Precision;
use crate::workloads::Context;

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
        Precision::F32 | Precision::F16 | Precision::Bf16 => None,
        Precision::Int8 => Some(GgmlDType::Q8_0),
        Precision::Int4 => Some(GgmlDType::Q4_0),
    }
}

/// A weight as it is held in memory.
#[derive(Clone)]
pub enum Matrix {
    Dense(Tensor),
    Quantized(QMatMul),
}

impl Matrix {
    /// Not through `QMatMul::from_qtensor`, which an environment variable can make dequantize.
    pub fn quantized(tensor: QTensor) -> Self {
        Self::Quantized(QMatMul::QTensor(tensor.into()))
    }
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
            Matrix::Dense(weight) => rows.matmul(&weight.t()?)?,
            Matrix::Quantized(weight) => weight.forward(rows)?,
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
