//! The `streaming` kind: a stack of decoder layers whose weights arrive layer by layer.

mod layer;
mod layer_store;
mod params;
mod positions;
mod projection;
mod stack;
mod tensor_bytes;
mod workload;

use serde_json::{Map, Value};

use self::params::Params;
use self::stack::Stack;
use self::workload::StreamingWorkload;
use crate::domain::case::{self, Precision};
use crate::domain::catalog::Capabilities;
use crate::domain::metric::Metric;
use crate::domain::param_error::ParamError;
use crate::domain::protocol::PrepareRequest;
use crate::domain::source::{Method, Source};
use crate::domain::traits::{KindTraits, Preparation};
use crate::kinds::kind::{Kind, Loaded, OnProgress, Prepared};
use crate::kinds::params as spec_params;
use crate::model::{Context, activation_dtype, limits};
use crate::recorder::{Failure, Recorder};

const PARAMETERS_SOURCE: Source = Source::new(Method::Counted, "the values of all layers");
const WEIGHT_MEMORY_SOURCE: Source =
    Source::new(Method::Counted, "the resident layers, and the buffers for the others");

pub struct Streaming;

impl Kind for Streaming {
    type Params = Params;
    const TRAITS: KindTraits =
        KindTraits { preparation: Preparation::Per(&[]), ..KindTraits::PLAIN };

    fn properties() -> Map<String, Value> {
        spec_params::properties::<Params>()
    }

    fn parse(given: &case::Params) -> Result<Params, ParamError> {
        let params: Params = spec_params::parse(given)?;
        params.check()?;
        Ok(params)
    }

    fn describe(params: &Params) -> Capabilities {
        let mut metrics = vec![
            Metric::Parameters,
            Metric::ComputeTime,
            Metric::OutputCosine,
            Metric::OutputError,
        ];
        if params.streamed_count() > 0 {
            metrics.extend([Metric::TransferTime, Metric::HiddenShare]);
            if params.project.is_some() {
                metrics.extend([Metric::ProjectedSlowdown, Metric::TokensToHide]);
            }
        }
        metrics.extend([Metric::WeightMemory, Metric::ActivationMemory]);
        Capabilities::inference(&[&metrics, &Metric::OF_EVERY_STEP])
    }

    /// Chooses the folder for the file of layers. Weights are seeded, so no case reads any input.
    fn prepare(_: &Params, request: &PrepareRequest, _: OnProgress) -> Result<Prepared, Failure> {
        let store_folder = request.cache.clone().unwrap_or_else(std::env::temp_dir);
        spec_params::found(&store_folder, Vec::new())
    }

    fn load(params: &Params, cx: &Context, out: &mut Recorder) -> Loaded {
        cx.only_inference("a streamed stack")?;
        if !matches!(cx.precision, Precision::F32 | Precision::F16 | Precision::Bf16) {
            return Err(Failure::unsupported(
                "candle cannot refill a quantized tensor in place, so layers stream in f32, f16 \
                 or bf16",
            ));
        }

        let shape = params.layer_shape();
        let all_parameters = shape.parameters() as f64 * params.layers.get() as f64;
        out.metric(Metric::Parameters, all_parameters, PARAMETERS_SOURCE);

        let layer_bytes = shape.bytes(activation_dtype(cx)) as u64;
        let layers_on_device = params.resident_count() + params.buffer_count();
        let weight_bytes = layer_bytes.saturating_mul(layers_on_device as u64);
        out.metric(Metric::WeightMemory, weight_bytes as f64, WEIGHT_MEMORY_SOURCE);
        limits::expect_on_device(weight_bytes, cx);
        let tokens = params.tokens_per_step.get();
        // Attention's scores.
        limits::expect_activation((cx.batch_size, shape.heads, tokens, tokens), cx);
        layer_store::check_room(params, cx)?;

        let stack = Stack::load(params, cx, out)?;
        Ok(Box::new(StreamingWorkload::new(stack)))
    }
}
