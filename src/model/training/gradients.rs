//! The gradients of the trained weights, summed over any number of backward passes.

use candle_core::backprop::GradStore;
use candle_core::{DType, Device, Result, Tensor};

use crate::model::weights::Trained;

/// In f32, in the order of the weights. candle also keeps gradients for constants; these are dropped.
pub struct Gradients {
    sums: Vec<Option<Tensor>>,
    /// What the loss was multiplied by.
    scale: f64,
}

impl Gradients {
    pub fn new(weights: &[Trained], scale: f64) -> Self {
        Self { sums: vec![None; weights.len()], scale }
    }

    pub fn take_from(&mut self, store: &mut GradStore, weights: &[Trained]) -> Result<()> {
        for (sum, weight) in self.sums.iter_mut().zip(weights) {
            // Until it is detached, a gradient keeps the graph that it came from.
            let Some(gradient) = store.remove(&weight.working).map(|gradient| gradient.detach())
            else {
                continue;
            };
            let gradient = gradient.to_dtype(DType::F32)?;
            let gradient = if self.scale == 1.0 { gradient } else { (gradient / self.scale)? };
            *sum = Some(match sum.take() {
                Some(sum) => (sum + gradient)?,
                None => gradient,
            });
        }
        Ok(())
    }

    /// Whether the weight at this place has no gradient.
    pub fn lacks(&self, index: usize) -> bool {
        self.sums[index].is_none()
    }

    /// Reads one number from the device.
    pub fn are_finite(&self) -> Result<bool> {
        let sums = self.sums.iter().flatten().map(Tensor::sum_all).collect::<Result<Vec<_>>>()?;
        Ok(sums.is_empty() || Tensor::stack(&sums, 0)?.sum_all()?.to_scalar::<f32>()?.is_finite())
    }

    /// As the gradients of the master weights, in the form that candle's optimizers take.
    pub fn into_store(self, weights: &[Trained]) -> Result<GradStore> {
        // A backward pass is the only way to get a store.
        let mut store = Tensor::new(0f32, &Device::Cpu)?.backward()?;
        for (sum, weight) in self.sums.into_iter().zip(weights) {
            sum.map(|sum| store.insert(weight.master(), sum));
        }
        Ok(store)
    }
}
