//! The trait that the built-in networks implement.

use candle_core::{Result, Tensor};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{Data, Weights};
use crate::domain::param_error::ParamError;

/// A network that can be measured in every precision, for inference and for training.
pub trait Model: Sized + 'static {
    /// The model's `params` in a spec.
    type Params: DeserializeOwned + JsonSchema;

    /// Whether [`Model::loss`] is implemented. If not, training cases are `unsupported`.
    const TRAINABLE: bool = false;

    /// Refuses params that parse but make no model, before anything runs.
    fn check(_params: &Self::Params) -> std::result::Result<(), ParamError> {
        Ok(())
    }

    /// Takes every layer from `weights`, which sets their precision and device.
    fn build(params: &Self::Params, weights: &Weights) -> Result<Self>;

    /// One batch of inputs, followed in training by what the loss needs. The first axis of each
    /// tensor is the batch.
    fn batch(&self, size: usize, data: &mut Data) -> Result<Vec<Tensor>>;

    /// One step of inference.
    fn forward(&self, batch: &[Tensor]) -> Result<Tensor>;

    /// The scalar that a training step minimizes: a mean over the batch.
    fn loss(&self, _batch: &[Tensor]) -> Result<Tensor> {
        candle_core::bail!("this model has no loss")
    }

    /// Values for the `metrics` that the spec declares. It is called once, after the steps, so it
    /// counts towards neither memory nor time.
    fn metrics(&self, _batch: &[Tensor]) -> Result<Vec<(&'static str, f64)>> {
        Ok(Vec::new())
    }
}
