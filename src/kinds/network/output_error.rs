//! Compares a network's output in inference with that of the same network in f32.

use candle_core::{Device, Result, Tensor};

use super::params::NetworkParams;
use crate::domain::case::{Mode, Precision};
use crate::kinds::quality;
use crate::model::{Context, Data, Model};
use crate::recorder::Recorder;

/// Only the first items of a batch are compared: as many as hold about this many input values.
const COMPARED_INPUT_VALUES: usize = 1 << 14;

/// Reports `output_error` and `output_cosine` for a case's model and batch.
pub fn report<M: Model>(
    params: &NetworkParams<M>,
    cx: &Context,
    model: M,
    batch: Vec<Tensor>,
    out: &mut Recorder,
) -> Result<()> {
    let values_per_item = batch.iter().map(Tensor::elem_count).sum::<usize>() / cx.batch_size;
    let items = (COMPARED_INPUT_VALUES / values_per_item.max(1)).clamp(1, cx.batch_size);
    let actual = output_of_first_items(model, batch, items)?;

    // The f32 model runs on the CPU, since it may not fit a card that a quantized one fits.
    let f32_cx = Context::new(&Device::Cpu, Precision::F32, Mode::Inference, cx.batch_size);
    let f32_model = M::build(&params.model, &params.seeded_weights(&f32_cx))?;
    let f32_batch =
        f32_model.batch(cx.batch_size, &mut Data::new(params.training.seed, &f32_cx))?;
    let exact = output_of_first_items(f32_model, f32_batch, items)?;
    quality::report_error(&actual, &exact, out)
}

/// Takes the model and the batch by value, so that both are freed before the next model is built.
fn output_of_first_items(model: impl Model, batch: Vec<Tensor>, items: usize) -> Result<Tensor> {
    let mut first_items = Vec::new();
    for tensor in &batch {
        first_items.push(tensor.narrow(0, 0, items)?);
    }
    model.forward(&first_items)
}
