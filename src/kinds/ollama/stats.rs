//! The token counts and times that Ollama reports for one generation.

use serde_json::Value;

use crate::domain::metric::Metric;
use crate::domain::source::{Method, Source};
use crate::recorder::{Failure, Recorder};

const NANOSECONDS_PER_SECOND: f64 = 1e9;

#[derive(Clone, Copy, Default)]
pub struct GenerationStats {
    pub prompt_tokens: u64,
    prompt_seconds: f64,
    pub new_tokens: u64,
    /// The time for the new tokens after the first.
    decode_seconds: f64,
}

impl GenerationStats {
    /// Reads the reply to a request for `requested_tokens` new tokens, and checks its figures.
    pub fn from_reply(reply: &Value, requested_tokens: u64) -> Result<Self, Failure> {
        if reply["done"] != true {
            return Err(untrusted_reply("it is not marked as done"));
        }
        let prompt_tokens = positive_field(reply, "prompt_eval_count")?;
        let prompt_seconds = seconds_field(reply, "prompt_eval_duration")?;

        // The model may stop early, but a decode speed takes two tokens.
        let new_tokens = positive_field(reply, "eval_count")?;
        if new_tokens > requested_tokens || new_tokens < requested_tokens.min(2) {
            return Err(untrusted_reply(&format!(
                "it generated {new_tokens} of {requested_tokens} tokens; \
                 try a prompt that the model continues"
            )));
        }
        let decode_seconds =
            if new_tokens > 1 { seconds_field(reply, "eval_duration")? } else { 0.0 };
        Ok(Self { prompt_tokens, prompt_seconds, new_tokens, decode_seconds })
    }

    /// Rejects times that are far longer than the request took by our own clock.
    pub fn check_against_clock(&self, request_seconds: f64) -> Result<(), Failure> {
        if self.prompt_seconds + self.decode_seconds > 2.0 * request_seconds + 1.0 {
            return Err(untrusted_reply("it reports more time than the request took"));
        }
        Ok(())
    }

    /// Reports one sample of the first token's latency, and one of each speed.
    pub fn report_samples(&self, out: &mut Recorder) {
        let source = "by Ollama, as its time for the prompt";
        sample(Metric::FirstTokenLatency, self.prompt_seconds, source, out);

        let prefill_speed = self.prompt_tokens as f64 / self.prompt_seconds;
        let source = "by Ollama, as its prompt tokens over their time";
        sample(Metric::PrefillTps, prefill_speed, source, out);

        if self.new_tokens > 1 {
            let decode_speed = (self.new_tokens - 1) as f64 / self.decode_seconds;
            let source = "by Ollama, as its tokens after the first over their time";
            sample(Metric::DecodeTps, decode_speed, source, out);
        }
    }
}

fn sample(metric: Metric, value: f64, source: &'static str, out: &mut Recorder) {
    out.sample(|| metric.measured(value, Source::new(Method::Reported, source)));
}

fn positive_field(reply: &Value, name: &str) -> Result<u64, Failure> {
    match reply[name].as_u64() {
        Some(value) if value > 0 => Ok(value),
        _ => Err(untrusted_reply(&format!("it has no `{name}` above 0"))),
    }
}

fn seconds_field(reply: &Value, name: &str) -> Result<f64, Failure> {
    let nanoseconds = positive_field(reply, name)?;
    Ok(nanoseconds as f64 / NANOSECONDS_PER_SECOND)
}

fn untrusted_reply(reason: &str) -> Failure {
    Failure::crashed(format!("Ollama's reply cannot be trusted: {reason}"))
}
