//! Mamba-2 (Dao and Gu, 2024): `Mamba2Model` of `transformers`, with one group and no embedding.

mod scan;

use candle_core::{Module, Result, Tensor};
use candle_nn::{Init, init};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::domain::param_error::ParamError;
use crate::model::layers::{RmsNorm, mse, softplus, to_f32};
use crate::model::size::{Size, must_divide, size};
use crate::model::{Data, Linear, Model, Segment, Weights, random};

const EXPAND: usize = 2;
const KERNEL: usize = 4;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Params {
    /// The width of a token.
    d_model: Size,
    /// Mamba-2 blocks.
    layers: Size,
    /// The size of the state that each channel keeps.
    d_state: Size,
    /// Channels per head. Must divide twice `d_model`.
    head_dim: Size,
    /// Tokens per item.
    seq_len: Size,
    /// Tokens per chunk of the scan. It changes memory and speed, not the result.
    chunk_size: Size,
}

impl Default for Params {
    fn default() -> Self {
        Self {
            d_model: size(256),
            layers: size(4),
            d_state: size(64),
            head_dim: size(64),
            seq_len: size(64),
            chunk_size: size(64),
        }
    }
}

struct Block {
    norm: RmsNorm,
    /// Gives the gate `z`, then `x`, `B` and `C`, then each head's step `dt`.
    in_proj: Linear,
    conv_weight: Tensor,
    conv_bias: Tensor,
    dt_bias: Tensor,
    a_log: Tensor,
    /// The skip connection `D`.
    skip: Tensor,
    gated_norm: RmsNorm,
    out_proj: Linear,
    inner: usize,
    state: usize,
    chunk_size: usize,
}

impl Block {
    fn new(weights: &Weights, params: &Params) -> Result<Self> {
        let (width, state) = (params.d_model.get(), params.d_state.get());
        let inner = EXPAND * width;
        let (heads, channels) = (inner / params.head_dim, inner + 2 * state);
        let mixer = weights.scope("mixer");
        let log_uniform = |low: f64, high: f64| Init::Uniform { lo: low.ln(), up: high.ln() };
        Ok(Self {
            norm: RmsNorm::new(&weights.scope("norm"), width)?,
            in_proj: mixer.linear("in_proj", (width, inner + channels + heads), false)?,
            conv_weight: mixer.tensor(
                "conv1d.weight",
                (channels, 1, KERNEL),
                random::symmetric(0.5),
            )?,
            conv_bias: mixer.tensor("conv1d.bias", channels, random::symmetric(0.5))?,
            dt_bias: mixer.tensor("dt_bias", heads, log_uniform(0.001, 0.1))?,
            a_log: mixer.tensor("A_log", heads, log_uniform(1.0, 16.0))?,
            skip: mixer.tensor("D", heads, init::ONE)?,
            gated_norm: RmsNorm::new(&mixer.scope("norm"), inner)?,
            out_proj: mixer.linear("out_proj", (inner, width), false)?,
            inner,
            state,
            chunk_size: params.chunk_size.get(),
        })
    }

    /// The causal depthwise convolution, as a sum of shifted copies of `[batch, time, channels]`.
    /// candle's grouped convolution would run once for each channel.
    fn convolve(&self, x: &Tensor) -> Result<Tensor> {
        let time = x.dim(1)?;
        let padded = x.pad_with_zeros(1, KERNEL - 1, 0)?;
        let taps = self.conv_weight.squeeze(1)?.t()?.contiguous()?; // [kernel, channels]
        let term = |tap| padded.narrow(1, tap, time)?.broadcast_mul(&taps.get(tap)?);
        (1..KERNEL).try_fold(term(0)?, |sum, tap| sum + term(tap)?)?.broadcast_add(&self.conv_bias)
    }

    fn mix(&self, input: &Tensor) -> Result<Tensor> {
        let (batch, time, _) = input.dims3()?;
        let (inner, state, heads) = (self.inner, self.state, self.skip.dim(0)?);
        let projected = self.in_proj.forward(input)?;
        let gate = projected.narrow(2, 0, inner)?;
        let xbc = self.convolve(&projected.narrow(2, inner, inner + 2 * state)?)?.silu()?;
        let dt = projected.narrow(2, 2 * (inner + state), heads)?.broadcast_add(&self.dt_bias)?;

        // The scan multiplies many decays together, so it runs in f32 whatever the precision.
        let (xbc, dt) = (to_f32(&xbc)?, softplus(&to_f32(&dt)?)?);
        let x = xbc.narrow(2, 0, inner)?.reshape((batch, time, heads, inner / heads))?;
        let inputs = scan::Inputs {
            x: x.broadcast_mul(&dt.unsqueeze(3)?)?,
            log_decay: dt.broadcast_mul(&to_f32(&self.a_log)?.exp()?.neg()?)?,
            b: xbc.narrow(2, inner, state)?,
            c: xbc.narrow(2, inner + state, state)?,
        };
        let y = scan::chunked(&inputs, self.chunk_size)?;
        let y = (y + x.broadcast_mul(&to_f32(&self.skip)?.unsqueeze(1)?)?)?;
        let y = y.reshape((batch, time, inner))?.to_dtype(gate.dtype())?;
        self.out_proj.forward(&self.gated_norm.forward(&(y * gate.silu()?)?)?)
    }
}

impl Module for Block {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        x + self.mix(&self.norm.forward(x)?)?
    }
}

pub struct Mamba2 {
    blocks: Vec<Segment>,
    final_norm: RmsNorm,
    width: usize,
    seq_len: usize,
}

impl Model for Mamba2 {
    type Params = Params;
    const TRAINABLE: bool = true;

    fn check(params: &Params) -> std::result::Result<(), ParamError> {
        let inner = params.d_model.get().saturating_mul(EXPAND);
        must_divide("head_dim", params.head_dim, inner, "twice `d_model`")
    }

    fn build(params: &Params, weights: &Weights) -> Result<Self> {
        let block =
            |index| Ok(weights.segment(Block::new(&weights.scope("layers").scope(index), params)?));
        Ok(Self {
            blocks: (0..params.layers.get()).map(block).collect::<Result<_>>()?,
            final_norm: RmsNorm::new(&weights.scope("norm_f"), params.d_model.get())?,
            width: params.d_model.get(),
            seq_len: params.seq_len.get(),
        })
    }

    fn batch(&self, size: usize, data: &mut Data) -> Result<Vec<Tensor>> {
        data.input_and_target((size, self.seq_len, self.width))
    }

    /// `[batch, time, d_model]`, in and out.
    fn forward(&self, batch: &[Tensor]) -> Result<Tensor> {
        let x = self.blocks.iter().try_fold(batch[0].clone(), |x, block| block.forward(&x))?;
        self.final_norm.forward(&x)
    }

    fn loss(&self, batch: &[Tensor]) -> Result<Tensor> {
        mse(&self.forward(batch)?, &batch[1])
    }
}
