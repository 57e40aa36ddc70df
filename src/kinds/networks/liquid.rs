//! A liquid time-constant network (Hasani et al., 2021), with the paper's fused solver.
//!
//! The state follows `dx/dt = -(1/tau + f) x + f A`, where `f = sigmoid(W_r x + W input + mu)`.

use candle_core::{Module, Result, Tensor};
use candle_nn::Init;
use candle_nn::ops::sigmoid;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::domain::param_error::ParamError;
use crate::model::layers::{mse, softplus};
use crate::model::limits::check_time_steps;
use crate::model::size::{Size, size};
use crate::model::{Data, Linear, Model, Weights, random};

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Params {
    /// The width of each time step's input.
    inputs: Size,
    /// The number of neurons.
    hidden: Size,
    /// The width of the readout.
    outputs: Size,
    /// Solver steps per time step.
    ode_steps: Size,
    /// Time steps per item.
    seq_len: Size,
}

impl Default for Params {
    fn default() -> Self {
        Self {
            inputs: size(64),
            hidden: size(256),
            outputs: size(5),
            ode_steps: size(10),
            seq_len: size(1),
        }
    }
}

pub struct Liquid {
    /// `W` and `mu`.
    input: Linear,
    /// `W_r`.
    recurrent: Linear,
    /// `tau` is the softplus of this, so that training cannot make it negative.
    time_constant: Tensor,
    /// `A`, the reversal potential.
    reversal: Tensor,
    readout: Linear,
    inputs: usize,
    outputs: usize,
    ode_steps: usize,
    seq_len: usize,
}

impl Model for Liquid {
    type Params = Params;
    const TRAINABLE: bool = true;

    fn check(params: &Params) -> std::result::Result<(), ParamError> {
        let steps = params.seq_len.saturating_mul(params.ode_steps).get();
        let larger = if params.seq_len > params.ode_steps { "seq_len" } else { "ode_steps" };
        check_time_steps(larger, steps, "`seq_len` times `ode_steps`")
    }

    fn build(params: &Params, weights: &Weights) -> Result<Self> {
        let inputs = params.inputs.get();
        let hidden = params.hidden.get();
        let outputs = params.outputs.get();
        let time_constant_init = Init::Uniform { lo: 0.1, up: 2.0 };
        Ok(Self {
            input: weights.linear("input", (inputs, hidden), true)?,
            recurrent: weights.linear("recurrent", (hidden, hidden), false)?,
            time_constant: weights.tensor("time_constant", hidden, time_constant_init)?,
            reversal: weights.tensor("reversal", hidden, random::symmetric(1.0))?,
            readout: weights.linear("readout", (hidden, outputs), true)?,
            inputs,
            outputs,
            ode_steps: params.ode_steps.get(),
            seq_len: params.seq_len.get(),
        })
    }

    fn batch(&self, size: usize, data: &mut Data) -> Result<Vec<Tensor>> {
        let mut batch = vec![data.normal((size, self.seq_len, self.inputs))?];
        if data.training() {
            batch.push(data.normal((size, self.outputs))?);
        }
        Ok(batch)
    }

    /// The readout of the last state: `[batch, outputs]`.
    fn forward(&self, batch: &[Tensor]) -> Result<Tensor> {
        let dt = 1.0 / self.ode_steps as f64;
        let leak = softplus(&self.time_constant)?.recip()?.affine(dt, 1.0)?; // 1 + dt / tau
        let from_inputs = self.input.forward(&batch[0])?; // [batch, time, hidden]
        let mut state = from_inputs.get_on_dim(1, 0)?.zeros_like()?; // [batch, hidden]
        for time in 0..from_inputs.dim(1)? {
            let from_input = from_inputs.get_on_dim(1, time)?;
            for _ in 0..self.ode_steps {
                // The fused step: x <- (x + dt f A) / (1 + dt / tau + dt f)
                let dt_f = (sigmoid(&(self.recurrent.forward(&state)? + &from_input)?)? * dt)?;
                let numerator = (state + dt_f.broadcast_mul(&self.reversal)?)?;
                let denominator = dt_f.broadcast_add(&leak)?;
                state = (numerator / denominator)?;
            }
        }
        self.readout.forward(&state)
    }

    fn loss(&self, batch: &[Tensor]) -> Result<Tensor> {
        mse(&self.forward(batch)?, &batch[1])
    }
}
