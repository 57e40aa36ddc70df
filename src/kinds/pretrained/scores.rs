//! How well a model predicts a text, and how close it stays to a reference model in f32.

use candle_core::{DType, Device, Result, Tensor, bail};

use crate::domain::metric::Metric;
use crate::domain::record::Level;
use crate::domain::source::{Method, Source};
use crate::recorder::Recorder;

/// Sums over the tokens that have been scored.
#[derive(Default)]
pub struct Scores {
    tokens: f64,
    negative_log_likelihood: f64,
    /// How often the model and the reference had the same likeliest token.
    top1_matches: f64,
    kl_divergence: f64,
}

impl Scores {
    /// Scores one position of the text, after which `next_token` really came.
    pub fn add(
        &mut self,
        logits: &Tensor,
        reference_logits: &Tensor,
        next_token: u32,
    ) -> Result<()> {
        let model = log_probabilities(logits)?;
        let reference = log_probabilities(reference_logits)?;
        self.tokens += 1.0;
        self.negative_log_likelihood -= model[next_token as usize];
        if argmax(&model) == argmax(&reference) {
            self.top1_matches += 1.0;
        }
        self.kl_divergence += kl_divergence(&reference, &model);
        Ok(())
    }

    pub fn perplexity(&self) -> f64 {
        (self.negative_log_likelihood / self.tokens).exp()
    }

    fn top1_agreement(&self) -> f64 {
        self.top1_matches / self.tokens
    }

    fn mean_kl_divergence(&self) -> f64 {
        self.kl_divergence / self.tokens
    }

    /// Turns the scores into one point of a progressive model's curve: its quality with `loaded`
    /// fragments.
    pub fn at_level(&self, loaded: usize) -> Level {
        Level {
            loaded,
            perplexity: self.perplexity(),
            top1_agreement: self.top1_agreement(),
            kl_divergence: self.mean_kl_divergence(),
        }
    }

    /// Reports the perplexity. With `has_reference`, also reports the distance from the reference.
    pub fn report(&self, has_reference: bool, out: &mut Recorder) -> Result<()> {
        if !self.perplexity().is_finite() {
            bail!(
                "its output on the text is not finite; in f16, that means an overflow, so try bf16"
            );
        }
        let source =
            Source::new(Method::Computed, "on `text`, over each window's tokens after the first");
        out.metric(Metric::Perplexity, self.perplexity(), source);
        if has_reference {
            let source = Source::new(
                Method::Computed,
                "on `text`, against the same weights in f32 on the CPU",
            );
            out.metric(Metric::Top1Agreement, self.top1_agreement(), source.clone());
            out.metric(Metric::KlDivergence, self.mean_kl_divergence(), source);
        }
        Ok(())
    }
}

fn log_probabilities(logits: &Tensor) -> Result<Vec<f64>> {
    let logits = logits.to_device(&Device::Cpu)?.to_dtype(DType::F64)?.flatten_all()?;
    candle_nn::ops::log_softmax(&logits, 0)?.to_vec1()
}

fn argmax(values: &[f64]) -> Option<usize> {
    (0..values.len()).max_by(|&a, &b| values[a].total_cmp(&values[b]))
}

/// KL(P ‖ Q), from the logarithms of both distributions.
fn kl_divergence(log_p: &[f64], log_q: &[f64]) -> f64 {
    log_p.iter().zip(log_q).map(|(log_p, log_q)| log_p.exp() * (log_p - log_q)).sum()
}
