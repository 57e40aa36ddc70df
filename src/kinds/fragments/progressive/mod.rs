//! The `progressive` kind: a real model generates while the fragments of its matrices arrive.

mod comparison;
mod encoding;
mod model;
mod params;

use serde_json::{Map, Value, json};

use self::model::ProgressiveModel;
use self::params::Params;
use super::shared::UNPREDICTABLE;
use crate::domain::case;
use crate::domain::catalog::Capabilities;
use crate::domain::metric::Metric;
use crate::domain::param_error::ParamError;
use crate::domain::protocol::PrepareRequest;
use crate::domain::traits::{KindTraits, Preparation};
use crate::kinds::kind::{Kind, Loaded, OnProgress, Prepared, Workload};
use crate::kinds::{params as spec_params, pretrained};
use crate::model::{Context, Footprint, quantized_format};
use crate::recorder::{Failure, Recorder};

pub struct Progressive;

impl Kind for Progressive {
    type Params = Params;
    const TRAITS: KindTraits = KindTraits {
        unpredictable: Some(UNPREDICTABLE),
        preparation: Preparation::Per(&[
            "source",
            "revision",
            "tokenizer",
            "prompt",
            "text",
            "rank",
            "base",
        ]),
        ..KindTraits::PLAIN
    };

    fn properties() -> Map<String, Value> {
        Params::properties()
    }

    fn parse(given: &case::Params) -> Result<Params, ParamError> {
        Params::parse(given)
    }

    fn describe(params: &Params) -> Capabilities {
        let mut metrics = Vec::new();
        if params.has_text {
            metrics.extend([Metric::Perplexity, Metric::Top1Agreement, Metric::KlDivergence]);
        }
        metrics.extend([Metric::Parameters, Metric::WeightMemory, Metric::EncodedSize]);
        Capabilities::inference(&[&metrics, &Metric::OF_EVERY_STEP])
    }

    /// Finds or downloads the checkpoint, and encodes its matrices unless the cache has them.
    fn prepare(
        params: &Params,
        request: &PrepareRequest,
        on_progress: OnProgress,
    ) -> Result<Prepared, Failure> {
        let found = pretrained::source::find(&params.model, request, on_progress)?;
        let cache = request.cache.clone().unwrap_or_else(std::env::temp_dir);
        let rank = params.split.rank.get();
        let encoding_file =
            encoding::find_or_encode(&found, rank, params.base_format, &cache, on_progress)?;

        let mut prepared = spec_params::found(&found, found.files())?;
        prepared.params.insert("encoding".into(), json!(encoding_file.to_string_lossy()));
        prepared.input_files.push(encoding_file);
        Ok(prepared)
    }

    fn load(params: &Params, cx: &Context, out: &mut Recorder) -> Loaded {
        cx.only_inference("a progressive model")?;
        if quantized_format(cx.precision).is_some() {
            return Err(Failure::unsupported(
                "its matrices are rebuilt dense; for a quantized start, set `base`",
            ));
        }
        if cx.batch_size > 1 {
            return Err(Failure::unsupported("it follows one generation, so the batch size is 1"));
        }
        Ok(ProgressiveModel::load(params, cx, out)?)
    }
}

impl Workload for ProgressiveModel {
    fn footprint(&self) -> Option<Footprint> {
        let dense = &self.model.footprint;
        Some(Footprint { bytes: dense.bytes + self.encoded_bytes() as u64, ..dense.clone() })
    }

    fn step(&mut self, _: &mut Recorder) -> Result<(), Failure> {
        Ok(self.generate()?)
    }

    fn compare(mut self: Box<Self>, out: &mut Recorder) -> Result<(), Failure> {
        comparison::report(&mut self, out)
    }
}
