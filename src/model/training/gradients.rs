//! The gradients of the trained weights, summed over any number of backward passes.

use candle_core::backprop::GradStore;
use candle_core::{DType, Result, Tensor};

use super::kept_graph::empty_store;
use crate::meter::{self, owners};
use crate::model::sum::add_to;
use crate::model::weights::TrainedWeight;

/// The gradient of each trained weight, in f32. candle's own store also holds gradients for
/// constants, which are not kept here.
pub struct Gradients {
    /// In the order of the weights. An entry is `None` until its weight gets a gradient.
    sums: Vec<Option<Tensor>>,
    /// What the loss was multiplied by, and so what each gradient is divided by.
    loss_scale: f64,
}

impl Gradients {
    pub fn new(weights: &[TrainedWeight], loss_scale: f64) -> Self {
        Self { sums: vec![None; weights.len()], loss_scale }
    }

    /// Adds up the weights' gradients from the store of one backward pass. Unless `keeps_graph`, it
    /// moves them out of it.
    pub fn take_from(
        &mut self,
        store: &mut GradStore,
        weights: &[TrainedWeight],
        keeps_graph: bool,
    ) -> Result<()> {
        for (sum, weight) in self.sums.iter_mut().zip(weights) {
            // Until it is detached, a gradient keeps the graph that it came from.
            let Some(scaled) = store.get(&weight.working).map(Tensor::detach) else {
                continue;
            };
            mark_as_gradient(&scaled, weight);
            if !keeps_graph {
                store.remove(&weight.working);
            }
            let mut gradient = scaled.to_dtype(DType::F32)?;
            if self.loss_scale != 1.0 {
                gradient = (gradient / self.loss_scale)?;
            }
            add_to(sum, gradient)?;
            if let Some(sum) = sum {
                mark_as_gradient(sum, weight);
            }
        }
        Ok(())
    }

    /// Whether the weight at this index has got a gradient.
    pub fn has_gradient_for(&self, index: usize) -> bool {
        self.sums[index].is_some()
    }

    /// Whether no gradient has overflowed. All values are added up on the device, so that only one
    /// number has to be read from it.
    pub fn are_finite(&self) -> Result<bool> {
        let totals: Vec<Tensor> =
            self.sums.iter().flatten().map(Tensor::sum_all).collect::<Result<_>>()?;
        if totals.is_empty() {
            return Ok(true);
        }
        let grand_total: f32 = Tensor::stack(&totals, 0)?.sum_all()?.to_scalar()?;
        Ok(grand_total.is_finite())
    }

    /// Files each gradient under its master weight, in the store that candle's optimizers take.
    pub fn into_store(self, weights: &[TrainedWeight]) -> Result<GradStore> {
        let mut store = empty_store()?;
        for (sum, weight) in self.sums.into_iter().zip(weights) {
            if let Some(gradient) = sum {
                store.insert(weight.master(), gradient);
            }
        }
        Ok(store)
    }
}

fn mark_as_gradient(gradient: &Tensor, weight: &TrainedWeight) {
    if owners::is_recording()
        && let Some(address) = meter::device_address(gradient)
    {
        owners::mark_gradient(address, &weight.name);
    }
}
