//! One training step, for any model: forward, loss, backward, update.

use candle_core::{Result, Tensor, Var};
use candle_nn::{AdamW, Optimizer, ParamsAdamW};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Model;
use super::weights::Ledger;
use crate::domain::catalog::ParamError;

/// How often a target network is brought up to date.
const STEPS_PER_REFRESH: u64 = 100;

/// The params that every network takes beside its own.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct TrainingParams {
    /// The optimizer's step size.
    pub learning_rate: f64,
    /// The decoupled weight decay.
    pub weight_decay: f64,
    /// Seeds the weights and the inputs.
    pub seed: u64,
}

impl Default for TrainingParams {
    fn default() -> Self {
        Self { learning_rate: 1e-3, weight_decay: 0.01, seed: 0 }
    }
}

impl TrainingParams {
    pub fn check(&self) -> std::result::Result<(), ParamError> {
        if self.learning_rate <= 0.0 {
            return Err(ParamError::new("learning_rate", "must be above 0"));
        }
        if self.weight_decay < 0.0 {
            return Err(ParamError::new("weight_decay", "cannot be negative"));
        }
        Ok(())
    }
}

/// A frozen weight, and the trained one that it follows.
struct Follower {
    copy: Var,
    original: Var,
}

pub struct Trainer {
    optimizer: AdamW,
    followers: Vec<Follower>,
    steps: u64,
}

impl Trainer {
    pub fn new(params: &TrainingParams, ledger: Ledger) -> Result<Self> {
        let follower = |(name, copy): (String, Var)| {
            let (_, original) = ledger.variables.iter().find(|(other, _)| *other == name)?;
            Some(Follower { copy, original: original.clone() })
        };
        let followers = ledger.frozen.into_iter().filter_map(follower).collect();
        let variables = ledger.variables.into_iter().map(|(_, variable)| variable).collect();
        let config = ParamsAdamW {
            lr: params.learning_rate,
            weight_decay: params.weight_decay,
            ..Default::default()
        };
        Ok(Self { optimizer: AdamW::new(variables, config)?, followers, steps: 0 })
    }

    /// Returns the loss before the update.
    pub fn step(&mut self, model: &impl Model, batch: &[Tensor]) -> Result<Tensor> {
        let loss = model.loss(batch)?;
        let gradients = loss.backward()?;
        // The graph holds every activation, and the update needs none of them.
        let value = loss.detach();
        drop(loss);
        self.optimizer.step(&gradients)?;

        self.steps += 1;
        if self.steps.is_multiple_of(STEPS_PER_REFRESH) {
            self.followers.iter().try_for_each(|follower| follower.copy.set(&follower.original))?;
        }
        Ok(value)
    }
}
