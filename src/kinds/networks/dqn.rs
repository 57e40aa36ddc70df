//! A deep Q-network (Mnih et al., 2015), on an MLP.

use candle_core::{Module, Result, Tensor, bail};

use crate::model::layers::{Mlp, MlpParams, mse};
use crate::model::{Data, Model, Weights};

const DISCOUNT: f64 = 0.99;

pub struct Dqn {
    online: Mlp,
    /// Only training has one.
    target: Option<Mlp>,
    inputs: usize,
    actions: usize,
}

impl Model for Dqn {
    type Params = MlpParams;
    const TRAINABLE: bool = true;

    fn build(params: &MlpParams, weights: &Weights) -> Result<Self> {
        let network =
            |weights: &Weights| Mlp::new(weights, params, params.actions.get(), Tensor::relu);
        Ok(Self {
            online: network(weights)?,
            target: weights.training().then(|| network(&weights.frozen())).transpose()?,
            inputs: params.inputs.get(),
            actions: params.actions.get(),
        })
    }

    fn batch(&self, size: usize, data: &mut Data) -> Result<Vec<Tensor>> {
        let state = data.normal((size, self.inputs))?;
        if !data.training() {
            return Ok(vec![state]);
        }
        let action = data.indices((size, 1), self.actions)?;
        let reward = data.normal((size, 1))?;
        Ok(vec![state, action, reward, data.normal((size, self.inputs))?])
    }

    /// The value of each action: `[batch, actions]`.
    fn forward(&self, batch: &[Tensor]) -> Result<Tensor> {
        self.online.forward(&batch[0])
    }

    /// The squared temporal-difference error against the target network.
    fn loss(&self, batch: &[Tensor]) -> Result<Tensor> {
        let (Some(target), [_, action, reward, next_state]) = (&self.target, batch) else {
            bail!("the network was built for inference");
        };
        let best_next = target.forward(next_state)?.max_keepdim(1)?;
        let expected = (reward + (best_next * DISCOUNT)?)?;
        mse(&self.forward(batch)?.gather(action, 1)?, &expected)
    }
}
