//! Loads a decoder at a case's precision, from any source.

use std::fs::File;
use std::sync::mpsc;

use candle_core::Tensor;
use candle_core::quantized::gguf_file::Content;

use super::checkpoint::Checkpoint;
use super::config::{Config, unknown_architecture};
use super::decoders::{self, Decoder, Family, Source};
use super::{Found, check_context, gguf, layout, quantize};
use crate::domain::case::Precision;
use crate::meter::heap;
use crate::model::layers::quantized_format;
use crate::model::{Context, Footprint};
use crate::recorder::Failure;

/// candle's quantized Llama and Phi-2 have tables for no more positions than this.
const QUANTIZED_POSITIONS: usize = 4096;

pub struct LanguageModel {
    pub decoder: Box<dyn Decoder>,
    pub size: Footprint,
    pub vocabulary: usize,
    /// The most tokens that it can hold.
    pub limit: usize,
    /// The bytes of weights that each token reads: all but an embedding that is only looked up.
    pub bytes_per_token: u64,
    pub is_quantized: bool,
    pub notes: Vec<String>,
}

impl LanguageModel {
    /// `config` is absent for a GGUF file. `tokens` is the longest context that the case needs.
    pub fn load(
        found: &Found,
        config: Option<&Config>,
        tokens: usize,
        cx: &Context,
    ) -> Result<Self, Failure> {
        let Some(config) = config else {
            return heap::uncounted(|| Self::from_file(found, tokens, cx));
        };
        let family = decoders::find(&config.model_type)
            .ok_or_else(|| unknown_architecture(&config.model_type))?;
        let checkpoint = Checkpoint::open(config, if cx.count_only { &[] } else { &found.shards })?;
        match quantized_format(cx.precision) {
            None => Self::dense(family, config, checkpoint, tokens, cx),
            Some(_) if cx.precision == Precision::Int8Cached => Err(Failure::unsupported(
                "candle's quantized decoders keep no dequantized copy; use int8",
            )),
            Some(format) => heap::uncounted(|| {
                if family.architecture == "llama" {
                    decoders::refuse_wide_heads(config, "candle's quantized llama")?;
                }
                decoders::refuse_flags(config, &["attention_bias", "mlp_bias", "qk_layernorm"])?;
                let (content, mut converter) =
                    quantize::as_gguf(family, config, checkpoint, format)?;
                let mixed = (!gguf::has_only(&content, format)).then(|| {
                    format!(
                        "some rows hold no whole blocks of {}, so its matrices are {}",
                        cx.precision,
                        gguf::formats(&content)
                    )
                });
                let mut model = Self::quantized(family, content, &mut converter, tokens, cx)?;
                model.notes.extend(mixed);
                model
                    .notes
                    .extend(config.get("rope_scaling").is_object().then(|| NO_ROPE_SCALING.into()));
                Ok(model)
            }),
        }
    }

    /// The dense model, and the matrices of its layers, which can be changed in place.
    pub fn with_projections(
        found: &Found,
        config: &Config,
        tokens: usize,
        cx: &Context,
    ) -> Result<(Self, Vec<(String, Tensor)>), Failure> {
        let family = decoders::find(&config.model_type)
            .ok_or_else(|| Failure::unsupported(format!("{} is no decoder", config.model_type)))?;
        let (mut checkpoint, (sender, receiver)) =
            (Checkpoint::open(config, &found.shards)?, mpsc::channel());
        checkpoint.projections = Some(sender);
        Ok((Self::dense(family, config, checkpoint, tokens, cx)?, receiver.try_iter().collect()))
    }

    fn dense(
        family: &Family,
        config: &Config,
        checkpoint: Checkpoint,
        tokens: usize,
        cx: &Context,
    ) -> Result<Self, Failure> {
        let (vocabulary, limit) =
            (config.size("vocab_size")?, config.size("max_position_embeddings")?);
        check_context(tokens, limit, "the model's")?;
        let dtype = config.dtype(cx.precision);
        let looked_up = if checkpoint.is_tied {
            0
        } else {
            vocabulary * config.size("hidden_size")? * dtype.size_in_bytes()
        };
        let (decoder, size) =
            checkpoint.build(dtype, cx, |weights| (family.dense)(config, weights))?;
        let notes = Vec::from_iter(
            (cx.precision == Precision::Native)
                .then(|| format!("its format is {}", dtype.as_str())),
        );
        Ok(Self {
            decoder,
            vocabulary,
            limit,
            bytes_per_token: size.bytes - looked_up as u64,
            is_quantized: false,
            size,
            notes,
        })
    }

    fn from_file(found: &Found, tokens: usize, cx: &Context) -> Result<Self, Failure> {
        let mut content = gguf::read(&found.model, !cx.count_only)?;
        let family = gguf::normalize(&mut content)?;
        let mut notes =
            vec![format!("its format is GGUF, with matrices in {}", gguf::formats(&content))];
        notes.extend(
            content
                .tensor_infos
                .keys()
                .any(|name| name.starts_with("rope_"))
                .then(|| NO_ROPE_SCALING.into()),
        );
        let mut model =
            Self::quantized(family, content, &mut File::open(&found.model)?, tokens, cx)?;
        model.notes.splice(..0, notes);
        Ok(model)
    }

    fn quantized(
        family: &Family,
        content: Content,
        source: &mut dyn Source,
        tokens: usize,
        cx: &Context,
    ) -> Result<Self, Failure> {
        let mut limit =
            gguf::size(&content, family, "context_length").unwrap_or(QUANTIZED_POSITIONS);
        check_context(tokens, limit, "the model's")?;
        if ["llama", "phi2"].contains(&family.architecture) {
            limit = limit.min(QUANTIZED_POSITIONS);
            check_context(tokens, limit, "candle's quantized loader's")?;
        }
        if family.architecture == "qwen3" && cx.device.is_cpu() && cx.batch_size > 1 {
            return Err(Failure::unsupported(
                "on a CPU, candle's quantized qwen3 runs only at batch 1",
            ));
        }
        let embedding =
            content.tensor_infos.get(layout::EMBEDDING).filter(|info| info.shape.rank() == 2);
        let embedding = embedding
            .ok_or_else(|| Failure::refusal("the GGUF file has no `token_embd.weight`"))?;
        let (vocabulary, size) = (embedding.shape.dims()[0], gguf::footprint(&content));
        let looked_up = if content.tensor_infos.contains_key(layout::HEAD) {
            gguf::stored_bytes(embedding)
        } else {
            0
        };
        let mut notes =
            vec!["candle holds the embedding table in f32, beside the stored weights".to_owned()];
        if family.architecture == "gemma3" {
            notes.push("candle's quantized Gemma 3 uses SiLU where the model has GELU, so its output is off".into());
            notes.push("candle's quantized Gemma 3 builds rotary tables of 131,072 positions for every layer, which can outweigh the weights".into());
        }
        if cx.device.is_cpu() {
            heap::expect(size.bytes);
        }
        let mut blank = gguf::Blank;
        let decoder = (family.quantized)(
            content,
            if cx.count_only { &mut blank } else { source },
            &cx.device,
        )?;
        Ok(Self {
            decoder,
            vocabulary,
            limit,
            bytes_per_token: size.bytes - looked_up,
            is_quantized: true,
            size,
            notes,
        })
    }
}

const NO_ROPE_SCALING: &str = "candle's quantized loader applies no rope scaling, which changes the output but not memory or speed";
