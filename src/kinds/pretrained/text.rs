//! Loads a model's tokenizer, and turns text into tokens.

use std::path::Path;

use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::quantized::tokenizer::TokenizerFromGguf;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::pre_tokenizers::digits::Digits;
use tokenizers::pre_tokenizers::sequence::Sequence;
use tokenizers::{PreTokenizerWrapper, Tokenizer};

use super::found::Found;
use super::gguf;
use crate::domain::text;
use crate::domain::units::MIB;
use crate::recorder::Failure;

/// A text is scored in windows of this many tokens, unless `seq_len` says otherwise.
pub const DEFAULT_WINDOW_LENGTH: usize = 512;
const MAX_TEXT_BYTES: u64 = 64 * MIB;

/// Loads the model's tokenizer, set neither to pad nor to truncate.
pub fn load_tokenizer(found: &Found) -> Result<Tokenizer, Failure> {
    let mut tokenizer = match &found.tokenizer {
        Some(path) => read_tokenizer_json(path)?,
        None => read_gguf_tokenizer(&found.model)?,
    };
    tokenizer.with_padding(None);
    tokenizer.with_truncation(None).map_err(|error| Failure::refusal(error.to_string()))?;
    Ok(tokenizer)
}

fn read_tokenizer_json(path: &Path) -> Result<Tokenizer, Failure> {
    Tokenizer::from_file(path)
        .map_err(|error| Failure::refusal(format!("cannot read {}: {error}", path.display())))
}

/// Rebuilds the tokenizer that a GGUF file's header describes.
fn read_gguf_tokenizer(path: &Path) -> Result<Tokenizer, Failure> {
    let needs_weights = false;
    let header = gguf::read(path, needs_weights)?;
    let mut tokenizer = Tokenizer::from_gguf(&header).map_err(|error| {
        let message = error.to_string();
        let cause = message.lines().next().unwrap_or_default();
        Failure::refusal(format!(
            "the GGUF file's tokenizer cannot be rebuilt ({cause}); \
             give `tokenizer`, or use `prompt_tokens`"
        ))
    })?;
    // If candle does not know the file's pre-tokenizer, it falls back on a byte-level one that puts
    // a space before the text. llama.cpp adds no such space.
    if let Some(PreTokenizerWrapper::ByteLevel(_)) = tokenizer.get_pre_tokenizer() {
        tokenizer.with_pre_tokenizer(Some(llama_cpp_pre_tokenizer(&header)));
    }
    Ok(tokenizer)
}

/// A byte-level pre-tokenizer that splits a text as llama.cpp does.
fn llama_cpp_pre_tokenizer(header: &Content) -> Sequence {
    let mut steps = Vec::new();
    if let Some(Value::String(name)) = header.metadata.get("tokenizer.ggml.pre")
        && name == "smollm"
    {
        let individual_digits = true;
        steps.push(Digits::new(individual_digits).into());
    }
    let byte_level = ByteLevel::default().add_prefix_space(false).trim_offsets(true);
    steps.push(byte_level.use_regex(true).into());
    Sequence::new(steps)
}

pub fn encode(
    tokenizer: &Tokenizer,
    text: &str,
    add_special_tokens: bool,
) -> Result<Vec<u32>, Failure> {
    match tokenizer.encode_fast(text, add_special_tokens) {
        Ok(encoding) => Ok(encoding.get_ids().to_vec()),
        Err(error) => Err(Failure::refusal(format!("the tokenizer failed: {error}"))),
    }
}

/// The tokens of a whole text file, untrimmed and without special tokens.
pub fn tokenize_file(path: &Path, tokenizer: &Tokenizer) -> Result<Vec<u32>, Failure> {
    let cannot_use = |problem: &str| {
        Failure::refusal(format!("cannot use the text {}: {problem}", path.display()))
    };
    let text = text::read(path, MAX_TEXT_BYTES).map_err(|problem| cannot_use(&problem))?;
    let add_special_tokens = false;
    let tokens = encode(tokenizer, &text, add_special_tokens)?;
    if tokens.len() < 2 {
        return Err(cannot_use("it has fewer than two tokens"));
    }
    Ok(tokens)
}

/// Rejects a token that the model has no embedding for.
pub fn check_vocabulary(tokens: &[u32], vocabulary: usize) -> Result<(), Failure> {
    if let Some(token) = tokens.iter().find(|&&token| token as usize >= vocabulary) {
        return Err(Failure::crashed(format!(
            "the tokenizer gave token {token}, but the model has only {vocabulary}; \
             it is another model's"
        )));
    }
    Ok(())
}
