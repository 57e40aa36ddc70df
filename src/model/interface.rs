//! The trait that users' models and the built-in networks implement.

use candle_core::{Result, Tensor};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::data::Data;
use super::weights::Weights;
use crate::domain::param_error::ParamError;

/// A network that can be measured in every precision, for inference and for training.
///
/// For each case, `runner` calls [`build`](Self::build) and [`batch`](Self::batch), and then
/// repeats one step on that batch. A step of inference is [`forward`](Self::forward). A step of
/// training is [`loss`](Self::loss), followed by a backward pass and an update that `runner` does.
///
/// The [crate's documentation](crate) has a whole example.
pub trait Model: Sized + 'static {
    /// The model's `params` in a spec.
    type Params: DeserializeOwned + JsonSchema;

    /// Whether [`Model::loss`] is implemented. If not, training cases are `unsupported`.
    const TRAINABLE: bool = false;

    /// Refuses params that have the right types but describe no valid model. It is called before
    /// any case runs.
    fn check(_params: &Self::Params) -> std::result::Result<(), ParamError> {
        Ok(())
    }

    /// Builds the model. Take every layer from `weights`, which sets its precision and device.
    fn build(params: &Self::Params, weights: &Weights) -> Result<Self>;

    /// Draws one batch of `size` items: the inputs, followed in training by whatever else the loss
    /// needs. The first axis of each tensor must be the batch.
    fn batch(&self, size: usize, data: &mut Data) -> Result<Vec<Tensor>>;

    /// Runs one step of inference on the tensors from [`Model::batch`].
    fn forward(&self, batch: &[Tensor]) -> Result<Tensor>;

    /// Gives the scalar that a training step minimizes. It must be a mean over the batch, so that
    /// the param `accumulate` can split the batch. Take it in f32, as a large sum overflows f16.
    fn loss(&self, _batch: &[Tensor]) -> Result<Tensor> {
        candle_core::bail!("this model has no loss")
    }

    /// Gives the values of the `metrics` that the spec declares, by name. It is called once, after
    /// the steps, so it counts towards neither memory nor time.
    fn metrics(&self, _batch: &[Tensor]) -> Result<Vec<(&'static str, f64)>> {
        Ok(Vec::new())
    }
}
