//! Compares a progressive model with the reference: the same checkpoint, whole and in f32.

use candle_core::{D, Device, Tensor};
use tokenizers::Tokenizer;

use super::model::ProgressiveModel;
use super::params::Params;
use crate::domain::case::{Mode, Precision};
use crate::domain::protocol::Message;
use crate::domain::record::Arrival;
use crate::kinds::pretrained::language::LanguageModel;
use crate::kinds::pretrained::scores::Scores;
use crate::kinds::pretrained::text;
use crate::model::Context;
use crate::recorder::{Failure, Recorder};

/// Windows of a text are scored together, up to this many tokens at a time.
const MAX_TOKENS_PER_BATCH: usize = 1024;
/// The text is scored after each eighth of the fragments.
const SCORED_LEVELS: usize = 8;
/// How many generated tokens are compared and reported, at most.
const MAX_ARRIVALS: usize = 1000;

/// The quality on the text with one number of fragments.
struct ScoredLevel {
    loaded: usize,
    scores: Scores,
}

/// Reports each generated token beside the reference's choice, and the quality on the text if any.
pub fn report(progressive: &mut ProgressiveModel, out: &mut Recorder) -> Result<(), Failure> {
    let found = progressive.params.model.found.clone();
    let reference_cx = Context::new(&Device::Cpu, Precision::F32, Mode::Inference, 1);
    let mut reference = LanguageModel::load(&found, Some(&progressive.config), 1, &reference_cx)?;
    let has_tokenizer = found.prompt.is_some() || found.text.is_some();
    let tokenizer = if has_tokenizer { Some(text::load_tokenizer(&found)?) } else { None };

    let arrivals = compare_generated_tokens(progressive, &mut reference, tokenizer.as_ref())?;
    out.send(|| Message::Arrivals(arrivals));

    if let Some(path) = &found.text
        && let Some(tokenizer) = &tokenizer
    {
        let tokens = text::tokenize_file(path, tokenizer)?;
        text::check_vocabulary(&tokens, progressive.model.vocabulary)?;
        let levels = score_text(progressive, &mut reference, &tokens)?;
        report_levels(&levels, out)?;
    }
    Ok(())
}

/// Feeds the generated tokens to the reference, to find what it would have chosen at each one.
fn compare_generated_tokens(
    progressive: &ProgressiveModel,
    reference: &mut LanguageModel,
    tokenizer: Option<&Tokenizer>,
) -> candle_core::Result<Vec<Arrival>> {
    let mut arrivals = Vec::new();
    let mut input = progressive.prompt.to_device(&Device::Cpu)?;
    let mut position = 0;
    for token in progressive.generated.iter().take(MAX_ARRIVALS) {
        let expected = {
            let logits = reference.decoder.forward(&input, position)?;
            logits.argmax(D::Minus1)?.to_vec1::<u32>()?[0]
        };
        arrivals.push(Arrival {
            loaded: token.loaded,
            token: token_text(token.id, tokenizer),
            expected: token_text(expected, tokenizer),
            agrees: token.id == expected,
        });
        position += input.dim(1)?;
        input = Tensor::new(&[[token.id]], &Device::Cpu)?;
    }
    reference.decoder.reset();
    Ok(arrivals)
}

/// A token's text, or its number as in `#42` if it cannot be decoded.
fn token_text(id: u32, tokenizer: Option<&Tokenizer>) -> String {
    let decoded = tokenizer.and_then(|tokenizer| tokenizer.decode(&[id], false).ok());
    decoded.unwrap_or_else(|| format!("#{id}"))
}

/// The rising numbers of fragments at which the text is scored: the first token's number, and then
/// each eighth of the fragments that arrives later.
fn levels_to_score(params: &Params) -> Vec<usize> {
    let first = params.initially_loaded();
    let mut levels = vec![first];
    if params.own.per_token == 0 {
        return levels;
    }
    for eighths in 1..=SCORED_LEVELS {
        let level = (eighths * params.fragment_count()).div_ceil(SCORED_LEVELS);
        if level > first && !levels.contains(&level) {
            levels.push(level);
        }
    }
    levels
}

/// Scores the text at each level. The text is cut into windows, each with a context of its own.
fn score_text(
    progressive: &mut ProgressiveModel,
    reference: &mut LanguageModel,
    tokens: &[u32],
) -> candle_core::Result<Vec<ScoredLevel>> {
    let mut levels: Vec<_> = levels_to_score(&progressive.params)
        .into_iter()
        .map(|loaded| ScoredLevel { loaded, scores: Scores::default() })
        .collect();
    let window_length = match progressive.params.model.seq_len {
        Some(length) => length.get(),
        None => text::DEFAULT_WINDOW_LENGTH.min(progressive.model.context_limit),
    };
    let windows: Vec<&[u32]> = tokens.chunks(window_length).collect();
    let windows_per_batch = (MAX_TOKENS_PER_BATCH / window_length).max(1);
    // The last window may be shorter, and then it cannot share a batch with the others.
    for equally_long in windows.chunk_by(|a, b| a.len() == b.len()) {
        for batch in equally_long.chunks(windows_per_batch) {
            score_batch(progressive, reference, batch, &mut levels)?;
        }
    }
    Ok(levels)
}

/// Adds a batch of equally long windows to the scores of every level.
fn score_batch(
    progressive: &mut ProgressiveModel,
    reference: &mut LanguageModel,
    batch: &[&[u32]],
    levels: &mut [ScoredLevel],
) -> candle_core::Result<()> {
    // A window's last token has no next token to predict.
    let positions = batch[0].len() - 1;
    let mut reference_logits = Vec::new();
    for position in 0..positions {
        reference_logits.push(next_token_logits(reference, batch, position, &Device::Cpu)?);
    }
    reference.decoder.reset();

    progressive.reset_matrices()?;
    for level in levels {
        progressive.load_fragments_up_to(level.loaded)?;
        for (position, expected) in reference_logits.iter().enumerate() {
            let actual =
                next_token_logits(&mut progressive.model, batch, position, &progressive.device)?;
            for (row, window) in batch.iter().enumerate() {
                let next_token = window[position + 1];
                level.scores.add(&actual.get(row)?, &expected.get(row)?, next_token)?;
            }
        }
        progressive.model.decoder.reset();
    }
    Ok(())
}

/// Feeds the model each window's token at `position`. Gives `[windows, vocabulary]`.
fn next_token_logits(
    model: &mut LanguageModel,
    batch: &[&[u32]],
    position: usize,
    device: &Device,
) -> candle_core::Result<Tensor> {
    let tokens = Tensor::from_iter(batch.iter().map(|window| window[position]), device)?;
    model.decoder.forward(&tokens.unsqueeze(1)?, position)
}

/// The first level gives the case's own metrics. All levels with a finite perplexity are listed.
fn report_levels(levels: &[ScoredLevel], out: &mut Recorder) -> candle_core::Result<()> {
    let has_reference = true;
    levels[0].scores.report(has_reference, out)?;
    let finite = levels
        .iter()
        .map(|level| level.scores.at_level(level.loaded))
        .filter(|level| level.perplexity.is_finite());
    out.send(|| Message::Levels(finite.collect()));
    Ok(())
}
