//! The layers that the built-in networks share.
//!
//! candle's fused norms and softmax are faster than the plain ones, but silently drop gradients.
//! The layers here use the fused form only when no gradient passes through them.

mod dropout;
mod lstm;
mod mlp;
mod norm;

use candle_core::{D, DType, Result, Tensor};

pub use self::dropout::Dropout;
pub use self::lstm::{Lstm, LstmState};
pub use self::mlp::{Mlp, MlpParams};
pub use self::norm::{LayerNorm, RmsNorm};

/// Softmax over the last axis.
pub fn softmax(x: &Tensor) -> Result<Tensor> {
    let needs_gradient = x.track_op();
    if needs_gradient {
        candle_nn::ops::softmax(x, D::Minus1)
    } else {
        candle_nn::ops::softmax_last_dim(&x.contiguous()?)
    }
}

/// `log(1 + exp(x))`, computed as `max(x, 0) + log(1 + exp(-|x|))` so that it cannot overflow.
pub fn softplus(x: &Tensor) -> Result<Tensor> {
    let positive_part = x.relu()?;
    let minus_magnitude = (x - (&positive_part * 2.0)?)?;
    positive_part + (minus_magnitude.exp()? + 1.0)?.log()?
}

/// `[batch, time, width]` to `[batch, heads, time, width / heads]`.
pub fn split_heads(x: &Tensor, heads: usize) -> Result<Tensor> {
    let (batch, time, width) = x.dims3()?;
    x.reshape((batch, time, heads, width / heads))?.transpose(1, 2)?.contiguous()
}

/// `Q Kᵀ / sqrt(width)`, from `[..., queries, width]` and `[..., keys, width]` to
/// `[..., queries, keys]`.
pub fn attention_scores(queries: &Tensor, keys: &Tensor) -> Result<Tensor> {
    let width = keys.dim(D::Minus1)?;
    queries.matmul(&keys.t()?)? / (width as f64).sqrt()
}

/// Converts to f32. Losses are taken in f32 in every precision, as a batch's sum overflows f16.
pub fn to_f32(x: &Tensor) -> Result<Tensor> {
    x.to_dtype(DType::F32)
}

/// The mean squared error, in f32.
pub fn mse(output: &Tensor, target: &Tensor) -> Result<Tensor> {
    candle_nn::loss::mse(&to_f32(output)?, &to_f32(target)?)
}
