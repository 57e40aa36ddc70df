//! A stacked LSTM with PyTorch's gate order and its two biases, on layers that can be quantized.

use candle_core::{Module, Result, Tensor};
use candle_nn::ops::sigmoid;

use super::Linear;
use crate::model::Weights;

#[derive(Clone)]
pub struct LstmState {
    /// `[batch, width]`, like `cell`.
    pub hidden: Tensor,
    pub cell: Tensor,
}

pub struct Lstm {
    layers: Vec<Layer>,
}

struct Layer {
    input: Linear,
    recurrent: Linear,
}

impl Lstm {
    pub fn new(weights: &Weights, width: usize, layers: usize) -> Result<Self> {
        let layer = |index| {
            let weights = weights.scope(index);
            Ok(Layer {
                input: weights.linear("input", (width, 4 * width), true)?,
                recurrent: weights.linear("recurrent", (width, 4 * width), true)?,
            })
        };
        Ok(Self { layers: (0..layers).map(layer).collect::<Result<_>>()? })
    }

    pub fn depth(&self) -> usize {
        self.layers.len()
    }

    /// Runs over `[batch, time, width]`, and leaves each layer's last state in `states`.
    pub fn run(&self, x: &Tensor, states: &mut [LstmState]) -> Result<Tensor> {
        let mut x = x.clone();
        for (layer, state) in self.layers.iter().zip(states) {
            // The input's share of the gates needs no state, so one product serves all steps.
            let driven = layer.input.forward(&x)?;
            let mut outputs = Vec::with_capacity(x.dim(1)?);
            for time in 0..x.dim(1)? {
                let gates =
                    (driven.get_on_dim(1, time)? + layer.recurrent.forward(&state.hidden)?)?;
                let gates = gates.chunk(4, 1)?;
                let (input, forget, output) =
                    (sigmoid(&gates[0])?, sigmoid(&gates[1])?, sigmoid(&gates[3])?);
                state.cell = ((forget * &state.cell)? + (input * gates[2].tanh()?)?)?;
                state.hidden = (output * state.cell.tanh()?)?;
                outputs.push(state.hidden.clone());
            }
            x = Tensor::stack(&outputs, 1)?;
        }
        Ok(x)
    }
}
