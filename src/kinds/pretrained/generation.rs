//! A decoder's step: a prompt, then greedy tokens, each read back to the host as a user's loop would.

use std::time::Instant;

use candle_core::{D, Device, Tensor};

use super::config::Config;
use super::language::LanguageModel;
use super::{Params, text};
use crate::domain::case::{Mode, Precision};
use crate::domain::metric::Metric;
use crate::domain::protocol::Message;
use crate::domain::record::Reading;
use crate::domain::source::{Method, Source};
use crate::kinds::kind::{Loaded, Workload};
use crate::kinds::quality;
use crate::meter::{bandwidth, heap};
use crate::model::size::Size;
use crate::model::{Context, Data, Footprint};
use crate::recorder::{Failure, Recorder};

const MAX_READINGS: usize = 32;

struct Generation {
    params: Params,
    config: Option<Config>,
    cx: Context,
    model: LanguageModel,
    /// `[batch, tokens]`.
    prompt: Tensor,
    /// Of the batch's first item, in the last step.
    generated: Vec<u32>,
    first_token_seconds: f64,
    decode_seconds: f64,
    has_stepped: bool,
}

/// The spec's prompt for every item of the batch, or else seeded tokens.
pub fn tokens(
    params: &Params,
    length: usize,
    vocabulary: usize,
    cx: &Context,
) -> Result<Tensor, Failure> {
    let Some(prompt) = &params.found.prompt else {
        return Ok(Data::new(0, cx).indices((cx.batch_size, length), vocabulary)?);
    };
    text::check_vocabulary(prompt, vocabulary)?;
    heap::expect((size_of_val(&prompt[..]) * cx.batch_size) as u64);
    Ok(Tensor::from_vec(prompt.repeat(cx.batch_size), (cx.batch_size, prompt.len()), &cx.device)?)
}

pub fn load(params: &Params, config: Option<Config>, cx: &Context, out: &mut Recorder) -> Loaded {
    let mut model =
        LanguageModel::load(&params.found, config.as_ref(), params.longest_context(), cx)?;
    // They hand the batch's last positions to the head as a strided view, which its kernels refuse.
    if model.is_quantized && !cx.device.is_cpu() && cx.batch_size > 1 && params.prompt_length() > 1
    {
        return Err(Failure::unsupported(
            "on a GPU, candle's quantized decoders take a prompt of several tokens only at batch 1",
        ));
    }
    std::mem::take(&mut model.notes).iter().for_each(|note| out.note(format_args!("{note}")));
    Ok(Box::new(Generation {
        prompt: tokens(params, params.prompt_length(), model.vocabulary, cx)?,
        generated: Vec::with_capacity(params.new_tokens.get()),
        params: params.clone(),
        config,
        cx: cx.clone(),
        model,
        first_token_seconds: 0.0,
        decode_seconds: 0.0,
        has_stepped: false,
    }))
}

impl Generation {
    /// Calls `after_token` with the number of tokens that the cache then holds.
    fn generate(
        &mut self,
        count: usize,
        mut after_token: impl FnMut(usize) -> candle_core::Result<()>,
    ) -> candle_core::Result<()> {
        let (start, mut input, mut offset) = (Instant::now(), self.prompt.clone(), 0);
        self.generated.clear();
        while self.generated.len() < count {
            let next = self.model.decoder.forward(&input, offset)?.argmax(D::Minus1)?;
            self.generated.push(next.to_vec1::<u32>()?[0]);
            if offset == 0 {
                self.first_token_seconds = start.elapsed().as_secs_f64();
            }
            (offset, input) = (offset + input.dim(1)?, next.unsqueeze(1)?);
            after_token(offset)?;
        }
        self.decode_seconds = start.elapsed().as_secs_f64() - self.first_token_seconds;
        Ok(())
    }

    /// A step that also reads the live bytes as the context grows.
    fn trace(&mut self, out: &mut Recorder) -> candle_core::Result<()> {
        let count = self.params.new_tokens.get();
        let (last, stride) = (self.prompt.dim(1)? + count - 1, count.div_ceil(MAX_READINGS));
        let (mut readings, mut taken) = ([Reading { step: 0, bytes: 0 }; 1 + MAX_READINGS], 1);
        self.generate(count, |held| {
            if (last - held).is_multiple_of(stride) {
                readings[taken] = Reading { step: held as u64, bytes: out.live()? };
                taken += 1;
            }
            Ok(())
        })?;
        self.model.decoder.reset();
        readings[0].bytes = out.live()?;
        let cached = readings[taken - 1].bytes.saturating_sub(readings[0].bytes);
        out.metered(
            Metric::ContextMemory,
            cached as f64,
            "what forgetting the context frees, after the last token",
        );
        out.send(|| Message::Context(readings[..taken].into()));
        Ok(())
    }

    /// The same weights in f32, on the CPU. Absent for a GGUF file, and where this is that model.
    fn reference(&self) -> Result<Option<LanguageModel>, Failure> {
        let is_itself = self.cx.precision == Precision::F32 && self.cx.device.is_cpu();
        let exact = Context::new(&Device::Cpu, Precision::F32, Mode::Inference, 1);
        let config = self.config.as_ref().filter(|_| !is_itself);
        config
            .map(|config| LanguageModel::load(&self.params.found, Some(config), 1, &exact))
            .transpose()
    }
}

impl Workload for Generation {
    fn footprint(&self) -> Option<Footprint> {
        Some(self.model.size.clone())
    }

    fn step(&mut self, out: &mut Recorder) -> Result<(), Failure> {
        if !std::mem::replace(&mut self.has_stepped, true) {
            return Ok(self.trace(out)?);
        }
        // A later step can only add the first one's workspaces to the prompt's peak.
        let count = if self.cx.count_only { 1 } else { self.params.new_tokens.get() };
        self.generate(count, |_| Ok(()))?;
        self.model.decoder.reset();
        Ok(())
    }

    fn sample(&mut self, _: f64, out: &mut Recorder) -> Result<(), Failure> {
        let (first, decoded) =
            (self.first_token_seconds, (self.generated.len() - 1) * self.cx.batch_size);
        out.sample(|| {
            Metric::FirstTokenLatency.measured(
                first,
                Source::new(Method::Timed, "from the prompt to its first token on the host"),
            )
        });
        let speed = self.prompt.elem_count() as f64 / first;
        out.sample(|| {
            Metric::PrefillTps.measured(
                speed,
                Source::new(
                    Method::Timed,
                    "the batch's prompt tokens, over the first token's latency",
                ),
            )
        });
        if decoded > 0 {
            let speed = decoded as f64 / self.decode_seconds;
            out.sample(|| {
                Metric::DecodeTps.measured(
                    speed,
                    Source::new(
                        Method::Timed,
                        "the batch's tokens after the first, over their time",
                    ),
                )
            });
        }
        Ok(())
    }

    fn compare(mut self: Box<Self>, out: &mut Recorder) -> Result<(), Failure> {
        let tokens_per_second =
            bandwidth::measure(&self.cx.device)? / self.model.bytes_per_token as f64;
        let source = Source::new(
            Method::Derived,
            "the device's measured memory bandwidth, over the weights that each token reads",
        );
        out.metric(Metric::BandwidthTps, tokens_per_second * self.cx.batch_size as f64, source);

        let (found, is_gguf) = (&self.params.found, self.config.is_none());
        let tokenizer = (found.prompt.is_some() || found.text.is_some())
            .then(|| text::tokenizer(found))
            .transpose()?;
        if let Some(tokenizer) = tokenizer.as_ref().filter(|_| found.prompt.is_some()) {
            let continuation = tokenizer.decode(&self.generated, false).unwrap_or_default();
            out.note(format_args!("it continues {:?}", format!("{continuation:.1000}")));
        }
        // The f32 model can be many times the size of this one, so it is loaded only for a `text`.
        let (Some(tokenizer), Some(path)) = (&tokenizer, &found.text) else { return Ok(()) };
        let (tokens, mut reference) = (text::tokens_of(path, tokenizer)?, self.reference()?);
        text::check_vocabulary(&tokens, self.model.vocabulary)?;
        let window = self.params.seq_len.map_or(text::WINDOW.min(self.model.limit), Size::get);
        let device = self.cx.device.clone();
        let mut scores = text::Scores::default();
        for window in tokens.chunks(window) {
            for (offset, pair) in window.windows(2).enumerate() {
                let logits = |model: &mut LanguageModel, device| {
                    model.decoder.forward(&Tensor::new(&[[pair[0]]], device)?, offset)
                };
                let own = logits(&mut self.model, &device)?;
                let exact =
                    reference.as_mut().map(|model| logits(model, &Device::Cpu)).transpose()?;
                scores.add(&own, exact.as_ref().unwrap_or(&own), pair[1])?;
            }
            reference.iter_mut().chain([&mut self.model]).for_each(|model| model.decoder.reset());
        }
        scores.report(!is_gguf, out)?;
        if !is_gguf {
            let prompt = self.prompt.narrow(0, 0, 1)?;
            let own = self.model.decoder.forward(&prompt, 0)?;
            let exact = reference
                .map(|mut model| model.decoder.forward(&prompt.to_device(&Device::Cpu)?, 0))
                .transpose()?;
            quality::report_error(&own, exact.as_ref().unwrap_or(&own), out)?;
        }
        Ok(())
    }
}
