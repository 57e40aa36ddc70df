//! Loads a decoder at a case's precision, from a checkpoint or a GGUF file.

use std::fs::File;
use std::path::Path;
use std::sync::mpsc;

use candle_core::Tensor;
use candle_core::quantized::GgmlDType;
use candle_core::quantized::gguf_file::Content;

use super::checkpoint::Checkpoint;
use super::checks::{check_context_length, reject_custom_head_dim, reject_flags};
use super::config::Config;
use super::decoders::{self, Decoder, Family, GgufReader};
use super::families::unknown_architecture;
use super::found::Found;
use super::var_builder::build_model;
use super::{gguf, layout, quantize};
use crate::domain::case::Precision;
use crate::domain::note::Note;
use crate::meter::heap;
use crate::model::{Context, Footprint, quantized_format};
use crate::recorder::Failure;

/// candle's quantized Llama and Phi-2 have rotary tables for no more positions than this.
const MAX_QUANTIZED_POSITIONS: usize = 4096;

const NO_ROPE_SCALING: &str = "candle's quantized loader applies no rope scaling, \
                               which changes the output but not memory or speed";

/// A loaded decoder, and what is known about it.
pub struct LanguageModel {
    pub decoder: Box<dyn Decoder>,
    /// The size of its weights.
    pub footprint: Footprint,
    pub vocabulary: usize,
    /// The most tokens that its context can hold.
    pub context_limit: usize,
    /// The bytes of weights that are read for each token. An embedding is left out unless it is
    /// also the head, since a token looks up only one of its rows.
    pub bytes_per_token: u64,
    pub is_quantized: bool,
    pub notes: Vec<Note>,
}

impl LanguageModel {
    /// `config` is absent for a GGUF file. `context_length` is the most tokens that the case needs.
    pub fn load(
        found: &Found,
        config: Option<&Config>,
        context_length: usize,
        cx: &Context,
    ) -> Result<Self, Failure> {
        let Some(config) = config else {
            return heap::uncounted(|| Self::from_gguf_file(&found.model, context_length, cx));
        };
        let Some(family) = decoders::find(&config.model_type) else {
            return Err(unknown_architecture(&config.model_type));
        };
        let checkpoint = Checkpoint::open_for_case(config, &found.shards, cx)?;
        let Some(format) = quantized_format(cx.precision) else {
            return Self::dense(family, config, checkpoint, context_length, cx);
        };
        if cx.precision == Precision::Int8Cached {
            return Err(Failure::unsupported(
                "candle's quantized decoders keep no dequantized copy; use int8",
            ));
        }
        heap::uncounted(|| Self::quantized(family, config, checkpoint, format, context_length, cx))
    }

    /// Loads the dense model, and also gives the name and matrix of each projection in its layers.
    /// Writing to one of those matrices changes the model.
    pub fn with_projections(
        found: &Found,
        config: &Config,
        context_length: usize,
        cx: &Context,
    ) -> Result<(Self, Vec<(String, Tensor)>), Failure> {
        let Some(family) = decoders::find(&config.model_type) else {
            return Err(Failure::unsupported(format!("{} is no decoder", config.model_type)));
        };
        let mut checkpoint = Checkpoint::open(config, &found.shards)?;
        let (sender, receiver) = mpsc::channel();
        checkpoint.projection_sender = Some(sender);
        let model = Self::dense(family, config, checkpoint, context_length, cx)?;
        let projections = receiver.try_iter().collect();
        Ok((model, projections))
    }

    fn dense(
        family: &Family,
        config: &Config,
        checkpoint: Checkpoint,
        context_length: usize,
        cx: &Context,
    ) -> Result<Self, Failure> {
        let vocabulary = config.size("vocab_size")?;
        let context_limit = config.size("max_position_embeddings")?;
        check_context_length(context_length, context_limit, "the model's")?;

        let dtype = config.dtype(cx.precision);
        let lookup_only_bytes = if checkpoint.is_tied {
            0
        } else {
            vocabulary * config.size("hidden_size")? * dtype.size_in_bytes()
        };
        let (decoder, footprint) = build_model(config, checkpoint, dtype, cx, |weights| {
            (family.build_dense)(config, weights)
        })?;
        let bytes_per_token = footprint.bytes - lookup_only_bytes as u64;

        let notes = if cx.precision == Precision::Native {
            vec![Note::remark(format!("its format is {}", dtype.as_str()))]
        } else {
            Vec::new()
        };
        Ok(Self {
            decoder,
            footprint,
            vocabulary,
            context_limit,
            bytes_per_token,
            is_quantized: false,
            notes,
        })
    }

    /// Quantizes a checkpoint to `format` while it loads.
    fn quantized(
        family: &Family,
        config: &Config,
        checkpoint: Checkpoint,
        format: GgmlDType,
        context_length: usize,
        cx: &Context,
    ) -> Result<Self, Failure> {
        if family.architecture == "llama" {
            reject_custom_head_dim(config, "candle's quantized llama")?;
        }
        reject_flags(config, &["attention_bias", "mlp_bias", "qk_layernorm"])?;
        let (header, mut reader) = quantize::as_gguf(family, config, checkpoint, format)?;

        let mut conversion_notes = Vec::new();
        if !gguf::all_matrices_have_format(&header, format) {
            conversion_notes.push(Note::remark(format!(
                "some rows hold no whole blocks of {}, so its matrices are {}",
                cx.precision,
                gguf::describe_formats(&header)
            )));
        }
        if config.get("rope_scaling").is_object() {
            conversion_notes.push(Note::doubt(NO_ROPE_SCALING));
        }

        let mut model = Self::from_gguf(family, header, &mut reader, context_length, cx)?;
        model.notes.extend(conversion_notes);
        Ok(model)
    }

    fn from_gguf_file(path: &Path, context_length: usize, cx: &Context) -> Result<Self, Failure> {
        let needs_weights = !cx.count_only;
        let mut header = gguf::read(path, needs_weights)?;
        let family = gguf::normalize(&mut header)?;

        let mut notes = vec![Note::remark(format!(
            "its format is GGUF, with matrices in {}",
            gguf::describe_formats(&header)
        ))];
        let has_rope_scaling = header.tensor_infos.keys().any(|name| name.starts_with("rope_"));
        if has_rope_scaling {
            notes.push(Note::doubt(NO_ROPE_SCALING));
        }

        let mut file = File::open(path)?;
        let mut model = Self::from_gguf(family, header, &mut file, context_length, cx)?;
        notes.append(&mut model.notes);
        model.notes = notes;
        Ok(model)
    }

    /// Builds candle's quantized model from a GGUF header and a reader of its tensors.
    fn from_gguf(
        family: &Family,
        header: Content,
        reader: &mut dyn GgufReader,
        context_length: usize,
        cx: &Context,
    ) -> Result<Self, Failure> {
        let context_limit = checked_context_limit(family, &header, context_length)?;
        if family.architecture == "qwen3" && cx.device.is_cpu() && cx.batch_size > 1 {
            return Err(Failure::unsupported(
                "on a CPU, candle's quantized qwen3 runs only at batch 1",
            ));
        }

        let embedding = match header.tensor_infos.get(layout::EMBEDDING) {
            Some(embedding) if embedding.shape.rank() == 2 => embedding,
            _ => return Err(Failure::refusal("the GGUF file has no `token_embd.weight`")),
        };
        let vocabulary = embedding.shape.dims()[0];
        let footprint = gguf::footprint(&header);
        let is_tied = !header.tensor_infos.contains_key(layout::HEAD);
        let lookup_only_bytes = if is_tied { 0 } else { gguf::stored_bytes(embedding) };
        let notes = quantized_loader_notes(family);

        if cx.device.is_cpu() {
            heap::expect(footprint.bytes);
        }
        let decoder = if cx.count_only {
            (family.build_quantized)(header, &mut gguf::NoOpReader, &cx.device)?
        } else {
            (family.build_quantized)(header, reader, &cx.device)?
        };
        let bytes_per_token = footprint.bytes - lookup_only_bytes;
        Ok(Self {
            decoder,
            footprint,
            vocabulary,
            context_limit,
            bytes_per_token,
            is_quantized: true,
            notes,
        })
    }
}

/// The most tokens that a quantized model can hold. Fails if that is less than `context_length`.
fn checked_context_limit(
    family: &Family,
    header: &Content,
    context_length: usize,
) -> Result<usize, Failure> {
    let mut context_limit = gguf::architecture_size(header, family, "context_length")
        .unwrap_or(MAX_QUANTIZED_POSITIONS);
    check_context_length(context_length, context_limit, "the model's")?;
    if matches!(family.architecture, "llama" | "phi2") {
        context_limit = context_limit.min(MAX_QUANTIZED_POSITIONS);
        check_context_length(context_length, context_limit, "candle's quantized loader's")?;
    }
    Ok(context_limit)
}

/// The ways in which candle's quantized model differs from what the file describes.
fn quantized_loader_notes(family: &Family) -> Vec<Note> {
    let mut notes =
        vec![Note::remark("candle holds the embedding table in f32, beside the stored weights")];
    if family.architecture == "gemma3" {
        notes.push(Note::doubt(
            "candle's quantized Gemma 3 uses SiLU where the model has GELU, so its output is off",
        ));
        notes.push(Note::doubt(
            "candle's quantized Gemma 3 builds rotary tables of 131,072 positions \
             for every layer, which can outweigh the weights",
        ));
    }
    notes
}
