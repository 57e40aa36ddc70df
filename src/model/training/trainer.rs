//! The training step, with gradient accumulation, activation checkpointing and loss scaling.

use candle_core::{DType, Result, Tensor, bail};

use super::gradients::Gradients;
use super::kept_graph::KeptGraph;
use super::optimizer::Optimizer;
use super::params::TrainingParams;
use crate::domain::explanation::{Activity, Category};
use crate::meter::owners;
use crate::model::checkpoint;
use crate::model::sum::add_to;
use crate::model::weights::TrainedWeight;
use crate::recorder::StepPhase;

/// How often a target network is set to the trained weights.
const STEPS_PER_TARGET_UPDATE: u64 = 100;
/// f16 gradients underflow unless the loss is multiplied by a scale, which starts at this value.
pub(super) const INITIAL_LOSS_SCALE: f64 = 1024.0;
/// The loss scale halves whenever the gradients overflow, and doubles at this interval.
const STEPS_PER_SCALE_DOUBLING: u64 = 2000;

/// Computes the mean loss of a batch.
pub type LossFn<'a> = &'a dyn Fn(&[Tensor]) -> Result<Tensor>;
/// Is called at the end of each phase of a step.
pub type OnPhaseEnd<'a> = &'a mut dyn FnMut(StepPhase) -> Result<()>;

/// Holds a model's trained weights and its optimizer, and takes training steps.
pub struct Trainer {
    weights: Vec<TrainedWeight>,
    optimizer: Optimizer,
    /// The number of micro-batches that a batch is split into.
    micro_batches: usize,
    is_checkpointed: bool,
    keeps_graph: bool,
    /// Only f16 needs one.
    loss_scale: Option<f64>,
    steps_taken: u64,
}

/// The result of the forward and backward passes over one batch.
pub(super) struct LossAndGradients {
    pub loss: Tensor,
    pub gradients: Gradients,
    /// That of the last micro-batch, if the trainer keeps it.
    pub graph: Option<KeptGraph>,
}

impl Trainer {
    /// Allocates the optimizer's state for `weights`.
    pub fn new(params: &TrainingParams, weights: Vec<TrainedWeight>) -> Result<Self> {
        let masters = weights.iter().map(|weight| weight.master().clone()).collect();
        let optimizer =
            owners::label(Category::OptimizerState, None, || Optimizer::new(params, masters))?;
        let is_f16 = weights.iter().any(|weight| weight.working.dtype() == DType::F16);
        Ok(Self {
            weights,
            optimizer,
            micro_batches: params.accumulate.get(),
            is_checkpointed: params.checkpoint,
            keeps_graph: false,
            loss_scale: if is_f16 { Some(INITIAL_LOSS_SCALE) } else { None },
            steps_taken: 0,
        })
    }

    /// Whether a step holds its graph until the update is done, as candle's `backward_step` does.
    pub fn keeping_graph(self, keeps_graph: bool) -> Self {
        Self { keeps_graph, ..self }
    }

    pub fn weights(&self) -> &[TrainedWeight] {
        &self.weights
    }

    #[cfg(test)]
    pub(super) fn loss_scale(&self) -> Option<f64> {
        self.loss_scale
    }

    pub fn set_learning_rate(&mut self, rate: f64) {
        self.optimizer.set_learning_rate(rate);
    }

    /// Takes one training step on `batch`, and gives the loss from before the update.
    pub fn step(
        &mut self,
        loss_fn: LossFn,
        batch: &[Tensor],
        on_phase_end: OnPhaseEnd,
    ) -> Result<Tensor> {
        let LossAndGradients { loss, gradients, graph } =
            self.finite_gradients(loss_fn, batch, on_phase_end)?;
        owners::enter(Activity::Update);
        self.update(gradients)?;
        drop(graph);
        on_phase_end(StepPhase::Update)?;
        Ok(loss)
    }

    /// Computes the gradients, and after an overflow tries again with half the loss scale. The
    /// usual remedy is to skip the update, but then the measured step would lack one.
    pub(super) fn finite_gradients(
        &mut self,
        loss_fn: LossFn,
        batch: &[Tensor],
        on_phase_end: OnPhaseEnd,
    ) -> Result<LossAndGradients> {
        loop {
            let attempt = self.accumulate_gradients(loss_fn, batch, on_phase_end)?;
            let Some(loss_scale) = &mut self.loss_scale else {
                return Ok(attempt);
            };
            if attempt.gradients.are_finite()? {
                return Ok(attempt);
            }
            *loss_scale /= 2.0;
            if *loss_scale < 1.0 {
                bail!("the gradients overflow in f16 at any loss scale; try bf16");
            }
        }
    }

    /// Runs a forward and a backward pass for each micro-batch, and adds up the results in f32.
    fn accumulate_gradients(
        &self,
        loss_fn: LossFn,
        batch: &[Tensor],
        on_phase_end: OnPhaseEnd,
    ) -> Result<LossAndGradients> {
        let items = batch[0].dim(0)?;
        let micro_batches = self.micro_batches.min(items);
        let loss_scale = self.loss_scale.unwrap_or(1.0);
        let mut gradients = Gradients::new(&self.weights, loss_scale);
        let mut total_loss = None;
        let mut graph = None;
        for index in 0..micro_batches {
            graph = None;
            owners::enter(Activity::Forward);
            let start = items * index / micro_batches;
            let end = items * (index + 1) / micro_batches;
            let micro_batch: Vec<Tensor> = batch
                .iter()
                .map(|tensor| tensor.narrow(0, start, end - start))
                .collect::<Result<_>>()?;

            let (mean_loss, tape) =
                checkpoint::record(self.is_checkpointed, || loss_fn(&micro_batch));
            let share_of_batch = (end - start) as f64 / items as f64;
            let loss = (mean_loss?.to_dtype(DType::F32)? * share_of_batch)?;
            on_phase_end(StepPhase::Forward)?;
            owners::enter(Activity::Backward);

            add_to(&mut total_loss, loss.detach())?;
            // The loss owns the graph, which holds every activation. It is moved into the backward
            // pass so that they are freed there, unless the graph is kept.
            let scaled_loss = (loss * loss_scale)?;
            if self.keeps_graph {
                graph = Some(KeptGraph::of(&scaled_loss));
            }
            tape.backward(scaled_loss, |store| {
                gradients.take_from(store, &self.weights, self.keeps_graph)?;
                graph.as_mut().map_or(Ok(()), |graph| graph.keep_first_store(store))
            })?;
            on_phase_end(StepPhase::Backward)?;
        }
        let loss = total_loss.ok_or_else(|| candle_core::Error::msg("the batch is empty"))?;
        Ok(LossAndGradients { loss, gradients, graph })
    }

    /// Lets the optimizer change the master weights, and brings their copies up to date.
    fn update(&mut self, gradients: Gradients) -> Result<()> {
        for (index, weight) in self.weights.iter_mut().enumerate() {
            if gradients.has_gradient_for(index) {
                weight.has_had_gradient = true;
            }
        }
        self.optimizer.step(gradients.into_store(&self.weights)?)?;
        self.steps_taken += 1;

        for weight in &self.weights {
            weight.update_working_copy()?;
            if self.steps_taken.is_multiple_of(STEPS_PER_TARGET_UPDATE) {
                weight.update_frozen_copy()?;
            }
        }
        if let Some(loss_scale) = &mut self.loss_scale
            && self.steps_taken.is_multiple_of(STEPS_PER_SCALE_DOUBLING)
        {
            *loss_scale *= 2.0;
        }
        Ok(())
    }
}
