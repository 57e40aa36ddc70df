//! Loads a decoder at a case's precision, from a checkpoint or a GGUF file.

use std::fs::File;
use std::path::Path;
use std::sync::mpsc;

use candle_core::quantized::GgmlDType;
use candle_core::quantized::gguf_file::Content;
use candle_core::{DType, Tensor};

use super::checkpoint::Checkpoint;
use super::checks::{check_context_length, check_rotary_width, reject_flags};
use super::config::Config;
use super::decoders::defects::{self, Defect};
use super::decoders::{self, Decoder, Family, GgufReader};
use super::families::unknown_architecture;
use super::found::Found;
use super::var_builder::build_model;
use super::{gguf, layout, quantize};
use crate::domain::case::Precision;
use crate::domain::note::{Note, NoteKind};
use crate::meter::heap;
use crate::model::{Context, Footprint, quantized_format};
use crate::recorder::{Failure, Recorder};

/// candle's quantized Llama and Phi-2 have rotary tables for no more positions than this.
const MAX_QUANTIZED_POSITIONS: usize = 4096;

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
    /// Why it cannot read several tokens in one pass, if it cannot.
    no_prompt_reason: Option<&'static str>,
    /// Whether its mask is right for several tokens that follow others.
    pub continues_prompts: bool,
    pub notes: Vec<Note>,
    pub defects: Vec<Defect>,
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

    /// Fails if it cannot read a prompt of this many tokens.
    pub fn check_prompt(&self, tokens: usize) -> Result<(), Failure> {
        match self.no_prompt_reason {
            Some(reason) if tokens > 1 => Err(Failure::unsupported(reason)),
            _ => Ok(()),
        }
    }

    /// Sends its notes, and those of the defects that show with this many tokens in the prompt, and
    /// in all. Taking the notes frees them, so that they are no part of the steps' memory.
    pub fn send_notes(&mut self, prompt: usize, context: usize, cx: &Context, out: &mut Recorder) {
        let about_defects = self.defects.iter().filter_map(|defect| defect.note(prompt, context));
        for note in std::mem::take(&mut self.notes).into_iter().chain(about_defects) {
            // A prediction has no output to doubt.
            let is_moot = cx.count_only && note.kind == NoteKind::WrongOutput;
            out.note_of_kind(
                if is_moot { NoteKind::Remark } else { note.kind },
                format_args!("{note}"),
            );
        }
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
        check_rotary_width(config)?;

        let dtype = config.dtype(cx.precision);
        let lookup_only_bytes = if checkpoint.is_tied {
            0
        } else {
            vocabulary * config.size("hidden_size")? * dtype.size_in_bytes()
        };
        let (decoder, mut footprint) = build_model(config, checkpoint, dtype, cx, |weights| {
            (family.build_dense)(config, weights)
        })?;
        let bytes_per_token = footprint.bytes - lookup_only_bytes as u64;

        footprint.parameters += config.unloaded_parameters;

        let mut notes =
            Vec::from_iter(defects::preallocated_by_dense(config, dtype, cx.batch_size)?);
        if cx.precision == Precision::Native {
            notes.push(Note::remark(format!("its format is {}", dtype.as_str())));
        }
        // It puts the values into its cache as a strided view, which the cache rejects.
        let has_strided_values =
            config.model_type == "gemma3_text" && config.size("num_key_value_heads")? > 1;
        let no_prompt_reason = has_strided_values.then_some(
            "with several key-value heads, candle's dense Gemma 3 fails on a prompt of more than one \
             token; use a quantized precision, or `prompt_tokens = 1`",
        );
        Ok(Self {
            decoder,
            footprint,
            vocabulary,
            context_limit,
            bytes_per_token,
            no_prompt_reason,
            continues_prompts: match config.model_type.as_str() {
                "phi" | "gemma3_text" => false,
                // It joins the two halves of such a mask in different types.
                "qwen2" => dtype == DType::F32,
                _ => true,
            },
            notes,
            defects: defects::of_dense(config, dtype, &cx.device)?,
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
        check_rotary_width(config)?;
        reject_flags(config, &["attention_bias", "mlp_bias", "qk_layernorm"])?;
        let (header, mut reader) = quantize::as_gguf(family, config, checkpoint, format)?;
        gguf::check_attention(&header, family)?;

        let mut conversion_notes = Vec::new();
        if !gguf::all_matrices_have_format(&header, format) {
            conversion_notes.push(Note::remark(format!(
                "some rows hold no whole blocks of {}, so its matrices are {}",
                cx.precision,
                gguf::describe_formats(&header)
            )));
        }

        let mut model = Self::from_gguf(family, header, &mut reader, context_length, cx)?;
        model.notes.extend(conversion_notes);
        model.defects.extend(defects::of_conversion(config)?);
        // Phi-2's loader needs a head, so a tied one is a second copy of the embedding.
        if family.architecture == "phi2" && config.is_true("tie_word_embeddings") {
            model.footprint.parameters -= (model.vocabulary * config.size("hidden_size")?) as u64;
        }
        model.footprint.parameters += config.unloaded_parameters;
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
        let mut notes = vec![Note::remark(
            "candle holds the embedding table in f32, beside the stored weights",
        )];
        notes.extend(defects::preallocated_by_quantized(family, &header, cx.batch_size));
        let defects = defects::of_quantized(family, &header);
        // It passes each item's last position to its head as a view. With several items of several
        // tokens that view is strided, which the GPU's quantized kernels reject.
        let no_prompt_reason = (!cx.device.is_cpu() && cx.batch_size > 1).then_some(
            "on a GPU, candle's quantized decoders take a prompt of several tokens only at batch 1",
        );

        if cx.device.is_cpu() {
            heap::expect(footprint.bytes);
        }
        let decoder = if cx.count_only {
            let mut reader = gguf::NoOpReader::new(&header);
            (family.build_quantized)(header, &mut reader, &cx.device)?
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
            no_prompt_reason,
            continues_prompts: family.architecture != "gemma3",
            notes,
            defects,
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
