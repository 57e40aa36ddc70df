//! A deep Q-network (Mnih et al., 2015), on an MLP.

use candle_core::{Module, Result, Tensor, bail};

use crate::domain::param_error::ParamError;
use crate::model::layers::{Mlp, MlpParams, mse};
use crate::model::{Data, Model, Weights};

/// The paper's `gamma`: what a reward is worth if it comes one step later.
const DISCOUNT: f64 = 0.99;

pub struct Dqn {
    online: Mlp,
    /// A frozen copy of `online`, which only training has.
    target: Option<Mlp>,
    inputs: usize,
    actions: usize,
}

fn q_network(weights: &Weights, params: &MlpParams) -> Result<Mlp> {
    Mlp::new(weights, params, params.actions.get(), Tensor::relu)
}

impl Model for Dqn {
    type Params = MlpParams;
    const TRAINABLE: bool = true;

    fn check(params: &MlpParams) -> std::result::Result<(), ParamError> {
        params.check()
    }

    fn build(params: &MlpParams, weights: &Weights) -> Result<Self> {
        let online = q_network(weights, params)?;
        let target =
            if weights.training() { Some(q_network(&weights.frozen(), params)?) } else { None };
        Ok(Self { online, target, inputs: params.inputs.get(), actions: params.actions.get() })
    }

    /// States, or in training whole transitions.
    fn batch(&self, size: usize, data: &mut Data) -> Result<Vec<Tensor>> {
        let state = data.normal((size, self.inputs))?;
        if !data.training() {
            return Ok(vec![state]);
        }
        let action = data.indices((size, 1), self.actions)?;
        let reward = data.normal((size, 1))?;
        let next_state = data.normal((size, self.inputs))?;
        Ok(vec![state, action, reward, next_state])
    }

    /// The value of each action: `[batch, actions]`.
    fn forward(&self, batch: &[Tensor]) -> Result<Tensor> {
        self.online.forward(&batch[0])
    }

    /// The squared temporal-difference error against the target network.
    fn loss(&self, batch: &[Tensor]) -> Result<Tensor> {
        let (Some(target), [state, action, reward, next_state]) = (&self.target, batch) else {
            bail!("the network was built for inference");
        };
        let best_next_value = target.forward(next_state)?.max_keepdim(1)?; // [batch, 1]
        let target_value = (reward + (best_next_value * DISCOUNT)?)?;
        let action_values = self.online.forward(state)?; // [batch, actions]
        mse(&action_values.gather(action, 1)?, &target_value)
    }
}
