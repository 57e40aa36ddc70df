//! One training step, for any model: forward, loss, backward, update.

pub mod checkpoint;
mod gradients;
mod optimizer;
#[cfg(test)]
mod tests;

use candle_core::{DType, Result, Tensor, bail};
use schemars::JsonSchema;
use serde::Deserialize;

use self::gradients::Gradients;
use self::optimizer::{Optimizer, OptimizerKind};
use super::size::{Size, size};
use super::weights::{Ledger, Trained};
use crate::domain::case::Mode;
use crate::domain::named::named_enum;
use crate::domain::param_error::ParamError;
use crate::domain::traits::MemorySaver;
use crate::recorder::StepPhase;

/// How often a target network is brought up to date.
const STEPS_PER_REFRESH: u64 = 100;
/// f16 gradients underflow unless the loss is scaled up. The scale halves when they overflow
/// instead, and doubles after this many steps without that.
const FIRST_LOSS_SCALE: f64 = 1024.0;
const STEPS_PER_DOUBLING: u64 = 2000;

named_enum! {
    /// When training at a quantized precision brings the quantization in.
    Quantize as "time to quantize" {
        During = "during",
        After = "after",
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

/// A batch's mean loss.
pub type Loss<'a> = &'a dyn Fn(&[Tensor]) -> Result<Tensor>;
/// Is told as each phase ends.
pub type Marker<'a> = &'a mut dyn FnMut(StepPhase) -> Result<()>;

pub struct Trainer {
    weights: Vec<Trained>,
    optimizer: Optimizer,
    accumulate: usize,
    checkpoint: bool,
    /// Present in f16.
    loss_scale: Option<f64>,
    steps: u64,
}

impl Trainer {
    /// Allocates the optimizer's state.
    pub fn new(params: &TrainingParams, ledger: Ledger) -> Result<Self> {
        let weights = ledger.trained;
        Ok(Self {
            optimizer: Optimizer::new(
                params,
                weights.iter().map(|weight| weight.master().clone()).collect(),
            )?,
            accumulate: params.accumulate.get(),
            checkpoint: params.checkpoint,
            loss_scale: weights
                .iter()
                .any(|weight| weight.working.dtype() == DType::F16)
                .then_some(FIRST_LOSS_SCALE),
            weights,
            steps: 0,
        })
    }

    pub fn weights(&self) -> &[Trained] {
        &self.weights
    }

    pub fn set_learning_rate(&mut self, rate: f64) {
        self.optimizer.set_learning_rate(rate);
    }

    /// Returns the loss before the update.
    pub fn step(&mut self, loss: Loss, batch: &[Tensor], mark: Marker) -> Result<Tensor> {
        let (value, gradients) = self.finite_gradients(loss, batch, mark)?;
        self.weights
            .iter_mut()
            .enumerate()
            .for_each(|(index, weight)| weight.has_learned |= !gradients.lacks(index));
        self.optimizer.step(gradients.into_store(&self.weights)?)?;
        self.steps += 1;
        for weight in &self.weights {
            weight.publish(self.steps.is_multiple_of(STEPS_PER_REFRESH))?;
        }
        if self.steps.is_multiple_of(STEPS_PER_DOUBLING) {
            self.loss_scale = self.loss_scale.map(|scale| 2.0 * scale);
        }
        mark(StepPhase::Update)?;
        Ok(value)
    }

    /// Tries again at a lower scale after an overflow. Skipping the update, as is usual, would leave
    /// it out of the step that is measured.
    fn finite_gradients(
        &mut self,
        loss: Loss,
        batch: &[Tensor],
        mark: Marker,
    ) -> Result<(Tensor, Gradients)> {
        loop {
            let (value, gradients) = self.gradients(loss, batch, mark)?;
            match &mut self.loss_scale {
                Some(scale) if !gradients.are_finite()? => *scale /= 2.0,
                _ => return Ok((value, gradients)),
            }
            if self.loss_scale < Some(1.0) {
                bail!("the gradients overflow in f16 at any loss scale; try bf16");
            }
        }
    }

    /// The whole batch's loss, and its gradients in f32.
    fn gradients(&self, loss: Loss, batch: &[Tensor], mark: Marker) -> Result<(Tensor, Gradients)> {
        let items = batch[0].dim(0)?;
        let (parts, scale) = (self.accumulate.min(items), self.loss_scale.unwrap_or(1.0));
        let (mut gradients, mut total) = (Gradients::new(&self.weights, scale), None::<Tensor>);
        for part in 0..parts {
            let (start, end) = (items * part / parts, items * (part + 1) / parts);
            let part = batch
                .iter()
                .map(|tensor| tensor.narrow(0, start, end - start))
                .collect::<Result<Vec<_>>>()?;
            let (value, tape) = checkpoint::record(self.checkpoint, || loss(&part));
            let value = (value?.to_dtype(DType::F32)? * ((end - start) as f64 / items as f64))?;
            mark(StepPhase::Forward)?;
            total = Some(total.map_or(Ok(value.detach()), |total| total + value.detach())?);
            // The graph holds every activation, and goes with its root.
            tape.backward((value * scale)?, |store| gradients.take_from(store, &self.weights))?;
            mark(StepPhase::Backward)?;
        }
        Ok((total.ok_or_else(|| candle_core::Error::msg("the batch is empty"))?, gradients))
    }
}
