//! One matrix product on resident operands, and apart from it the time to copy them to the device.

use std::hint::black_box;
use std::time::Instant;

use candle_core::{Device, Module, Tensor};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::kind::{Kind, Loaded, Workload};
use super::params;
use super::quality;
use crate::domain::case::{self, Precision};
use crate::domain::catalog::Capabilities;
use crate::domain::metric::Metric;
use crate::domain::param_error::ParamError;
use crate::domain::source::{Method, Source};
use crate::model::layers::quantized_format;
use crate::model::size::{Size, size};
use crate::model::{Context, Data, Linear, Weights};
use crate::model::{Footprint, HostCache};
use crate::recorder::{Failure, Recorder};

const COPIES: usize = 10;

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
    fn input(&self, cx: &Context) -> candle_core::Result<Tensor> {
        Data::new(0, cx).normal((self.m.get().saturating_mul(cx.batch_size), self.k.get()))
    }

    fn layer(&self, weights: &Weights) -> candle_core::Result<Linear> {
        weights.linear("matrix", (self.k.get(), self.n.get()), false)
    }
}

pub struct Matmul {
    params: Params,
    cx: Context,
    layer: Linear,
    input: Tensor,
    size: Footprint,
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
        let own = [Metric::Gflops, Metric::CopyTime, Metric::OutputCosine, Metric::OutputError];
        Capabilities::inference(&[&own, &Footprint::METRICS, &Metric::OF_EVERY_STEP])
    }

    fn load(params: &Params, cx: &Context, _: &mut Recorder) -> Loaded {
        cx.only_inference("a matrix product")?;
        let block = quantized_format(cx.precision).map_or(1, |format| format.block_size());
        if cx.precision == Precision::Native {
            return Err(Failure::unsupported("seeded operands have no native precision; name one"));
        } else if !params.k.get().is_multiple_of(block) {
            return Err(Failure::unsupported(format!(
                "{} needs `k` to be a multiple of {block}",
                cx.precision
            )));
        }
        let weights = Weights::new(cx, 0, None);
        let (layer, input) = (params.layer(&weights)?, params.input(cx)?);
        Ok(Box::new(Self {
            params: *params,
            cx: cx.clone(),
            layer,
            input,
            size: weights.into_inventory().footprint,
        }))
    }
}

impl Workload for Matmul {
    fn footprint(&self) -> Option<Footprint> {
        Some(self.size.clone())
    }

    fn step(&mut self, _: &mut Recorder) -> Result<(), Failure> {
        black_box(self.layer.forward(&self.input)?);
        Ok(())
    }

    fn sample(&mut self, seconds: f64, out: &mut Recorder) -> Result<(), Failure> {
        let operations = 2.0 * self.input.elem_count() as f64 * self.params.n.get() as f64;
        out.sample(|| {
            Metric::Gflops.measured(
                operations / seconds / 1e9,
                Source::new(Method::Timed, "2 m k n operations over each step's time"),
            )
        });
        Ok(())
    }

    fn compare(self: Box<Self>, out: &mut Recorder) -> Result<(), Failure> {
        let Self { params, cx, layer, input, .. } = *self;
        let (actual, on_host) =
            (layer.forward(&input.narrow(0, 0, 1)?)?, input.to_device(&Device::Cpu)?);
        drop((layer, input));
        let exact = Context::new(&Device::Cpu, Precision::F32, cx.mode, 1);
        let exact = params
            .layer(&Weights::new(&exact, 0, None))?
            .forward(&params.input(&exact)?.narrow(0, 0, 1)?)?;
        quality::report_error(&actual, &exact, out)?;

        let source = match cx.device.is_cpu() {
            true => Source::new(
                Method::Timed,
                "copying both operands within the host's memory, as there is no card",
            ),
            false => Source::new(
                Method::Timed,
                "copying both operands from the host's pageable memory to the card",
            ),
        };
        // The first round converts the weights, and leaves them on the host.
        let cx = Context { host_cache: Some(HostCache::default()), ..cx };
        for round in 0..=COPIES {
            let start = Instant::now();
            let input =
                if cx.device.is_cpu() { on_host.copy() } else { on_host.to_device(&cx.device) };
            let _operands = (params.layer(&Weights::new(&cx, 0, None))?, input?);
            cx.device.synchronize()?;
            let seconds = start.elapsed().as_secs_f64();
            if round > 0 {
                out.sample(|| Metric::CopyTime.measured(seconds, source.clone()));
            }
        }
        Ok(())
    }
}
