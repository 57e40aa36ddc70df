//! The optimizers.

use candle_core::backprop::GradStore;
use candle_core::{Result, Var};
use candle_nn::{AdamW, Optimizer as _, ParamsAdamW};

use super::TrainingParams;
use crate::domain::named::named_enum;

named_enum! {
    OptimizerKind as "optimizer" {
        AdamW = "adamw",
        Sgd = "sgd",
    }
}

pub enum Optimizer {
    AdamW(AdamW),
    /// Without momentum. candle's own has no weight decay.
    Sgd {
        variables: Vec<Var>,
        rate: f64,
        decay: f64,
    },
}

impl Optimizer {
    pub fn new(params: &TrainingParams, variables: Vec<Var>) -> Result<Self> {
        let (rate, decay) = (params.learning_rate, params.weight_decay);
        Ok(match params.optimizer {
            OptimizerKind::AdamW => Self::AdamW(AdamW::new(
                variables,
                ParamsAdamW { lr: rate, weight_decay: decay, ..Default::default() },
            )?),
            OptimizerKind::Sgd => Self::Sgd { variables, rate, decay },
        })
    }

    pub fn set_learning_rate(&mut self, new: f64) {
        match self {
            Self::AdamW(optimizer) => optimizer.set_learning_rate(new),
            Self::Sgd { rate, .. } => *rate = new,
        }
    }

    pub fn step(&mut self, gradients: GradStore) -> Result<()> {
        match self {
            Self::AdamW(optimizer) => optimizer.step(&gradients),
            Self::Sgd { variables, rate, decay } => variables.iter().try_for_each(|variable| {
                let Some(gradient) = gradients.get(variable) else { return Ok(()) };
                variable.set(
                    &((variable.as_detached_tensor() * (1.0 - *rate * *decay))?
                        - (gradient * *rate)?)?,
                )
            }),
        }
    }
}
