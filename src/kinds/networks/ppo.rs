//! Proximal policy optimization (Schulman et al., 2017), with a separate actor and critic.

use candle_core::{Module, Result, Tensor, bail};
use candle_nn::ops;

use crate::model::layers::{Mlp, MlpParams, mse, to_f32};
use crate::model::{Data, Model, Weights};

const CLIP: f64 = 0.2;
const VALUE_WEIGHT: f64 = 0.5;
const ENTROPY_WEIGHT: f64 = 0.01;

pub struct Ppo {
    actor: Mlp,
    critic: Mlp,
    inputs: usize,
    actions: usize,
}

impl Model for Ppo {
    type Params = MlpParams;
    const TRAINABLE: bool = true;

    fn build(params: &MlpParams, weights: &Weights) -> Result<Self> {
        Ok(Self {
            actor: Mlp::new(&weights.scope("actor"), params, params.actions.get(), Tensor::tanh)?,
            critic: Mlp::new(&weights.scope("critic"), params, 1, Tensor::tanh)?,
            inputs: params.inputs.get(),
            actions: params.actions.get(),
        })
    }

    fn batch(&self, size: usize, data: &mut Data) -> Result<Vec<Tensor>> {
        let state = data.normal((size, self.inputs))?;
        if !data.training() {
            return Ok(vec![state]);
        }
        // The rollout came from a policy close to uniform, as a new actor's is.
        let uniform = -(self.actions as f64).ln();
        let action = data.indices((size, 1), self.actions)?;
        let old_log_prob = data.uniform((size, 1), uniform - 0.1, uniform + 0.1)?;
        let (advantage, returns) = (data.normal((size, 1))?, data.normal((size, 1))?);
        Ok(vec![state, action, old_log_prob, advantage, returns])
    }

    /// The action logits, then the state's value: `[batch, actions + 1]`.
    fn forward(&self, batch: &[Tensor]) -> Result<Tensor> {
        Tensor::cat(&[self.actor.forward(&batch[0])?, self.critic.forward(&batch[0])?], 1)
    }

    /// The paper's equation 9: the clipped objective, the value error and an entropy bonus.
    fn loss(&self, batch: &[Tensor]) -> Result<Tensor> {
        let [state, action, old_log_prob, advantage, returns] = batch else {
            bail!("the batch was drawn for inference");
        };
        let (old_log_prob, advantage) = (to_f32(old_log_prob)?, &to_f32(advantage)?);
        let log_probs = ops::log_softmax(&to_f32(&self.actor.forward(state)?)?, 1)?;
        let ratio = (log_probs.gather(action, 1)? - old_log_prob)?.exp()?;
        let clipped = (ratio.clamp(1.0 - CLIP, 1.0 + CLIP)? * advantage)?;
        let objective = (ratio * advantage)?.minimum(&clipped)?.mean_all()?;
        let value_error = mse(&self.critic.forward(state)?, returns)?;
        let entropy = (log_probs.exp()? * &log_probs)?.sum(1)?.mean_all()?.neg()?;
        ((value_error * VALUE_WEIGHT)? - objective)? - (entropy * ENTROPY_WEIGHT)?
    }
}
