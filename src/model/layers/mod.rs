//! The layers that the built-in networks share.
//!
//! candle's fused norms and softmax are faster, but drop gradients without a word. Each layer here
//! takes the fused form only when no gradient passes through it.

mod dropout;
mod fake_quant;
mod linear;
mod lstm;
mod mlp;
mod norm;

use candle_core::{D, DType, Result, Tensor};

pub use self::dropout::Dropout;
pub use self::linear::{Linear, Matrix, activation_dtype, quantized_format};
pub use self::lstm::{Lstm, LstmState};
pub use self::mlp::{Mlp, MlpParams};
pub use self::norm::{LayerNorm, RmsNorm};

/// Softmax over the last axis.
pub fn softmax(x: &Tensor) -> Result<Tensor> {
    match x.track_op() {
        true => candle_nn::ops::softmax(x, D::Minus1),
        false => candle_nn::ops::softmax_last_dim(&x.contiguous()?),
    }
}

/// `log(1 + exp(x))`, in a form that cannot overflow.
pub fn softplus(x: &Tensor) -> Result<Tensor> {
    let positive = x.relu()?;
    let minus_magnitude = (x - (&positive * 2.0)?)?;
    positive + (minus_magnitude.exp()? + 1.0)?.log()?
}

/// `[batch, time, heads * width]` to `[batch, heads, time, width]`.
pub fn split_heads(x: &Tensor, heads: usize) -> Result<Tensor> {
    let (batch, time, width) = x.dims3()?;
    x.reshape((batch, time, heads, width / heads))?.transpose(1, 2)?.contiguous()
}

/// Losses are taken in f32 whatever the precision, since a sum over a batch overflows f16.
pub fn wide(x: &Tensor) -> Result<Tensor> {
    x.to_dtype(DType::F32)
}

/// The mean squared error, in f32.
pub fn mse(output: &Tensor, target: &Tensor) -> Result<Tensor> {
    candle_nn::loss::mse(&wide(output)?, &wide(target)?)
}
