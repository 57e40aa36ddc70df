//! Proximal policy optimization (Schulman et al., 2017), with a separate actor and critic.

use candle_core::{Module, Result, Tensor, bail};
use candle_nn::ops;

use crate::domain::param_error::ParamError;
use crate::model::layers::{Mlp, MlpParams, mse, to_f32};
use crate::model::{Data, Model, Weights};

/// The paper's `epsilon`: how far from 1 the ratio of new to old probability may pay off.
const CLIP_RANGE: f64 = 0.2;
/// The paper's `c1` and `c2`.
const VALUE_COEFFICIENT: f64 = 0.5;
const ENTROPY_COEFFICIENT: f64 = 0.01;

pub struct Ppo {
    actor: Mlp,
    critic: Mlp,
    inputs: usize,
    actions: usize,
}

impl Model for Ppo {
    type Params = MlpParams;
    const TRAINABLE: bool = true;

    fn check(params: &MlpParams) -> std::result::Result<(), ParamError> {
        params.check()
    }

    fn build(params: &MlpParams, weights: &Weights) -> Result<Self> {
        Ok(Self {
            actor: Mlp::new(&weights.scope("actor"), params, params.actions.get(), Tensor::tanh)?,
            critic: Mlp::new(&weights.scope("critic"), params, 1, Tensor::tanh)?,
            inputs: params.inputs.get(),
            actions: params.actions.get(),
        })
    }

    /// States, or in training the steps of a rollout.
    fn batch(&self, size: usize, data: &mut Data) -> Result<Vec<Tensor>> {
        let state = data.normal((size, self.inputs))?;
        if !data.training() {
            return Ok(vec![state]);
        }
        let action = data.indices((size, 1), self.actions)?;
        // The old policy is close to uniform, like that of an untrained actor.
        let uniform_log_prob = -(self.actions as f64).ln();
        let old_log_prob =
            data.uniform((size, 1), uniform_log_prob - 0.1, uniform_log_prob + 0.1)?;
        let advantage = data.normal((size, 1))?;
        let returns = data.normal((size, 1))?;
        Ok(vec![state, action, old_log_prob, advantage, returns])
    }

    /// The action logits, then the state's value: `[batch, actions + 1]`.
    fn forward(&self, batch: &[Tensor]) -> Result<Tensor> {
        let logits = self.actor.forward(&batch[0])?;
        let value = self.critic.forward(&batch[0])?;
        Tensor::cat(&[logits, value], 1)
    }

    /// The paper's equation 9: the clipped objective, the value error and an entropy bonus.
    fn loss(&self, batch: &[Tensor]) -> Result<Tensor> {
        let [state, action, old_log_prob, advantage, returns] = batch else {
            bail!("the batch was drawn for inference");
        };
        let old_log_prob = to_f32(old_log_prob)?;
        let advantage = to_f32(advantage)?;
        // [batch, actions]
        let log_probs = ops::log_softmax(&to_f32(&self.actor.forward(state)?)?, 1)?;

        // The clipped surrogate objective (equation 7).
        let ratio = (log_probs.gather(action, 1)? - old_log_prob)?.exp()?; // [batch, 1]
        let clipped = (ratio.clamp(1.0 - CLIP_RANGE, 1.0 + CLIP_RANGE)? * &advantage)?;
        let objective = (ratio * &advantage)?.minimum(&clipped)?.mean_all()?;

        let value_error = mse(&self.critic.forward(state)?, returns)?;
        let entropy = (log_probs.exp()? * &log_probs)?.sum(1)?.mean_all()?.neg()?;
        ((value_error * VALUE_COEFFICIENT)? - objective)? - (entropy * ENTROPY_COEFFICIENT)?
    }
}
