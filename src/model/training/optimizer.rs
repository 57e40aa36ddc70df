//! The optimizers.

use candle_core::backprop::GradStore;
use candle_core::{Result, Var};
use candle_nn::{AdamW, Optimizer as _, ParamsAdamW};

use super::params::{OptimizerKind, TrainingParams};

/// The optimizer that the params name, with its state.
pub enum Optimizer {
    AdamW(AdamW),
    Sgd(Sgd),
}

impl Optimizer {
    pub fn new(params: &TrainingParams, variables: Vec<Var>) -> Result<Self> {
        let &TrainingParams { learning_rate, weight_decay, .. } = params;
        match params.optimizer {
            OptimizerKind::AdamW => {
                let config = ParamsAdamW { lr: learning_rate, weight_decay, ..Default::default() };
                Ok(Self::AdamW(AdamW::new(variables, config)?))
            }
            OptimizerKind::Sgd => Ok(Self::Sgd(Sgd { variables, learning_rate, weight_decay })),
        }
    }

    pub fn set_learning_rate(&mut self, rate: f64) {
        match self {
            Self::AdamW(adamw) => adamw.set_learning_rate(rate),
            Self::Sgd(sgd) => sgd.learning_rate = rate,
        }
    }

    /// Updates each variable that has a gradient, and then frees the gradients.
    pub fn step(&mut self, gradients: GradStore) -> Result<()> {
        match self {
            Self::AdamW(adamw) => adamw.step(&gradients),
            Self::Sgd(sgd) => sgd.step(&gradients),
        }
    }
}

/// Stochastic gradient descent without momentum. candle's own has no weight decay.
pub struct Sgd {
    variables: Vec<Var>,
    learning_rate: f64,
    weight_decay: f64,
}

impl Sgd {
    fn step(&self, gradients: &GradStore) -> Result<()> {
        let decay_factor = 1.0 - self.learning_rate * self.weight_decay;
        for variable in &self.variables {
            let Some(gradient) = gradients.get(variable) else {
                continue;
            };
            let decayed = (variable.as_detached_tensor() * decay_factor)?;
            let descent = (gradient * self.learning_rate)?;
            variable.set(&(decayed - descent)?)?;
        }
        Ok(())
    }
}
