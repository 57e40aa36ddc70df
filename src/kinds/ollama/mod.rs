//! The `ollama` kind: one generation on a running server, on the same terms as `pretrained`.

pub mod server;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::server::Server;
use super::kind::{Kind, Loaded, Workload};
use super::params;
use crate::domain::case;
use crate::domain::catalog::Capabilities;
use crate::domain::metric::Metric;
use crate::domain::param_error::ParamError;
use crate::domain::source::{Method, Source};
use crate::domain::traits::KindTraits;
use crate::domain::units::count;
use crate::meter::nvml::Card;
use crate::model::size::{Size, size};
use crate::model::{Context, ProcessLimits};
use crate::recorder::{Failure, Recorder};
use crate::sys::processes;

/// Ollama answers a prompt that it has seen from its cache, so each step opens with another word.
/// Like most first words, each of these is one token.
const OPENERS: [&str; 12] =
    ["The", "This", "That", "One", "Our", "My", "Your", "His", "Her", "Its", "Their", "A"];
/// Contexts are asked for in multiples of this.
const CONTEXT_STEP: u64 = 256;
/// How long the server keeps the model if the case is killed before it can unload it.
const KEEP_ALIVE: &str = "60s";

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Params {
    /// The server. Without it, `OLLAMA_HOST`, or else port 11434 of this machine.
    endpoint: Option<String>,
    /// The model's name on the server.
    tag: String,
    /// The text to start from.
    #[serde(default = "default_prompt")]
    prompt: String,
    /// How many tokens to generate.
    #[serde(default = "default_new_tokens")]
    new_tokens: Size,
}

fn default_prompt() -> String {
    "The capital of France is".into()
}

fn default_new_tokens() -> Size {
    size(32)
}

/// What the server says of one generation.
#[derive(Clone, Copy, Default)]
struct Figures {
    prompt_tokens: u64,
    prompt_seconds: f64,
    tokens: u64,
    seconds: f64,
}

impl Figures {
    fn of(reply: &Value, wanted: u64) -> Result<Self, Failure> {
        let distrust =
            |why: String| Failure::crashed(format!("Ollama's reply cannot be trusted: {why}"));
        if reply["done"] != true {
            return Err(distrust("it is not marked as done".into()));
        }
        let field = |name: &str| {
            reply[name]
                .as_u64()
                .filter(|&value| value > 0)
                .ok_or_else(|| distrust(format!("it has no `{name}` above 0")))
        };
        let (prompt_tokens, prompt_seconds) =
            (field("prompt_eval_count")?, field("prompt_eval_duration")? as f64 / 1e9);
        let tokens = field("eval_count")?;
        if tokens > wanted || tokens < wanted.min(2) {
            return Err(distrust(format!(
                "it generated {tokens} of {wanted} tokens; try a prompt that the model continues"
            )));
        }
        let seconds = if tokens > 1 { field("eval_duration")? as f64 / 1e9 } else { 0.0 };
        Ok(Self { prompt_tokens, prompt_seconds, tokens, seconds })
    }
}

pub struct Ollama {
    params: Params,
    limits: ProcessLimits,
    server: Server,
    context: u64,
    requests: usize,
    last: Figures,
    /// The model's file on the server, by which its process is known.
    blob: Option<String>,
    is_loaded: bool,
}

impl Kind for Ollama {
    type Params = Params;
    const TRAITS: KindTraits = KindTraits::EXTERNAL;

    fn properties() -> Map<String, Value> {
        params::properties::<Params>()
    }

    fn parse(given: &case::Params) -> Result<Params, ParamError> {
        let params: Params = params::parse(given)?;
        if params.endpoint.as_deref().is_some_and(|endpoint| server::address(endpoint).is_none()) {
            return Err(ParamError::new(
                "endpoint",
                "write an address such as \"http://127.0.0.1:11434\"",
            ));
        }
        match [("tag", &params.tag), ("prompt", &params.prompt)]
            .iter()
            .find(|(_, text)| text.trim().is_empty())
        {
            Some((key, _)) => Err(ParamError::new(key, "it cannot be blank")),
            None => Ok(params),
        }
    }

    fn describe(_: &Params) -> Capabilities {
        Capabilities {
            is_native: true,
            ..Capabilities::inference(&[
                &[Metric::Parameters],
                &Metric::OF_A_GENERATION,
                &Metric::OF_A_PROGRAM,
            ])
        }
    }

    fn load(params: &Params, cx: &Context, out: &mut Recorder) -> Loaded {
        cx.only_inference("an Ollama model")?;
        if cx.batch_size > 1 {
            return Err(Failure::unsupported(
                "Ollama takes one prompt at a time, so its batch size is 1",
            ));
        }
        let server = Server::new(params.endpoint.as_deref())?;
        let about = server.ask("show", Some(&json!({ "model": params.tag })))?;
        if let Some(format) = about["details"]["quantization_level"].as_str() {
            out.note(format_args!("its format is {format:.40}"));
        }
        let info = &about["model_info"];
        if let Some(count) = info["general.parameter_count"].as_f64() {
            out.metric(
                Metric::Parameters,
                count,
                Source::new(Method::Reported, "by Ollama, from the model's header"),
            );
        }
        let limit = info[format!(
            "{}.context_length",
            info["general.architecture"].as_str().unwrap_or_default()
        )]
        .as_u64();
        let blob = about["modelfile"]
            .as_str()
            .and_then(|text| text.lines().find_map(|line| line.strip_prefix("FROM ")));
        let mut ollama = Self {
            params: params.clone(),
            limits: cx.limits.clone(),
            server,
            context: 0,
            requests: 0,
            last: Figures::default(),
            blob: blob.map(|path| path.trim().into()),
            is_loaded: true,
        };
        // Whatever an earlier user left in its cache or its peak goes first.
        ollama.unload();
        ollama.fit_context(limit.unwrap_or(u64::MAX), out)?;
        ollama.check_device(out)?;
        Ok(Box::new(ollama))
    }
}

impl Ollama {
    fn generate(&mut self, tokens: u64) -> Result<Figures, Failure> {
        let prompt = &self.params.prompt;
        let word = prompt
            .split(' ')
            .next()
            .filter(|word| word.len() <= 8 && word.chars().all(|c| c.is_ascii_alphabetic()));
        let rest = word.map_or(format!(" {prompt}"), |word| prompt[word.len()..].into());
        let request = json!({
            "model": self.params.tag,
            "prompt": format!("{}{rest}", OPENERS[self.requests % OPENERS.len()]),
            "raw": true,
            "stream": false,
            "truncate": false,
            "keep_alive": KEEP_ALIVE,
            "options": {
                "num_predict": tokens,
                "num_thread": self.limits.threads,
                "num_gpu": if self.limits.card.is_some() { 999 } else { 0 },
                "num_ctx": self.context,
                "temperature": 0,
                "repeat_penalty": 1,
            },
        });
        (self.requests, self.is_loaded) = (self.requests + 1, true);
        let figures = Figures::of(&self.server.ask("generate", Some(&request))?, tokens)?;
        // A prompt that was cut to fit fills the context.
        if figures.prompt_tokens.saturating_add(self.params.new_tokens.get() as u64) > self.context
        {
            return Err(Failure::unsupported(format!(
                "the prompt and its new tokens are past the context's limit of {}",
                self.context
            )));
        }
        Ok(figures)
    }

    /// Loads the model with just enough context. No prompt has more tokens than bytes, so a first
    /// request with that much room counts them safely.
    fn fit_context(&mut self, limit: u64, out: &mut Recorder) -> Result<(), Failure> {
        let new_tokens = self.params.new_tokens.get() as u64;
        let room =
            |tokens: u64| (tokens + new_tokens + 16).next_multiple_of(CONTEXT_STEP).min(limit);
        self.context = room(self.params.prompt.len() as u64);
        let prompt_tokens = self.generate(1)?.prompt_tokens;
        if room(prompt_tokens) < self.context {
            self.context = room(prompt_tokens);
            self.generate(1)?;
        }
        out.note(format_args!(
            "the prompt has {}; it opens with another word each time, to miss Ollama's cache",
            count(prompt_tokens as usize, "token")
        ));
        Ok(())
    }

    /// The server's sizes are estimates, but they do tell where it put the model.
    fn check_device(&self, out: &mut Recorder) -> Result<(), Failure> {
        if self.limits.card.is_none() {
            return Ok(());
        }
        let (running, tag) = (self.server.ask("ps", None)?, &self.params.tag);
        let is_ours =
            |model: &&Value| model["name"] == *tag || model["name"] == format!("{tag}:latest");
        let ours = running["models"].as_array().into_iter().flatten().find(is_ours);
        match ours.and_then(|model| model["size_vram"].as_u64().zip(model["size"].as_u64())) {
            Some((0, _)) => {
                return Err(Failure::unsupported(
                    "this Ollama server runs the model on its CPU; pin the model with `device = \"cpu\"`",
                ));
            }
            Some((on_card, all)) if on_card < all => {
                out.note(format_args!("Ollama keeps part of the model off the card"))
            }
            _ => {}
        }
        Ok(())
    }

    /// What the process that runs the model holds, if that is on this machine.
    fn process_memory(&self) -> Option<(u64, Source)> {
        let blob = self.blob.as_deref().filter(|_| self.server.is_local)?;
        let runs_it =
            |&id: &u32| processes::arguments(id).windows(2).any(|pair| pair == ["--model", blob]);
        let [process] = processes::all().filter(runs_it).collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(match &self.limits.card {
            Some(uuid) => (
                Card::find(uuid).ok()?.held_by(&[process])?,
                Source::new(
                    Method::Polled,
                    "NVML's figure for Ollama's model process, after the last step",
                ),
            ),
            None => (
                processes::peak_resident_set(process)?,
                Source::new(
                    Method::Counted,
                    "the kernel's peak resident set of Ollama's model process",
                ),
            ),
        })
    }

    fn unload(&mut self) {
        if std::mem::take(&mut self.is_loaded) {
            // If this fails, the server still unloads it when `KEEP_ALIVE` is over.
            let _ = self.server.ask(
                "generate",
                Some(&json!({ "model": self.params.tag, "keep_alive": 0, "stream": false })),
            );
        }
    }
}

impl Drop for Ollama {
    fn drop(&mut self) {
        self.unload();
    }
}

impl Workload for Ollama {
    fn step(&mut self, _: &mut Recorder) -> Result<(), Failure> {
        self.last = self.generate(self.params.new_tokens.get() as u64)?;
        Ok(())
    }

    fn sample(&mut self, step_seconds: f64, out: &mut Recorder) -> Result<(), Failure> {
        let Figures { prompt_tokens, prompt_seconds, tokens, seconds } = self.last;
        if prompt_seconds + seconds > 2.0 * step_seconds + 1.0 {
            return Err(Failure::crashed(
                "Ollama's reply cannot be trusted: it reports more time than the request took",
            ));
        }
        if tokens < self.params.new_tokens.get() as u64 {
            out.note(format_args!("Ollama stopped early in some steps; their speeds count the tokens that it made, and their latency is short"));
        }
        out.sample(|| {
            Metric::FirstTokenLatency.measured(
                prompt_seconds,
                Source::new(Method::Reported, "by Ollama, as its time for the prompt"),
            )
        });
        let speed = prompt_tokens as f64 / prompt_seconds;
        out.sample(|| {
            Metric::PrefillTps.measured(
                speed,
                Source::new(Method::Reported, "by Ollama, as its prompt tokens over their time"),
            )
        });
        if tokens > 1 {
            let speed = (tokens - 1) as f64 / seconds;
            out.sample(|| {
                Metric::DecodeTps.measured(
                    speed,
                    Source::new(
                        Method::Reported,
                        "by Ollama, as its tokens after the first over their time",
                    ),
                )
            });
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Recorder) {
        match self.process_memory() {
            Some((bytes, source)) => out.metric(Metric::ProcessMemory, bytes as f64, source),
            None => out.note(format_args!(
                "its memory is unknown, as the model's process cannot be seen from here"
            )),
        }
        self.unload();
    }
}
