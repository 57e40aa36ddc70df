//! The tables that tell every layer where a step's tokens are.

use candle_core::{DType, Device, Result, Tensor};

pub const ROPE_BASE: f32 = 1e6;

pub struct Positions {
    /// The cosines of the rotary angles, `[tokens, head_width / 2]`.
    pub cos: Tensor,
    /// Their sines.
    pub sin: Tensor,
    /// `[tokens, tokens]`. Added to attention's scores, it hides the later tokens from each token.
    pub causal_mask: Tensor,
}

impl Positions {
    pub fn new(tokens: usize, head_width: usize, dtype: DType, device: &Device) -> Result<Self> {
        let to_device = |table: Tensor| table.to_dtype(dtype)?.to_device(device);
        let angles = rotary_angles(tokens, head_width / 2)?;
        Ok(Self {
            cos: to_device(angles.cos()?)?,
            sin: to_device(angles.sin()?)?,
            causal_mask: to_device(causal_mask(tokens)?)?,
        })
    }

    /// Tables of the same sizes, for a prediction. They take none of the host's memory.
    pub fn zeros(tokens: usize, head_width: usize, dtype: DType, device: &Device) -> Result<Self> {
        Ok(Self {
            cos: Tensor::zeros((tokens, head_width / 2), dtype, device)?,
            sin: Tensor::zeros((tokens, head_width / 2), dtype, device)?,
            causal_mask: Tensor::zeros((tokens, tokens), dtype, device)?,
        })
    }
}

/// The angle by which each token rotates each pair of a head's values, `[tokens, pairs]`.
fn rotary_angles(tokens: usize, pairs: usize) -> Result<Tensor> {
    let mut angles = Vec::with_capacity(tokens * pairs);
    for token in 0..tokens {
        for pair in 0..pairs {
            let frequency = ROPE_BASE.powf(-(pair as f32) / pairs as f32);
            angles.push(token as f32 * frequency);
        }
    }
    Tensor::from_vec(angles, (tokens, pairs), &Device::Cpu)
}

fn causal_mask(tokens: usize) -> Result<Tensor> {
    let mut mask = Vec::with_capacity(tokens * tokens);
    for query in 0..tokens {
        for key in 0..tokens {
            mask.push(if key > query { f32::NEG_INFINITY } else { 0.0 });
        }
    }
    Tensor::from_vec(mask, (tokens, tokens), &Device::Cpu)
}
