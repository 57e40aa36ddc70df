//! Hands a checkpoint's weights to a candle-transformers model, and counts those that it takes.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use candle_core::{DType, Device, Shape, Tensor, bail};
use candle_nn::var_builder::SimpleBackend;
use candle_nn::{Init, VarBuilder};

use super::checkpoint::Checkpoint;
use super::config::Config;
use super::depth::Forecast;
use super::tensor_names::EMBEDDING;
use crate::domain::explanation::Category;
use crate::meter::{heap, owners};
use crate::model::{Context, Footprint, random};
use crate::recorder::Failure;

/// Calls `build` with the checkpoint's weights, as `dtype` on the case's device. Gives the model,
/// and the size of the weights that it took.
pub fn build_model<M>(
    config: &Config,
    checkpoint: Checkpoint,
    dtype: DType,
    cx: &Context,
    build: impl FnOnce(VarBuilder<'static>) -> Result<M, Failure>,
) -> Result<(M, Footprint), Failure> {
    let state = Arc::new(Mutex::new(LoadState {
        footprint: Footprint::default(),
        counted_names: HashSet::new(),
        embedding: None,
        forecast: Forecast::new(config),
    }));
    let backend = Backend { checkpoint, count_only: cx.count_only, state: Arc::clone(&state) };
    let weights = VarBuilder::from_backend(Box::new(backend), dtype, cx.device.clone());
    let model = build(weights)?;
    let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
    Ok((model, std::mem::take(&mut state.footprint)))
}

/// What a model has loaded so far.
struct LoadState {
    footprint: Footprint,
    /// A weight that the model asks for twice is counted once.
    counted_names: HashSet<String>,
    /// Kept so that a tied head can share its memory.
    embedding: Option<Tensor>,
    forecast: Forecast,
}

struct Backend {
    checkpoint: Checkpoint,
    /// Whether only allocations are counted, so that the weights need no values.
    count_only: bool,
    state: Arc<Mutex<LoadState>>,
}

impl SimpleBackend for Backend {
    fn get(
        &self,
        shape: Shape,
        name: &str,
        _: Init,
        dtype: DType,
        device: &Device,
    ) -> candle_core::Result<Tensor> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if self.checkpoint.is_tied_head(name)
            && let Some(embedding) = &state.embedding
        {
            return Ok(embedding.clone());
        }

        let elements = random::elements(random::checked(&shape)?);
        let bytes = elements * dtype.size_in_bytes() as u64;
        let tensor = if self.count_only {
            owners::label(Category::Weights, Some(name), || Tensor::zeros(shape, dtype, device))?
        } else {
            heap::expect(bytes);
            if device.is_cpu() && !state.counted_names.contains(name) {
                heap::expect(state.forecast.bytes_to_come(name, bytes));
            }
            self.checkpoint.tensor(name, &shape, dtype)?.to_device(device)?
        };

        let is_new = state.counted_names.insert(name.into());
        if is_new {
            state.footprint.bytes += bytes;
            // A batch norm's running statistics take memory, but they are not parameters.
            if !name.contains(".running_") {
                state.footprint.parameters += elements;
            }
        }

        let is_projection = tensor.rank() == 2 && name.contains(".layers.");
        if is_projection && let Some(sender) = &self.checkpoint.projection_sender {
            // Sending fails only if nobody wants the projections any more.
            let _ = sender.send((name.into(), tensor.clone()));
        }
        if name == EMBEDDING {
            state.embedding = Some(tensor.clone());
        }
        Ok(tensor)
    }

    fn get_unchecked(&self, name: &str, _: DType, _: &Device) -> candle_core::Result<Tensor> {
        bail!("`{name}` was asked for without a shape")
    }

    /// Answers from the config alone, so that a prediction builds the same model as a real run.
    fn contains_tensor(&self, name: &str) -> bool {
        let is_parameter = name.ends_with(".weight") || name.ends_with(".bias");
        is_parameter && !self.checkpoint.is_tied_head(name)
    }
}
