//! An encoder's step: one forward pass.

use std::hint::black_box;

use candle_core::{DType, Device, Tensor};

use super::checkpoint::Checkpoint;
use super::config::Config;
use super::encoders::{Encoder, Family, Input};
use super::{Found, Params, check_context, generation};
use crate::domain::case::Precision;
use crate::kinds::kind::{Loaded, Workload};
use crate::kinds::quality;
use crate::meter::heap;
use crate::model::layers::quantized_format;
use crate::model::size::Size;
use crate::model::{Context, Data, Footprint};
use crate::recorder::{Failure, Recorder};

const TOKENS: usize = 128;

struct Pass {
    found: Found,
    family: &'static Family,
    config: Config,
    cx: Context,
    model: Encoder,
    size: Footprint,
    input: Tensor,
}

pub fn build(
    found: &Found,
    family: &Family,
    config: &Config,
    cx: &Context,
) -> Result<(Encoder, Footprint), Failure> {
    if quantized_format(cx.precision).is_some() {
        return Err(Failure::unsupported(format!(
            "only decoders can be quantized, and {} is none",
            family.model_type
        )));
    }
    let checkpoint = Checkpoint::open(config, if cx.count_only { &[] } else { &found.shards })?;
    let (model, mut size) = checkpoint
        .build(config.dtype(cx.precision), cx, |weights| (family.build)(config, weights))?;
    if matches!(model.input, Input::Values(_))
        && config.dtype(cx.precision) == DType::BF16
        && cx.device.is_cpu()
    {
        return Err(Failure::unsupported("candle has no convolution in bf16 on a CPU; use f16"));
    }
    size.parameters += model.unloaded_parameters as u64;
    Ok((model, size))
}

pub fn load(params: &Params, family: &'static Family, config: Config, cx: &Context) -> Loaded {
    let (model, size) = build(&params.found, family, &config, cx)?;
    let input = match &model.input {
        &Input::Tokens { vocabulary, limit } => {
            let given = params.found.prompt.as_ref().map(Vec::len);
            let length = given
                .or(params.seq_len.or(params.prompt_tokens).map(Size::get))
                .unwrap_or(TOKENS.min(limit));
            check_context(length, limit, "the model's")?;
            generation::tokens(params, length, vocabulary, cx)?
        }
        Input::Values(item) => heap::uncounted(|| {
            Data::new(0, cx)
                .normal([&[cx.batch_size], &item[..]].concat())?
                .to_dtype(config.dtype(cx.precision))
        })?,
    };
    Ok(Box::new(Pass {
        found: params.found.clone(),
        family,
        config,
        cx: cx.clone(),
        model,
        size,
        input,
    }))
}

impl Workload for Pass {
    fn footprint(&self) -> Option<Footprint> {
        Some(self.size.clone())
    }

    fn step(&mut self, _: &mut Recorder) -> Result<(), Failure> {
        black_box((self.model.forward)(&self.input)?);
        Ok(())
    }

    fn compare(self: Box<Self>, out: &mut Recorder) -> Result<(), Failure> {
        let Self { found, family, config, cx, mut model, input, .. } = *self;
        let input = input.narrow(0, 0, 1)?;
        let actual = (model.forward)(&input)?;
        drop(model);
        let (mut exact, _) = build(
            &found,
            family,
            &config,
            &Context::new(&Device::Cpu, Precision::F32, cx.mode, 1),
        )?;
        let dtype = if input.dtype().is_float() { DType::F32 } else { input.dtype() };
        let exact = (exact.forward)(&input.to_device(&Device::Cpu)?.to_dtype(dtype)?)?;
        Ok(quality::report_error(&actual, &exact, out)?)
    }
}
