//! The `pretrained` kind: a candle-transformers model, from a checkpoint or from its config alone.

pub mod checkpoint;
pub mod config;
mod decoders;
mod encoders;
mod forward;
pub mod generation;
pub mod gguf;
pub mod language;
mod layout;
mod quantize;
#[cfg(feature = "cli")]
pub mod source;
#[cfg(all(test, feature = "cli"))]
mod tests;
pub mod text;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::config::Config;
use super::kind::{Kind, Loaded, Prepared};
use super::params;
use crate::domain::case;
use crate::domain::catalog::Capabilities;
use crate::domain::metric::Metric;
use crate::domain::param_error::ParamError;
use crate::domain::traits::{KindTraits, Preparation};
use crate::model::size::{Size, size};
use crate::model::{Context, Footprint};
use crate::recorder::{Failure, Recorder};

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Params {
    /// A folder, a `.gguf` file, a bare `config.json` for seeded weights, or else a hub id.
    source: String,
    /// The GGUF file to take from a hub repository or a folder.
    file: Option<String>,
    /// The hub's branch, tag or commit. Without it, `main`.
    revision: Option<String>,
    /// A `tokenizer.json`, its folder or a hub id, in place of the source's own.
    tokenizer: Option<String>,
    /// The text to start from.
    prompt: Option<String>,
    /// In place of a prompt, this many seeded tokens. With neither, 32.
    prompt_tokens: Option<Size>,
    /// How many tokens a decoder generates. It never stops early.
    #[serde(default = "default_new_tokens")]
    pub new_tokens: Size,
    /// A text file, on which to compute perplexity and the distance from f32.
    text: Option<String>,
    /// The window for `text` (512), or the length of an encoder's input (128).
    pub seq_len: Option<Size>,
    #[serde(default)]
    #[schemars(skip)]
    pub found: Found,
}

const PROMPT_TOKENS: usize = 32;

fn default_new_tokens() -> Size {
    size(32)
}

/// What getting ready made of the params. Every path is absolute.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Found {
    /// `config.json`, or the GGUF file. For a prediction, that may be only its header.
    pub model: PathBuf,
    /// The safetensors files; none for seeded weights.
    pub shards: Vec<PathBuf>,
    /// Absent where a GGUF file's own is used, or none is needed.
    tokenizer: Option<PathBuf>,
    pub prompt: Option<Vec<u32>>,
    pub text: Option<PathBuf>,
}

impl Found {
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = vec![self.model.clone()];
        files.extend(self.shards.iter().cloned());
        files.extend(self.tokenizer.clone());
        files.extend(self.text.clone());
        files
    }
}

impl Params {
    pub fn is_gguf(&self) -> bool {
        self.file.as_ref().unwrap_or(&self.source).to_lowercase().ends_with(".gguf")
    }

    pub fn prompt_length(&self) -> usize {
        self.found
            .prompt
            .as_ref()
            .map(Vec::len)
            .or(self.prompt_tokens.map(Size::get))
            .unwrap_or(PROMPT_TOKENS)
    }

    /// The most tokens that a decoder has to hold, while it generates or is scored.
    pub fn longest_context(&self) -> usize {
        let window = self.seq_len.filter(|_| self.text.is_some()).map_or(0, Size::get);
        self.prompt_length().saturating_add(self.new_tokens.get()).max(window)
    }
}

pub struct Pretrained;

impl Kind for Pretrained {
    type Params = Params;
    const TRAITS: KindTraits = KindTraits {
        is_pretrained: true,
        preparation: Preparation::Per(&[
            "source",
            "file",
            "revision",
            "tokenizer",
            "prompt",
            "text",
        ]),
        ..KindTraits::PLAIN
    };

    fn properties() -> Map<String, Value> {
        params::properties::<Params>()
    }

    fn parse(given: &case::Params) -> Result<Params, ParamError> {
        let params: Params = params::parse(given)?;
        if params.source.trim().is_empty() {
            Err(ParamError::new("source", "name a folder, a file or a hub id"))
        } else if params.prompt.is_some() && params.prompt_tokens.is_some() {
            Err(ParamError::new("prompt_tokens", "give either `prompt` or `prompt_tokens`"))
        } else if params.prompt.as_deref() == Some("") {
            Err(ParamError::new("prompt", "a model needs at least one token to start from"))
        } else if params.file.is_some() && !params.is_gguf() {
            Err(ParamError::new(
                "file",
                "it names a `.gguf` file; safetensors are found without it",
            ))
        } else if params.text.is_some() && params.seq_len == Some(size(1)) {
            Err(ParamError::new("seq_len", "a window needs two tokens, as its first is not scored"))
        } else {
            Ok(params)
        }
    }

    fn describe(params: &Params) -> Capabilities {
        let mut own = vec![Metric::ContextMemory, Metric::BandwidthTps, Metric::BandwidthShare];
        own.extend(params.text.is_some().then_some(Metric::Perplexity));
        if !params.is_gguf() {
            own.extend([Metric::OutputCosine, Metric::OutputError]);
            own.extend(
                params.text.iter().flat_map(|_| [Metric::Top1Agreement, Metric::KlDivergence]),
            );
        }
        let metrics =
            [&own[..], &Metric::OF_A_GENERATION, &Footprint::METRICS, &Metric::OF_EVERY_STEP];
        Capabilities { is_native: params.is_gguf(), ..Capabilities::inference(&metrics) }
    }

    #[cfg(feature = "cli")]
    fn prepare(
        params: &Params,
        request: &crate::domain::protocol::PrepareRequest,
        on_progress: super::kind::OnProgress,
    ) -> Result<Prepared, Failure> {
        let found = source::find(params, request, on_progress)?;
        params::found(&found, found.files())
    }

    fn load(params: &Params, cx: &Context, out: &mut Recorder) -> Loaded {
        if cx.mode == case::Mode::Training {
            return Err(Failure::unsupported(
                "candle-transformers' models drop gradients, so they cannot be trained",
            ));
        }
        if params.is_gguf() {
            return generation::load(params, None, cx, out);
        }
        let config = Config::read(&params.found.model)?;
        if params.found.shards.is_empty() && !cx.count_only {
            out.note(format_args!("the weights are seeded, so memory and speed are the model's, but its output is noise"));
        }
        config.notes.iter().for_each(|note| out.note(format_args!("{note}")));
        match encoders::find(&config.model_type) {
            Some(family) => {
                if params.text.is_some() {
                    out.note(format_args!("only a decoder is scored on a `text`"));
                }
                forward::load(params, family, config, cx)
            }
            None => generation::load(params, Some(config), cx, out),
        }
    }
}

/// Refuses more tokens than a model has positions for.
fn check_context(tokens: usize, limit: usize, whose: &str) -> Result<(), Failure> {
    if tokens > limit {
        return Err(Failure::unsupported(format!(
            "a context of {tokens} tokens is past {whose} limit of {limit}"
        )));
    }
    Ok(())
}
