//! The chunked scan (SSD) of `h_t = exp(a_t) h_{t-1} + x_t B_t'`, `y_t = h_t C_t`.
//!
//! Inside a chunk the recurrence is a masked attention; only the state passes between chunks.

use candle_core::{DType, Result, Tensor};

pub struct Inputs {
    /// `[batch, time, heads, width]`, already scaled by the step.
    pub x: Tensor,
    /// `a`: `[batch, time, heads]`, never positive.
    pub log_decay: Tensor,
    /// `[batch, time, state]`, like `c`. With one group, all heads share them.
    pub b: Tensor,
    pub c: Tensor,
}

/// Returns `y`: `[batch, time, heads, width]`.
pub fn chunked(inputs: &Inputs, chunk_size: usize) -> Result<Tensor> {
    let time = inputs.x.dim(1)?;
    let mut state: Option<Tensor> = None; // [batch, heads, state, width]
    let mut outputs = Vec::new();
    for start in (0..time).step_by(chunk_size) {
        let length = chunk_size.min(time - start);
        let chunk = |tensor: &Tensor| tensor.narrow(1, start, length);
        let x = chunk(&inputs.x)?.transpose(1, 2)?.contiguous()?; // [batch, heads, length, width]
        let (b, c) = (chunk(&inputs.b)?.contiguous()?, chunk(&inputs.c)?.contiguous()?);
        // The log of the decay from the chunk's start through each step: [batch, heads, length, 1].
        let total =
            chunk(&inputs.log_decay)?.transpose(1, 2)?.contiguous()?.cumsum(2)?.unsqueeze(3)?;

        // Masking before the exponential too keeps the future's positive exponents from overflowing.
        let causal = Tensor::tril2(length, DType::F32, x.device())?;
        let decay = total.broadcast_sub(&total.t()?)?.broadcast_mul(&causal)?.exp()?;
        let scores = c.matmul(&b.t()?)?.broadcast_mul(&causal)?.unsqueeze(1)?; // [batch, 1, length, length]
        let mut y = decay.broadcast_mul(&scores)?.matmul(&x)?;
        if let Some(state) = &state {
            y = (y + c.unsqueeze(1)?.broadcast_mul(&total.exp()?)?.matmul(state)?)?;
        }
        outputs.push(y.transpose(1, 2)?);

        if start + length < time {
            let at_end = total.narrow(2, length - 1, 1)?;
            let decayed_b = b.unsqueeze(1)?.broadcast_mul(&at_end.broadcast_sub(&total)?.exp()?)?;
            let added = decayed_b.t()?.matmul(&x)?;
            state = Some(match state {
                Some(state) => (state.broadcast_mul(&at_end.exp()?)? + added)?,
                None => added,
            });
        }
    }
    Tensor::cat(&outputs, 1)
}
