//! The `streaming` kind: a stack of decoder layers whose weights arrive layer by layer.

mod layer;
mod layer_store;
mod projection;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Instant;

use candle_core::{DType, Device, Tensor};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use self::layer::{Positions, Shape};
use self::layer_store::LayerStore;
use self::projection::{Measured, Project};
use super::kind::{Kind, Loaded, OnProgress, Prepared, Workload};
use super::params;
use super::quality;
use crate::domain::case::{self, Precision};
use crate::domain::catalog::Capabilities;
use crate::domain::metric::Metric;
use crate::domain::named::named_enum;
use crate::domain::param_error::ParamError;
use crate::domain::protocol::PrepareRequest;
use crate::domain::source::{Method, Source};
use crate::domain::traits::{KindTraits, Preparation};
use crate::meter::{heap, preparation::prepare};
use crate::model::layers::activation_dtype;
use crate::model::size::{Size, must_divide, size};
use crate::model::{Context, Data, random};
use crate::recorder::{Failure, Recorder};

/// No layer is wider, and products of two widths stay far from overflowing.
const MAX_WIDTH: usize = 1 << 24;

named_enum! {
    Strategy as "strategy" {
        Resident = "resident",
        Naive = "naive",
        Pipelined = "pipelined",
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Params {
    /// The width between layers.
    hidden: Size,
    /// The width within a layer's MLP.
    intermediate: Size,
    /// Query heads.
    heads: Size,
    /// Key and value heads.
    kv_heads: Size,
    /// Decoder layers.
    layers: Size,
    /// How many of the first layers stay on the device while the others are streamed.
    resident_layers: usize,
    /// The tokens of each item that pass through the stack in one step.
    tokens_per_step: Size,
    /// `resident` holds every layer, `naive` loads each and then computes it, `pipelined` does both at once.
    strategy: Strategy,
    /// Projects the result onto a model and a card, as `{ parameters = 70e9, gpu = "rtx3090" }`.
    project: Option<Project>,
    /// The folder for a CPU's file of layers.
    #[schemars(skip)]
    found: PathBuf,
}

impl Default for Params {
    fn default() -> Self {
        Self {
            hidden: size(1024),
            intermediate: size(4096),
            heads: size(16),
            kv_heads: size(4),
            layers: size(8),
            resident_layers: 0,
            tokens_per_step: size(1),
            strategy: Strategy::Pipelined,
            project: None,
            found: PathBuf::new(),
        }
    }
}

impl Params {
    fn shape(&self) -> Shape {
        Shape {
            hidden: self.hidden.get(),
            intermediate: self.intermediate.get(),
            heads: self.heads.get(),
            kv_heads: self.kv_heads.get(),
        }
    }

    fn streamed(&self) -> usize {
        if self.strategy == Strategy::Resident {
            0
        } else {
            self.layers.get() - self.resident_layers
        }
    }

    fn input(&self, cx: &Context) -> candle_core::Result<(Tensor, Positions)> {
        let tokens = self.tokens_per_step.get();
        let input = Data::new(0, cx).normal((cx.batch_size, tokens, self.hidden.get()))?;
        random::checked(&(tokens, tokens).into())?;
        Ok((input, prepare(|| self.shape().positions(tokens, activation_dtype(cx), &cx.device))?))
    }
}

/// Seconds of one step, or of all sampled ones.
#[derive(Clone, Copy, Default)]
struct Times {
    transfer: f64,
    compute: f64,
    /// The transfer that did not lengthen the step.
    hidden: f64,
}

pub struct Streaming {
    params: Params,
    cx: Context,
    resident: Vec<Tensor>,
    /// With the buffers that its layers arrive in. Absent if nothing is streamed.
    depot: Option<(LayerStore, Vec<Tensor>)>,
    input: Tensor,
    positions: Positions,
    last: Times,
    total: Times,
    sampled_steps: f64,
}

impl Kind for Streaming {
    type Params = Params;
    const TRAITS: KindTraits =
        KindTraits { preparation: Preparation::Per(&[]), ..KindTraits::PLAIN };

    fn properties() -> Map<String, Value> {
        params::properties::<Params>()
    }

    fn parse(given: &case::Params) -> Result<Params, ParamError> {
        let params: Params = params::parse(given)?;
        must_divide("heads", params.heads, params.hidden.get(), "`hidden`")?;
        must_divide("kv_heads", params.kv_heads, params.heads.get(), "`heads`")?;
        params.project.as_ref().map(Project::card).transpose()?;
        if let Some((key, _)) = [("hidden", params.hidden), ("intermediate", params.intermediate)]
            .iter()
            .find(|(_, width)| width.get() > MAX_WIDTH)
        {
            Err(ParamError::new(key, format!("use at most {MAX_WIDTH}")))
        } else if (params.hidden.get() / params.heads) % 2 == 1 {
            Err(ParamError::new("heads", "rotary positions need each head's width to be even"))
        } else if params.resident_layers > params.layers.get() {
            Err(ParamError::new(
                "resident_layers",
                format!("there are only {} layers", params.layers),
            ))
        } else {
            Ok(params)
        }
    }

    fn describe(params: &Params) -> Capabilities {
        let mut own = vec![
            Metric::Parameters,
            Metric::ComputeTime,
            Metric::OutputCosine,
            Metric::OutputError,
        ];
        if params.streamed() > 0 {
            own.extend([Metric::TransferTime, Metric::HiddenShare]);
            own.extend(
                params
                    .project
                    .iter()
                    .flat_map(|_| [Metric::ProjectedSlowdown, Metric::TokensToHide]),
            );
        }
        Capabilities::inference(&[
            &own,
            &[Metric::WeightMemory, Metric::ActivationMemory],
            &Metric::OF_EVERY_STEP,
        ])
    }

    fn prepare(_: &Params, request: &PrepareRequest, _: OnProgress) -> Result<Prepared, Failure> {
        params::found(&request.cache.clone().unwrap_or_else(std::env::temp_dir), Vec::new())
    }

    fn load(params: &Params, cx: &Context, out: &mut Recorder) -> Loaded {
        cx.only_inference("a streamed stack")?;
        if !matches!(cx.precision, Precision::F32 | Precision::F16 | Precision::Bf16) {
            return Err(Failure::unsupported(
                "candle cannot refill a quantized tensor in place, so layers stream in f32, f16 or bf16",
            ));
        }
        let (shape, dtype, layers) = (params.shape(), activation_dtype(cx), params.layers.get());
        let (kept, layer_bytes) =
            (layers - params.streamed(), (shape.parameters() * dtype.size_in_bytes()) as u64);
        let buffers =
            if params.strategy == Strategy::Pipelined { 2 } else { 1 }.min(params.streamed());
        let held = layer_bytes.saturating_mul((kept + buffers) as u64);
        out.metric(
            Metric::Parameters,
            shape.parameters() as f64 * layers as f64,
            Source::new(Method::Counted, "the values of all layers"),
        );
        out.metric(
            Metric::WeightMemory,
            held as f64,
            Source::new(Method::Counted, "the resident layers, and the buffers for the others"),
        );
        if cx.device.is_cpu() {
            heap::expect(held);
        }
        let place = |layer| match cx.count_only {
            true => Tensor::zeros(shape.parameters(), dtype, &cx.device),
            false => prepare(|| shape.draw(layer, dtype))?.to_device(&cx.device),
        };
        let resident = (0..kept).map(place).collect::<candle_core::Result<_>>()?;
        let depot = (kept < layers).then(|| {
            let depot =
                prepare(|| LayerStore::fill(&shape, kept..layers, dtype, &params.found, cx))?;
            out.note(format_args!("the layers come {}", depot.describe()));
            (0..buffers)
                .map(|_| depot.buffer())
                .collect::<candle_core::Result<_>>()
                .map(|buffers| (depot, buffers))
        });
        let (input, positions) = params.input(cx)?;
        Ok(Box::new(Self {
            params: params.clone(),
            cx: cx.clone(),
            resident,
            depot: depot.transpose()?,
            input,
            positions,
            last: Times::default(),
            total: Times::default(),
            sampled_steps: 0.0,
        }))
    }
}

fn timed<T>(seconds: &mut f64, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    *seconds += start.elapsed().as_secs_f64();
    result
}

impl Streaming {
    fn forward(&self) -> candle_core::Result<(Tensor, Times)> {
        let (shape, start, mut x) = (self.params.shape(), Instant::now(), self.input.clone());
        let (mut compute, mut transfer) = (0.0, 0.0);
        // Once this returns, the device is done with the weights, and they may be overwritten.
        let mut through = |weights: &Tensor| {
            timed(&mut compute, || {
                x = shape.forward(weights, &x, &self.positions)?;
                self.cx.device.synchronize()
            })
        };
        let streamed = 0..self.params.streamed();
        match &self.depot {
            None => self.resident.iter().try_for_each(&mut through)?,
            Some((depot, buffers)) if self.params.strategy == Strategy::Naive => {
                self.resident.iter().try_for_each(&mut through)?;
                for index in streamed {
                    timed(&mut transfer, || depot.fetch(index, &buffers[0]))?;
                    through(&buffers[0])?;
                }
            }
            // The buffers go round between the two threads. When either stops, so does the other.
            Some((depot, buffers)) => std::thread::scope(|scope| {
                let ((to_fill, empty), (to_compute, full)) =
                    (mpsc::sync_channel(2), mpsc::sync_channel(2));
                buffers.iter().for_each(|buffer| _ = to_fill.send(buffer));
                let transfer = &mut transfer;
                scope.spawn(move || {
                    let mut filled = streamed.zip(empty).map(|(index, buffer)| {
                        timed(transfer, || depot.fetch(index, buffer)).map(|()| buffer)
                    });
                    filled.try_for_each(|buffer| to_compute.send(buffer).ok())
                });
                self.resident.iter().try_for_each(&mut through)?;
                full.into_iter().try_for_each(|buffer| {
                    buffer.and_then(|buffer| through(buffer).map(|()| _ = to_fill.send(buffer)))
                })
            })?,
        }
        let hidden = (transfer + compute - start.elapsed().as_secs_f64()).clamp(0.0, transfer);
        Ok((x, Times { transfer, compute, hidden }))
    }
}

impl Workload for Streaming {
    fn step(&mut self, _: &mut Recorder) -> Result<(), Failure> {
        self.last = self.forward()?.1;
        Ok(())
    }

    fn sample(&mut self, _: f64, out: &mut Recorder) -> Result<(), Failure> {
        let (Times { transfer, compute, hidden }, total) = (self.last, self.total);
        out.sample(|| {
            Metric::ComputeTime.measured(
                compute,
                Source::new(Method::Timed, "each synchronized layer, summed over a step"),
            )
        });
        if self.depot.is_some() {
            out.sample(|| {
                Metric::TransferTime.measured(
                    transfer,
                    Source::new(Method::Timed, "each layer's transfer, summed over a step"),
                )
            });
            out.sample(|| {
                Metric::HiddenShare.measured(
                    hidden / transfer,
                    Source::new(
                        Method::Derived,
                        "transfer_time plus compute_time less the step, over transfer_time",
                    ),
                )
            });
        }
        self.total = Times {
            transfer: total.transfer + transfer,
            compute: total.compute + compute,
            hidden: total.hidden + hidden,
        };
        self.sampled_steps += 1.0;
        Ok(())
    }

    fn finish(&mut self, out: &mut Recorder) {
        let (Times { transfer, compute, hidden }, params) = (self.total, &self.params);
        let Some(project) = params.project.as_ref().filter(|_| transfer > 0.0) else { return };
        let (values, tokens) = (
            params.shape().parameters() as f64 * self.sampled_steps,
            (params.tokens_per_step.get() * self.cx.batch_size) as f64,
        );
        // With no resident layer, nothing can overlap a step's first transfer or its last compute.
        // A large model has so many layers that this stops mattering.
        let room = transfer.min(compute)
            * if params.resident_layers == 0 {
                1.0 - (params.layers.get() as f64).recip()
            } else {
                1.0
            };
        let measured = Measured {
            link: values * (params.streamed() * self.input.dtype().size_in_bytes()) as f64
                / transfer,
            flops: 2.0 * values * params.layers.get() as f64 * tokens / compute,
            overlap: if room > 0.0 { (hidden / room).min(1.0) } else { 0.0 },
            is_on_a_card: !self.cx.device.is_cpu(),
            tokens,
        };
        project.report(&measured, out);
    }

    fn compare(self: Box<Self>, out: &mut Recorder) -> Result<(), Failure> {
        let (actual, params) =
            (self.forward()?.0.to_device(&Device::Cpu)?.to_dtype(DType::F32)?, self.params.clone());
        let cx = Context::new(&Device::Cpu, Precision::F32, self.cx.mode, self.cx.batch_size);
        drop(self);
        let mut hasher = DefaultHasher::new();
        actual
            .flatten_all()?
            .to_vec1::<f32>()?
            .iter()
            .for_each(|value| value.to_bits().hash(&mut hasher));
        out.note(format_args!("the checksum of its output is {:016x}", hasher.finish()));
        let (shape, (input, positions)) = (params.shape(), params.input(&cx)?);
        let exact = (0..params.layers.get()).try_fold(input, |x, layer| {
            shape.forward(&shape.draw(layer, DType::F32)?, &x, &positions)
        })?;
        Ok(quality::report_error(&actual, &exact, out)?)
    }
}
