//! The params that say how a model is trained.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::domain::case::Mode;
use crate::domain::named::named_enum;
use crate::domain::param_error::ParamError;
use crate::domain::traits::MemorySaver;
use crate::model::size::{Size, size};

named_enum! {
    /// When training at a quantized precision brings the quantization in.
    Quantize as "time to quantize" {
        During = "during",
        After = "after",
    }
}

named_enum! {
    OptimizerKind as "optimizer" {
        AdamW = "adamw",
        Sgd = "sgd",
    }
}

/// The params that every network takes beside its own.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TrainingParams {
    /// `adamw`, or `sgd`, which keeps no state.
    pub optimizer: OptimizerKind,
    /// The optimizer's step size.
    pub learning_rate: f64,
    /// The decoupled weight decay.
    pub weight_decay: f64,
    /// Splits the batch into this many parts, and adds up their gradients for one update.
    pub accumulate: Size,
    /// Keeps only each block's input, and computes the block again in the backward pass.
    pub checkpoint: bool,
    /// At a quantized precision: `during` trains through fake quantization, `after` trains in f32.
    pub quantize: Quantize,
    /// Steps of a learnable task to train on afterwards, for `held_out_loss`.
    pub train_steps: u64,
    /// Seeds the weights and the inputs.
    pub seed: u64,
}

impl Default for TrainingParams {
    fn default() -> Self {
        Self {
            optimizer: OptimizerKind::AdamW,
            learning_rate: 1e-3,
            weight_decay: 0.01,
            accumulate: size(1),
            checkpoint: false,
            quantize: Quantize::During,
            train_steps: 0,
            seed: 0,
        }
    }
}

impl TrainingParams {
    /// The params with which a training step needs less memory.
    pub const MEMORY_SAVERS: [MemorySaver; 3] = [
        MemorySaver {
            param: "accumulate",
            suggestion: "4",
            mode: Mode::Training,
            splits_batch: true,
        },
        MemorySaver {
            param: "checkpoint",
            suggestion: "true",
            mode: Mode::Training,
            splits_batch: false,
        },
        MemorySaver {
            param: "optimizer",
            suggestion: "\"sgd\"",
            mode: Mode::Training,
            splits_batch: false,
        },
    ];

    /// Refuses values that no optimizer can use.
    pub fn check(&self) -> Result<(), ParamError> {
        if self.learning_rate <= 0.0 {
            return Err(ParamError::new("learning_rate", "must be above 0"));
        }
        if self.weight_decay < 0.0 {
            return Err(ParamError::new("weight_decay", "cannot be negative"));
        }
        Ok(())
    }
}
