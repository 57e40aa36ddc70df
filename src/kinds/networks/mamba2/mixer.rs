//! The Mamba-2 mixer, which takes the place of a Transformer's attention.

use candle_core::{Module, Result, Tensor};
use candle_nn::{Init, init};

use super::params::Params;
use super::scan::{ScanInputs, chunked_scan};
use crate::model::layers::{RmsNorm, softplus, to_f32};
use crate::model::{Linear, Weights, random};

/// The number of time steps that the convolution spans.
const KERNEL_SIZE: usize = 4;

/// `[batch, time, d_model]`, in and out.
pub struct Mixer {
    /// Gives the gate `z`, then `x`, `B` and `C`, then each head's step size `dt`.
    in_proj: Linear,
    conv: CausalConv,
    dt_bias: Tensor,
    /// `log(-A)`, for each head.
    a_log: Tensor,
    /// The skip connection `D`, for each head.
    skip: Tensor,
    gated_norm: RmsNorm,
    out_proj: Linear,
    d_inner: usize,
    d_state: usize,
    chunk_size: usize,
}

impl Mixer {
    pub fn new(weights: &Weights, params: &Params) -> Result<Self> {
        let d_model = params.d_model.get();
        let d_inner = params.d_inner();
        let d_state = params.d_state.get();
        let heads = d_inner / params.head_dim;
        let xbc_width = d_inner + 2 * d_state;
        Ok(Self {
            in_proj: weights.linear("in_proj", (d_model, d_inner + xbc_width + heads), false)?,
            conv: CausalConv::new(&weights.scope("conv1d"), xbc_width)?,
            dt_bias: weights.tensor("dt_bias", heads, uniform_between_logs(0.001, 0.1))?,
            a_log: weights.tensor("A_log", heads, uniform_between_logs(1.0, 16.0))?,
            skip: weights.tensor("D", heads, init::ONE)?,
            gated_norm: RmsNorm::new(&weights.scope("norm"), d_inner)?,
            out_proj: weights.linear("out_proj", (d_inner, d_model), false)?,
            d_inner,
            d_state,
            chunk_size: params.chunk_size.get(),
        })
    }
}

fn uniform_between_logs(low: f64, high: f64) -> Init {
    Init::Uniform { lo: low.ln(), up: high.ln() }
}

impl Module for Mixer {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let &Self { d_inner, d_state, .. } = self;
        let (batch, time, _) = input.dims3()?;
        let heads = self.skip.dim(0)?;
        let xbc_width = d_inner + 2 * d_state;

        let projected = self.in_proj.forward(input)?;
        let gate = projected.narrow(2, 0, d_inner)?;
        let convolved = self.conv.forward(&projected.narrow(2, d_inner, xbc_width)?)?.silu()?;
        let raw_dt =
            projected.narrow(2, d_inner + xbc_width, heads)?.broadcast_add(&self.dt_bias)?;

        // The scan multiplies many decays together, so it runs in f32 whatever the precision.
        let xbc = to_f32(&convolved)?;
        let dt = softplus(&to_f32(&raw_dt)?)?; // [batch, time, heads]
        let x = xbc.narrow(2, 0, d_inner)?.reshape((batch, time, heads, d_inner / heads))?;
        let scan_inputs = ScanInputs {
            x: x.broadcast_mul(&dt.unsqueeze(3)?)?,
            log_decay: dt.broadcast_mul(&to_f32(&self.a_log)?.exp()?.neg()?)?,
            b: xbc.narrow(2, d_inner, d_state)?,
            c: xbc.narrow(2, d_inner + d_state, d_state)?,
        };
        let scanned = chunked_scan(&scan_inputs, self.chunk_size)?; // The shape of `x`.
        let with_skip = (scanned + x.broadcast_mul(&to_f32(&self.skip)?.unsqueeze(1)?)?)?;

        let y = with_skip.reshape((batch, time, d_inner))?.to_dtype(gate.dtype())?;
        let gated = (y * gate.silu()?)?;
        self.out_proj.forward(&self.gated_norm.forward(&gated)?)
    }
}

/// A causal depthwise convolution over time. `[batch, time, channels]`, in and out.
///
/// It adds up shifted copies of its input, because candle's grouped convolution would run once for
/// each channel.
struct CausalConv {
    /// `[channels, 1, kernel]`.
    weight: Tensor,
    bias: Tensor,
}

impl CausalConv {
    fn new(weights: &Weights, channels: usize) -> Result<Self> {
        let init = random::symmetric(0.5);
        Ok(Self {
            weight: weights.tensor("weight", (channels, 1, KERNEL_SIZE), init)?,
            bias: weights.tensor("bias", channels, init)?,
        })
    }
}

impl Module for CausalConv {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let time = x.dim(1)?;
        let padded = x.pad_with_zeros(1, KERNEL_SIZE - 1, 0)?;
        let taps = self.weight.squeeze(1)?.t()?.contiguous()?; // [kernel, channels]
        let shifted_product = |tap| padded.narrow(1, tap, time)?.broadcast_mul(&taps.get(tap)?);
        let mut sum = shifted_product(0)?;
        for tap in 1..KERNEL_SIZE {
            sum = (sum + shifted_product(tap)?)?;
        }
        sum.broadcast_add(&self.bias)
    }
}
