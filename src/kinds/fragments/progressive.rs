//! The `progressive` kind: a real model generates while the fragments of its matrices arrive.

use std::path::PathBuf;

use candle_core::quantized::{GgmlDType, QTensor, ggml_file};
use candle_core::{D, DType, Device, Tensor};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::codec::{Dealing, Fragments};
use super::{UNPREDICTABLE, store};
use crate::domain::case::{self, Mode, Precision};
use crate::domain::catalog::Capabilities;
use crate::domain::metric::Metric;
use crate::domain::named::Named;
use crate::domain::param_error::ParamError;
use crate::domain::protocol::{Message, PrepareRequest};
use crate::domain::record::Arrival;
use crate::domain::source::{Method, Source};
use crate::domain::traits::{KindTraits, Preparation};
use crate::kinds::kind::{Kind, Loaded, OnProgress, Prepared, Workload};
use crate::kinds::params;
use crate::kinds::pretrained::config::Config;
use crate::kinds::pretrained::language::LanguageModel;
use crate::kinds::pretrained::text::{self, Scores};
use crate::kinds::pretrained::{self, Pretrained, checkpoint, generation};
use crate::meter::{heap, preparation::prepare};
use crate::model::layers::quantized_format;
use crate::model::size::Size;
use crate::model::{Context, Footprint};
use crate::recorder::{Failure, Recorder};

/// Windows of a text are scored together, up to this many tokens at a time.
const SCORED_TOKENS: usize = 1024;
/// Quality is scored at each such part of the fragments.
const LEVELS: usize = 8;
const MAX_ARRIVALS: usize = 1000;

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
struct Own {
    /// How many fragments arrive with each token.
    per_token: usize,
    /// `none`, or a quantized precision whose losses the fragments make up for.
    base: String,
    #[schemars(skip)]
    encoding: PathBuf,
}

impl Default for Own {
    fn default() -> Self {
        Self { per_token: 1, base: "none".into(), encoding: PathBuf::new() }
    }
}

#[derive(Clone)]
pub struct Params {
    model: pretrained::Params,
    dealing: Dealing,
    own: Own,
    base: Option<GgmlDType>,
    has_text: bool,
}

impl Params {
    /// How many fragments are there for the first token.
    fn first_level(&self) -> usize {
        self.dealing.loaded.unwrap_or(self.dealing.fragments.get().div_ceil(4))
    }
}

struct Projection {
    /// The model's own matrix.
    matrix: Tensor,
    base: Option<QTensor>,
    fragments: Fragments,
}

pub struct Progressive {
    params: Params,
    config: Config,
    device: Device,
    model: LanguageModel,
    projections: Vec<Projection>,
    loaded: usize,
    prompt: Tensor,
    /// The last step's tokens, each with the fragments that it was made with.
    generated: Vec<(u32, usize)>,
}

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
        let all = Pretrained::properties()
            .into_iter()
            .chain(params::properties::<Dealing>())
            .chain(params::properties::<Own>());
        all.filter(|(key, _)| key != "file").collect()
    }

    fn parse(given: &case::Params) -> Result<Params, ParamError> {
        let (model, dealing, own): (_, Dealing, Own) =
            (Pretrained::parse(given)?, params::parse(given)?, params::parse(given)?);
        dealing.check()?;
        let base = Precision::parse(&own.base).and_then(quantized_format);
        if base.is_none() && !own.base.eq_ignore_ascii_case("none") {
            return Err(ParamError::new(
                "base",
                "use `none`, or a quantized precision such as `int4`",
            ));
        } else if model.is_gguf() {
            return Err(ParamError::new(
                "source",
                "fragments are made from safetensors, since a GGUF file has lost the originals",
            ));
        }
        Ok(Params { model, dealing, own, base, has_text: given.contains_key("text") })
    }

    fn describe(params: &Params) -> Capabilities {
        let scored: &[_] = if params.has_text {
            &[Metric::Perplexity, Metric::Top1Agreement, Metric::KlDivergence]
        } else {
            &[]
        };
        Capabilities::inference(&[
            scored,
            &[Metric::Parameters, Metric::WeightMemory, Metric::EncodedSize],
            &Metric::OF_EVERY_STEP,
        ])
    }

    fn prepare(
        params: &Params,
        request: &PrepareRequest,
        on_progress: OnProgress,
    ) -> Result<Prepared, Failure> {
        let found = pretrained::source::find(&params.model, request, on_progress)?;
        let cache = request.cache.clone().unwrap_or_else(std::env::temp_dir);
        let encoding =
            store::encode(&found, params.dealing.rank.get(), params.base, &cache, on_progress)?;
        let mut prepared = params::found(&found, found.files())?;
        prepared.params.insert("encoding".into(), json!(encoding.to_string_lossy()));
        prepared.input_files.push(encoding);
        Ok(prepared)
    }

    fn load(params: &Params, cx: &Context, out: &mut Recorder) -> Loaded {
        cx.only_inference("a progressive model")?;
        if quantized_format(cx.precision).is_some() {
            return Err(Failure::unsupported(
                "its matrices are rebuilt dense; for a quantized start, set `base`",
            ));
        } else if cx.batch_size > 1 {
            return Err(Failure::unsupported("it follows one generation, so the batch size is 1"));
        }
        let (found, config) = (&params.model.found, Config::read(&params.model.found.model)?);
        let (model, matrices) =
            LanguageModel::with_projections(found, &config, params.model.longest_context(), cx)?;
        let file = checkpoint::open_shards(std::slice::from_ref(&params.own.encoding))?;
        let (checkpoint, mut projections, mut bytes) =
            (checkpoint::Checkpoint::open(&config, &found.shards)?, Vec::new(), 0);
        for (name, matrix) in matrices {
            let quantize = |format| {
                let stored = store::quantize(
                    &checkpoint.tensor(&name, matrix.shape(), DType::F32)?,
                    format,
                )?;
                Ok::<_, Failure>(ggml_file::qtensor_from_ggml(
                    format,
                    &stored.data()?,
                    matrix.dims().into(),
                    &cx.device,
                )?)
            };
            let base = heap::uncounted(|| params.base.map(quantize)).transpose()?;
            let fragments = prepare(|| {
                Fragments::new(
                    store::factors(&file, &name)?,
                    params.dealing.fragments,
                    matrix.dtype(),
                    &cx.device,
                )
            })?;
            bytes += fragments.bytes(params.first_level())
                + base.as_ref().map_or(0, QTensor::storage_size_in_bytes);
            projections.push(Projection { matrix, base, fragments });
        }
        out.metric(
            Metric::EncodedSize,
            bytes as f64,
            Source::new(
                Method::Counted,
                "the layers' matrices as they are there for the first token",
            ),
        );
        out.note(format_args!(
            "the matrices are rebuilt dense beside their fragments, so this saves no memory"
        ));
        let prompt =
            generation::tokens(&params.model, params.model.prompt_length(), model.vocabulary, cx)?;
        Ok(Box::new(Self {
            params: params.clone(),
            config,
            device: cx.device.clone(),
            model,
            projections,
            loaded: 0,
            prompt,
            generated: Vec::with_capacity(params.model.new_tokens.get()),
        }))
    }
}

impl Progressive {
    /// Goes back to the first level.
    fn restart(&mut self) -> candle_core::Result<()> {
        self.loaded = self.params.first_level();
        self.projections.iter().try_for_each(|Projection { matrix, base, fragments }| {
            let mut start = fragments.decode(0..self.loaded)?;
            if let Some(base) = base {
                start = (start + base.dequantize(matrix.device())?.to_dtype(matrix.dtype())?)?;
            }
            matrix.slice_set(&start, 0, 0)
        })
    }

    fn advance_to(&mut self, level: usize) -> candle_core::Result<()> {
        let arrived = self.loaded..level.min(self.params.dealing.fragments.get());
        self.loaded = arrived.end;
        self.projections
            .iter()
            .filter(|_| !arrived.is_empty())
            .try_for_each(|own| own.fragments.add_to(&own.matrix, arrived.clone()))
    }

    /// The cache keeps what the earlier, rougher matrices wrote to it.
    fn generate(&mut self) -> candle_core::Result<()> {
        self.restart()?;
        self.generated.clear();
        let (mut input, mut offset) = (self.prompt.clone(), 0);
        for index in 0..self.params.model.new_tokens.get() {
            self.advance_to(self.loaded.saturating_add(if index == 0 {
                0
            } else {
                self.params.own.per_token
            }))?;
            let next = self.model.decoder.forward(&input, offset)?.argmax(D::Minus1)?;
            self.generated.push((next.to_vec1::<u32>()?[0], self.loaded));
            (offset, input) = (offset + input.dim(1)?, next.unsqueeze(1)?);
        }
        self.model.decoder.reset();
        Ok(())
    }

    fn arrivals(
        &self,
        whole: &mut LanguageModel,
        spell: impl Fn(u32) -> String,
    ) -> candle_core::Result<Vec<Arrival>> {
        let mut arrivals = Vec::new();
        let (mut input, mut offset) = (self.prompt.to_device(&Device::Cpu)?, 0);
        for &(token, loaded) in self.generated.iter().take(MAX_ARRIVALS) {
            let expected =
                whole.decoder.forward(&input, offset)?.argmax(D::Minus1)?.to_vec1::<u32>()?[0];
            arrivals.push(Arrival {
                loaded,
                token: spell(token),
                expected: spell(expected),
                agrees: token == expected,
            });
            (offset, input) = (offset + input.dim(1)?, Tensor::new(&[[token]], &Device::Cpu)?);
        }
        whole.decoder.reset();
        Ok(arrivals)
    }

    /// The first level, and each eighth of the fragments that arrives after it.
    fn score(
        &mut self,
        whole: &mut LanguageModel,
        tokens: &[u32],
    ) -> candle_core::Result<Vec<(usize, Scores)>> {
        let (first, count) = (self.params.first_level(), self.params.dealing.fragments.get());
        let later = (1..=LEVELS)
            .map(|part| (part * count).div_ceil(LEVELS))
            .filter(|&level| level > first && self.params.own.per_token > 0);
        let mut levels: Vec<_> =
            [first].into_iter().chain(later).map(|level| (level, Scores::default())).collect();
        levels.dedup_by_key(|(level, _)| *level);
        let length =
            self.params.model.seq_len.map_or(text::WINDOW.min(self.model.limit), Size::get);
        let windows: Vec<&[u32]> = tokens.chunks(length).collect();
        for batch in windows
            .chunk_by(|a, b| a.len() == b.len())
            .flat_map(|alike| alike.chunks((SCORED_TOKENS / length).max(1)))
        {
            let logits = |model: &mut LanguageModel, device: &Device, offset: usize| {
                let column = Tensor::from_iter(batch.iter().map(|window| window[offset]), device)?;
                model.decoder.forward(&column.unsqueeze(1)?, offset)
            };
            let exact = (0..batch[0].len() - 1)
                .map(|offset| logits(whole, &Device::Cpu, offset))
                .collect::<candle_core::Result<Vec<_>>>()?;
            whole.decoder.reset();
            self.restart()?;
            for (level, scores) in &mut levels {
                self.advance_to(*level)?;
                for (offset, exact) in exact.iter().enumerate() {
                    let own = logits(&mut self.model, &self.device, offset)?;
                    batch.iter().enumerate().try_for_each(|(row, window)| {
                        scores.add(&own.get(row)?, &exact.get(row)?, window[offset + 1])
                    })?;
                }
                self.model.decoder.reset();
            }
        }
        Ok(levels)
    }
}

impl Workload for Progressive {
    fn footprint(&self) -> Option<Footprint> {
        let encoded = |own: &Projection| {
            own.fragments.bytes(self.params.dealing.fragments.get())
                + own.base.as_ref().map_or(0, QTensor::storage_size_in_bytes)
        };
        let encoded: usize = self.projections.iter().map(encoded).sum();
        Some(Footprint { bytes: self.model.size.bytes + encoded as u64, ..self.model.size.clone() })
    }

    fn step(&mut self, _: &mut Recorder) -> Result<(), Failure> {
        Ok(self.generate()?)
    }

    fn compare(mut self: Box<Self>, out: &mut Recorder) -> Result<(), Failure> {
        let (found, exact) = (
            self.params.model.found.clone(),
            Context::new(&Device::Cpu, Precision::F32, Mode::Inference, 1),
        );
        let mut whole = LanguageModel::load(&found, Some(&self.config), 1, &exact)?;
        let tokenizer = (found.prompt.is_some() || found.text.is_some())
            .then(|| text::tokenizer(&found))
            .transpose()?;
        let spell = |token| {
            tokenizer
                .as_ref()
                .and_then(|tokenizer| tokenizer.decode(&[token], false).ok())
                .unwrap_or(format!("#{token}"))
        };
        let arrivals = self.arrivals(&mut whole, spell)?;
        out.send(|| Message::Arrivals(arrivals));
        if let Some((path, tokenizer)) = found.text.as_ref().zip(tokenizer.as_ref()) {
            let tokens = text::tokens_of(path, tokenizer)?;
            text::check_vocabulary(&tokens, self.model.vocabulary)?;
            let levels = self.score(&mut whole, &tokens)?;
            levels[0].1.report(true, out)?;
            let finite = levels
                .iter()
                .map(|(level, scores)| scores.at_level(*level))
                .filter(|level| level.perplexity.is_finite());
            out.send(|| Message::Levels(finite.collect()));
        }
        Ok(())
    }
}
