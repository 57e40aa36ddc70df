//! The `matmul` kind: one matrix product, whose operands are already on the device. The time to
//! copy them there is measured separately.

use std::hint::black_box;
use std::time::Instant;

use candle_core::{Device, Module, Tensor};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::kind::{Kind, Loaded, Workload};
use super::{params, quality};
use crate::domain::case::{self, Mode, Precision};
use crate::domain::catalog::Capabilities;
use crate::domain::metric::Metric;
use crate::domain::param_error::ParamError;
use crate::domain::source::{Method, Source};
use crate::model::size::{Size, size};
use crate::model::{
    Context, Data, Footprint, HostCache, Linear, Weights, limits, quantized_format,
};
use crate::recorder::{Failure, Recorder};

const SEED: u64 = 0;
/// How many samples of `copy_time` are taken.
const COPY_SAMPLES: usize = 10;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Params {
    /// The input's rows, for each item of the batch.
    m: Size,
    /// The input's columns.
    k: Size,
    /// The output's columns.
    n: Size,
}

impl Default for Params {
    fn default() -> Self {
        Self { m: size(1024), k: size(1024), n: size(1024) }
    }
}

impl Params {
    /// The left operand: `[m * batch, k]`.
    fn input(&self, cx: &Context) -> candle_core::Result<Tensor> {
        let rows = self.m.get().saturating_mul(cx.batch_size);
        Data::new(SEED, cx).normal((rows, self.k.get()))
    }

    /// The right operand, as a layer from `k` to `n` features, so that it can be quantized.
    fn layer(&self, weights: &Weights) -> candle_core::Result<Linear> {
        weights.linear("matrix", (self.k.get(), self.n.get()), false)
    }
}

pub struct Matmul {
    params: Params,
    cx: Context,
    layer: Linear,
    input: Tensor,
    footprint: Footprint,
}

impl Kind for Matmul {
    type Params = Params;

    fn properties() -> Map<String, Value> {
        params::properties::<Params>()
    }

    fn parse(given: &case::Params) -> Result<Params, ParamError> {
        params::parse(given)
    }

    fn describe(_: &Params) -> Capabilities {
        let metrics = [Metric::Gflops, Metric::CopyTime, Metric::OutputCosine, Metric::OutputError];
        Capabilities::inference(&[&metrics, &Footprint::METRICS, &Metric::OF_EVERY_STEP])
    }

    fn load(params: &Params, cx: &Context, _: &mut Recorder) -> Loaded {
        cx.only_inference("a matrix product")?;
        if cx.precision == Precision::Native {
            return Err(Failure::unsupported("seeded operands have no native precision; name one"));
        }
        let block_size = quantized_format(cx.precision).map_or(1, |format| format.block_size());
        if !params.k.get().is_multiple_of(block_size) {
            let reason = format!("{} needs `k` to be a multiple of {block_size}", cx.precision);
            return Err(Failure::unsupported(reason));
        }
        limits::expect_activation((cx.batch_size, params.m.get(), params.n.get()), cx);
        let weights = Weights::new(cx, SEED, None);
        let layer = params.layer(&weights)?;
        let input = params.input(cx)?;
        let footprint = weights.into_inventory().footprint;
        Ok(Box::new(Self { params: *params, cx: cx.clone(), layer, input, footprint }))
    }
}

impl Workload for Matmul {
    fn footprint(&self) -> Option<Footprint> {
        Some(self.footprint.clone())
    }

    fn step(&mut self, _: &mut Recorder) -> Result<(), Failure> {
        black_box(self.layer.forward(&self.input)?);
        Ok(())
    }

    fn sample(&mut self, seconds: f64, out: &mut Recorder) -> Result<(), Failure> {
        let operations = 2.0 * self.input.elem_count() as f64 * self.params.n.get() as f64;
        out.sample(|| {
            let source = Source::new(Method::Timed, "2 m k n operations over each step's time");
            Metric::Gflops.measured(operations / seconds / 1e9, source)
        });
        Ok(())
    }

    fn compare(self: Box<Self>, out: &mut Recorder) -> Result<(), Failure> {
        let Self { params, cx, layer, input, .. } = *self;
        let first_row = layer.forward(&input.narrow(0, 0, 1)?)?;
        let input_on_host = input.to_device(&Device::Cpu)?;
        // The copies that are timed below need the memory of the originals.
        drop((layer, input));
        quality::report_error(&first_row, &first_row_in_f32(&params)?, out)?;
        sample_copy_time(&params, cx, &input_on_host, out)
    }
}

/// The first row of the product, computed in f32 on the CPU.
fn first_row_in_f32(params: &Params) -> candle_core::Result<Tensor> {
    let cx = Context::new(&Device::Cpu, Precision::F32, Mode::Inference, 1);
    let layer = params.layer(&Weights::new(&cx, SEED, None))?;
    layer.forward(&params.input(&cx)?.narrow(0, 0, 1)?)
}

/// Times how long it takes to copy both operands from the host to the device.
fn sample_copy_time(
    params: &Params,
    cx: Context,
    input_on_host: &Tensor,
    out: &mut Recorder,
) -> Result<(), Failure> {
    let is_cpu = cx.device.is_cpu();
    let what = if is_cpu {
        "copying both operands within the host's memory, as there is no card"
    } else {
        "copying both operands from the host's pageable memory to the card"
    };
    let cx = Context { host_cache: Some(HostCache::default()), ..cx };
    for round in 0..=COPY_SAMPLES {
        let start = Instant::now();
        let _input =
            if is_cpu { input_on_host.copy()? } else { input_on_host.to_device(&cx.device)? };
        let _layer = params.layer(&Weights::new(&cx, SEED, None))?;
        cx.device.synchronize()?;
        let seconds = start.elapsed().as_secs_f64();
        // The first round is no sample, as it also converts the matrix and fills the host cache.
        if round > 0 {
            out.sample(|| Metric::CopyTime.measured(seconds, Source::new(Method::Timed, what)));
        }
    }
    Ok(())
}
