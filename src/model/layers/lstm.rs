//! A stacked LSTM with PyTorch's gate order and its two biases, on layers that can be quantized.

use candle_core::{Module, Result, Tensor};
use candle_nn::ops::sigmoid;

use crate::model::linear::Linear;
use crate::model::weights::Weights;

/// The input gate, the forget gate, the cell's candidate and the output gate, in that order.
const GATES: usize = 4;

/// What one layer carries from each time step to the next. Both tensors are `[batch, width]`.
#[derive(Clone)]
pub struct LstmState {
    pub hidden: Tensor,
    pub cell: Tensor,
}

/// An LSTM whose inputs are as wide as its state.
pub struct Lstm {
    layers: Vec<Layer>,
}

impl Lstm {
    pub fn new(weights: &Weights, width: usize, depth: usize) -> Result<Self> {
        let layers = weights.repeat(depth, |index| Layer::new(&weights.scope(index), width))?;
        Ok(Self { layers })
    }

    /// The number of layers.
    pub fn depth(&self) -> usize {
        self.layers.len()
    }

    /// `[batch, time, width]`, in and out. Each layer starts from its entry in `states`, and leaves
    /// its last state there.
    pub fn run(&self, x: &Tensor, states: &mut [LstmState]) -> Result<Tensor> {
        let mut x = x.clone();
        for (layer, state) in self.layers.iter().zip(states) {
            x = layer.run(&x, state)?;
        }
        Ok(x)
    }
}

struct Layer {
    input: Linear,
    recurrent: Linear,
}

impl Layer {
    fn new(weights: &Weights, width: usize) -> Result<Self> {
        Ok(Self {
            input: weights.linear("input", (width, GATES * width), true)?,
            recurrent: weights.linear("recurrent", (width, GATES * width), true)?,
        })
    }

    fn run(&self, x: &Tensor, state: &mut LstmState) -> Result<Tensor> {
        // The input's share of the gates needs no state, so one product serves all time steps.
        let from_inputs = self.input.forward(x)?; // [batch, time, 4 * width]
        let time_steps = x.dim(1)?;
        let mut outputs = Vec::with_capacity(time_steps);
        for time in 0..time_steps {
            self.step(from_inputs.get_on_dim(1, time)?, state)?;
            outputs.push(state.hidden.clone());
        }
        Tensor::stack(&outputs, 1)
    }

    /// Advances `state` by one time step. `from_input` is `[batch, 4 * width]`.
    fn step(&self, from_input: Tensor, state: &mut LstmState) -> Result<()> {
        let joined_gates = (from_input + self.recurrent.forward(&state.hidden)?)?;
        let gates = joined_gates.chunk(GATES, 1)?;
        let input_gate = sigmoid(&gates[0])?;
        let forget_gate = sigmoid(&gates[1])?;
        let candidate = &gates[2];
        let output_gate = sigmoid(&gates[3])?;
        state.cell = ((forget_gate * &state.cell)? + (input_gate * candidate.tanh()?)?)?;
        state.hidden = (output_gate * state.cell.tanh()?)?;
        Ok(())
    }
}
