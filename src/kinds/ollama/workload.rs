//! An Ollama model's workload, whose step is one request to generate tokens.

use serde_json::json;

use super::memory::measure_model_process;
use super::params::Params;
use super::server::Server;
use super::stats::GenerationStats;
use crate::domain::metric::{Measurement, Metric};
use crate::domain::source::{Method, Source};
use crate::domain::units::count;
use crate::kinds::kind::Workload;
use crate::model::{Context, ProcessLimits};
use crate::recorder::{Failure, Recorder};

/// Ollama answers a prompt that it has seen from its cache, so each request starts with the next of
/// these words. Like most first words, each of them is one token.
const FIRST_WORDS: [&str; 12] =
    ["The", "This", "That", "One", "Our", "My", "Your", "His", "Her", "Its", "Their", "A"];
/// A first word of up to this many letters is taken to be one token.
const MAX_ONE_TOKEN_LETTERS: usize = 8;
/// The context's length is a multiple of this.
const CONTEXT_LENGTH_STEP: u64 = 256;
const SPARE_CONTEXT_TOKENS: u64 = 16;
/// A `num_gpu` above any model's number of layers, so that all of them go on the card.
const ALL_LAYERS: u32 = 999;
/// How long the server keeps the model if the case is killed before it can unload it.
const KEEP_ALIVE: &str = "60s";

pub struct Generation {
    params: Params,
    limits: ProcessLimits,
    server: Server,
    /// The context that each request asks for, in tokens.
    context_length: u64,
    requests_sent: usize,
    last_step: GenerationStats,
    /// The path of the model's weights on the server, which identifies the model's process.
    model_file: Option<String>,
    may_be_loaded: bool,
}

impl Generation {
    /// Has the server load the model afresh, on the case's device.
    pub fn load(params: &Params, cx: &Context, out: &mut Recorder) -> Result<Self, Failure> {
        let server = Server::new(params.endpoint.as_deref())?;
        let info = server.model_info(&params.tag)?;
        if let Some(format) = &info.format {
            out.note(format_args!("its format is {format:.40}"));
        }
        if let Some(parameters) = info.parameters {
            let source = Source::new(Method::Reported, "by Ollama, from the model's header");
            out.metric(Metric::Parameters, parameters, source);
        }
        let mut generation = Self {
            params: params.clone(),
            limits: cx.limits.clone(),
            server,
            context_length: 0,
            requests_sent: 0,
            last_step: GenerationStats::default(),
            model_file: info.file,
            may_be_loaded: true,
        };
        // If the model is already loaded, its cache and its peak memory are someone else's.
        generation.unload();
        generation.load_with_smallest_context(info.context_limit.unwrap_or(u64::MAX), out)?;
        if generation.limits.card.is_some() {
            generation.check_model_is_on_card(out)?;
        }
        Ok(generation)
    }

    fn new_tokens(&self) -> u64 {
        self.params.new_tokens.get() as u64
    }

    /// Sends one request for `tokens` new tokens. The server loads the model if need be.
    fn generate(&mut self, tokens: u64) -> Result<GenerationStats, Failure> {
        let first_word = FIRST_WORDS[self.requests_sent % FIRST_WORDS.len()];
        let request = json!({
            "model": self.params.tag,
            "prompt": with_first_word(&self.params.prompt, first_word),
            "raw": true,
            "stream": false,
            "truncate": false,
            "keep_alive": KEEP_ALIVE,
            "options": {
                "num_predict": tokens,
                "num_thread": self.limits.threads,
                "num_gpu": if self.limits.card.is_some() { ALL_LAYERS } else { 0 },
                "num_ctx": self.context_length,
                "temperature": 0,
                "repeat_penalty": 1,
            },
        });
        self.requests_sent += 1;
        self.may_be_loaded = true;
        let reply = self.server.generate(&request)?;
        let stats = GenerationStats::from_reply(&reply, tokens)?;
        // This also catches a prompt that the server has truncated, since that fills the context.
        if stats.prompt_tokens.saturating_add(self.new_tokens()) > self.context_length {
            return Err(Failure::unsupported(format!(
                "the prompt and its new tokens are past the context's limit of {}",
                self.context_length
            )));
        }
        Ok(stats)
    }

    /// Loads the model with just enough context for the prompt and the new tokens.
    fn load_with_smallest_context(
        &mut self,
        context_limit: u64,
        out: &mut Recorder,
    ) -> Result<(), Failure> {
        // Only the server can count the prompt's tokens. No prompt has more tokens than bytes, so
        // the first request makes room for that many.
        let prompt_bytes = self.params.prompt.len() as u64;
        self.context_length = self.context_length_for(prompt_bytes).min(context_limit);
        let prompt_tokens = self.generate(1)?.prompt_tokens;

        let needed_length = self.context_length_for(prompt_tokens);
        if needed_length < self.context_length {
            self.context_length = needed_length;
            self.generate(1)?;
        }
        out.note(format_args!(
            "the prompt has {}; it opens with another word each time, to miss Ollama's cache",
            count(prompt_tokens as usize, "token")
        ));
        Ok(())
    }

    fn context_length_for(&self, prompt_tokens: u64) -> u64 {
        let tokens = prompt_tokens + self.new_tokens() + SPARE_CONTEXT_TOKENS;
        tokens.next_multiple_of(CONTEXT_LENGTH_STEP)
    }

    /// The server's sizes are only estimates, but they do tell where it put the model.
    fn check_model_is_on_card(&self, out: &mut Recorder) -> Result<(), Failure> {
        let Some(size) = self.server.loaded_size(&self.params.tag)? else { return Ok(()) };
        if size.bytes_on_card == 0 {
            return Err(Failure::unsupported(
                "this Ollama server runs the model on its CPU; \
                 pin the model with `device = \"cpu\"`",
            ));
        }
        if size.bytes_on_card < size.total_bytes {
            out.doubt(format_args!("Ollama keeps part of the model off the card"));
        }
        Ok(())
    }

    fn measure_process_memory(&self) -> Option<Measurement> {
        if !self.server.is_local {
            return None;
        }
        measure_model_process(self.model_file.as_deref()?, self.limits.card.as_deref())
    }

    fn unload(&mut self) {
        if self.may_be_loaded {
            self.may_be_loaded = false;
            // If this fails, the server still unloads the model once `KEEP_ALIVE` has passed.
            let _ = self.server.unload(&self.params.tag);
        }
    }
}

/// Puts `word` in place of the prompt's first word if that is likely one token, so that the number
/// of tokens stays the same. Otherwise it puts `word` in front.
fn with_first_word(prompt: &str, word: &str) -> String {
    let (first, rest) = prompt.split_at(prompt.find(' ').unwrap_or(prompt.len()));
    let is_one_token = first.len() <= MAX_ONE_TOKEN_LETTERS
        && first.chars().all(|character| character.is_ascii_alphabetic());
    if is_one_token { format!("{word}{rest}") } else { format!("{word} {prompt}") }
}

impl Drop for Generation {
    fn drop(&mut self) {
        self.unload();
    }
}

impl Workload for Generation {
    fn step(&mut self, _: &mut Recorder) -> Result<(), Failure> {
        self.last_step = self.generate(self.new_tokens())?;
        Ok(())
    }

    fn sample(&mut self, step_seconds: f64, out: &mut Recorder) -> Result<(), Failure> {
        self.last_step.check_against_clock(step_seconds)?;
        if self.last_step.new_tokens < self.new_tokens() {
            out.doubt(format_args!(
                "Ollama stopped early in some steps; \
                 their speeds count the tokens that it made, and their latency is short"
            ));
        }
        self.last_step.report_samples(out);
        Ok(())
    }

    fn finish(&mut self, out: &mut Recorder) {
        match self.measure_process_memory() {
            Some(measurement) => out.figure(|| measurement),
            None => out.note(format_args!(
                "its memory is unknown, as the model's process cannot be seen from here"
            )),
        }
        self.unload();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_short_plain_first_word_is_replaced() {
        assert_eq!(with_first_word("The capital is", "My"), "My capital is");
        assert_eq!(with_first_word("Hello", "My"), "My");
        assert_eq!(with_first_word("Unquestionably so", "My"), "My Unquestionably so");
        assert_eq!(with_first_word("1, 2, 3", "My"), "My 1, 2, 3");
    }
}
