//! Tokenizers, and how well a model predicts a text.

use std::path::Path;

use candle_core::quantized::gguf_file::Content;
use candle_core::quantized::tokenizer::TokenizerFromGguf;
use candle_core::{DType, Device, Tensor, bail};
use tokenizers::pre_tokenizers::{byte_level::ByteLevel, digits::Digits, sequence::Sequence};
use tokenizers::{PreTokenizerWrapper, Tokenizer};

use super::{Found, gguf};
use crate::domain::metric::Metric;
use crate::domain::record::Level;
use crate::domain::source::{Method, Source};
use crate::domain::text;
use crate::domain::units::MIB;
use crate::recorder::{Failure, Recorder};

/// The default length of a window.
pub const WINDOW: usize = 512;
const MAX_TEXT_BYTES: u64 = 64 * MIB;

pub fn tokenizer(found: &Found) -> Result<Tokenizer, Failure> {
    let loaded = match &found.tokenizer {
        Some(path) => Tokenizer::from_file(path)
            .map_err(|error| format!("cannot read {}: {error}", path.display())),
        None => {
            let content = gguf::read(&found.model, false)?;
            rebuild(&content).map_err(|error| {
                let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
                format!("the GGUF file's tokenizer cannot be rebuilt ({cause}); give `tokenizer`, or use `prompt_tokens`")
            })
        }
    };
    let mut tokenizer = loaded.map_err(Failure::refusal)?;
    tokenizer
        .with_padding(None)
        .with_truncation(None)
        .map_err(|error| Failure::refusal(error.to_string()))?;
    Ok(tokenizer)
}

/// Where candle does not know how a text is split, it puts a space before it, which llama.cpp does not.
fn rebuild(content: &Content) -> candle_core::Result<Tokenizer> {
    let mut tokenizer = Tokenizer::from_gguf(content)?;
    if let Some(PreTokenizerWrapper::ByteLevel(_)) = tokenizer.get_pre_tokenizer() {
        let splitter =
            content.metadata.get("tokenizer.ggml.pre").and_then(|name| name.to_string().ok());
        let digits = splitter.filter(|name| *name == "smollm").map(|_| Digits::new(true).into());
        let steps = digits.into_iter().chain([ByteLevel::new(false, true, true).into()]);
        tokenizer.with_pre_tokenizer(Some(Sequence::new(steps.collect())));
    }
    Ok(tokenizer)
}

pub fn encode(
    tokenizer: &Tokenizer,
    text: &str,
    with_special_tokens: bool,
) -> Result<Vec<u32>, Failure> {
    let encoding = tokenizer.encode_fast(text, with_special_tokens);
    Ok(encoding
        .map_err(|error| Failure::refusal(format!("the tokenizer failed: {error}")))?
        .get_ids()
        .into())
}

/// The file whole and untrimmed, without special tokens.
pub fn tokens_of(path: &Path, tokenizer: &Tokenizer) -> Result<Vec<u32>, Failure> {
    let refuse = |problem: String| {
        Failure::refusal(format!("cannot use the text {}: {problem}", path.display()))
    };
    let tokens = encode(tokenizer, &text::read(path, MAX_TEXT_BYTES).map_err(refuse)?, false)?;
    if tokens.len() < 2 { Err(refuse("it has fewer than two tokens".into())) } else { Ok(tokens) }
}

pub fn check_vocabulary(tokens: &[u32], vocabulary: usize) -> Result<(), Failure> {
    match tokens.iter().find(|&&token| token as usize >= vocabulary) {
        Some(token) => Err(Failure::crashed(format!(
            "the tokenizer gave token {token}, but the model has only {vocabulary}; it is another model's"
        ))),
        None => Ok(()),
    }
}

/// Sums over the tokens that have been scored.
#[derive(Default)]
pub struct Scores {
    count: f64,
    surprise: f64,
    agreements: f64,
    divergence: f64,
}

fn log_probabilities(logits: &Tensor) -> candle_core::Result<Vec<f64>> {
    let logits = logits.to_device(&Device::Cpu)?.to_dtype(DType::F64)?.flatten_all()?;
    candle_nn::ops::log_softmax(&logits, 0)?.to_vec1()
}

fn likeliest(values: &[f64]) -> Option<usize> {
    (0..values.len()).max_by(|&a, &b| values[a].total_cmp(&values[b]))
}

impl Scores {
    /// One position: the model's logits, those of f32, and the token that really came next.
    pub fn add(&mut self, own: &Tensor, exact: &Tensor, next: u32) -> candle_core::Result<()> {
        let (own, exact) = (log_probabilities(own)?, log_probabilities(exact)?);
        self.count += 1.0;
        self.surprise -= own[next as usize];
        self.agreements += f64::from(likeliest(&own) == likeliest(&exact));
        self.divergence += exact.iter().zip(&own).map(|(p, q)| p.exp() * (p - q)).sum::<f64>();
        Ok(())
    }

    pub fn perplexity(&self) -> f64 {
        (self.surprise / self.count).exp()
    }

    pub fn at_level(&self, loaded: usize) -> Level {
        Level {
            loaded,
            perplexity: self.perplexity(),
            top1_agreement: self.agreements / self.count,
            kl_divergence: self.divergence / self.count,
        }
    }

    pub fn report(&self, has_reference: bool, out: &mut Recorder) -> candle_core::Result<()> {
        if !self.perplexity().is_finite() {
            bail!(
                "its output on the text is not finite; in f16, that means an overflow, so try bf16"
            );
        }
        out.metric(
            Metric::Perplexity,
            self.perplexity(),
            Source::new(Method::Computed, "on `text`, over each window's tokens after the first"),
        );
        if has_reference {
            let source = Source::new(
                Method::Computed,
                "on `text`, against the same weights in f32 on the CPU",
            );
            out.metric(Metric::Top1Agreement, self.agreements / self.count, source.clone());
            out.metric(Metric::KlDivergence, self.divergence / self.count, source);
        }
        Ok(())
    }
}
