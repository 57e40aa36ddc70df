//! What streaming would cost a model that is too big for a card. A calculation, not a measurement.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::domain::case::Precision;
use crate::domain::metric::Metric;
use crate::domain::param_error::ParamError;
use crate::domain::preset::{self, Preset};
use crate::domain::source::{Method, Source};
use crate::domain::units::{Unit, bytes, seconds};
use crate::model::layers::quantized_format;
use crate::recorder::Recorder;

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Project {
    /// The model's parameters, such as 70e9.
    parameters: f64,
    /// The card's preset.
    gpu: String,
    /// How its weights are stored. Without it, `int4`.
    precision: Option<Precision>,
}

/// Bytes and operations per second.
#[derive(Clone, Copy)]
pub struct Rates {
    pub link: f64,
    pub memory: f64,
    pub flops: f64,
}

/// What a case found.
pub struct Measured {
    pub link: f64,
    pub flops: f64,
    /// Of the transfer that compute left room for, the share that it did hide.
    pub overlap: f64,
    pub is_on_a_card: bool,
    pub tokens: f64,
}

struct Step {
    compute: f64,
    transfer: f64,
    slowdown: f64,
    tokens_to_hide: f64,
}

impl Project {
    pub fn card(&self) -> Result<&'static Preset, ParamError> {
        if self.precision == Some(Precision::Native) {
            return Err(ParamError::new("project", "name the precision of its weights"));
        } else if self.parameters < 1e6 {
            return Err(ParamError::new(
                "project",
                "`parameters` is the whole count, such as 70e9 for a 70B model",
            ));
        }
        let names = || preset::names().collect::<Vec<_>>().join(", ");
        preset::find(&self.gpu)
            .ok_or_else(|| ParamError::new("project", format!("`gpu` is one of {}", names())))
    }

    fn weight_bytes(&self) -> f64 {
        let precision = self.precision.unwrap_or(Precision::Int4);
        let dense = if precision == Precision::F32 { 4.0 } else { 2.0 };
        self.parameters
            * quantized_format(precision)
                .map_or(dense, |format| format.type_size() as f64 / format.block_size() as f64)
    }

    fn step(&self, streamed: f64, rates: Rates, measured: &Measured) -> Step {
        let (reading, per_token) =
            (self.weight_bytes() / rates.memory, 2.0 * self.parameters / rates.flops);
        let (compute, transfer) = (reading.max(per_token * measured.tokens), streamed / rates.link);
        Step {
            compute,
            transfer,
            slowdown: (compute + transfer - measured.overlap * compute.min(transfer)) / compute,
            tokens_to_hide: if transfer <= reading { 1.0 } else { (transfer / per_token).ceil() },
        }
    }

    pub fn report(&self, measured: &Measured, out: &mut Recorder) {
        let Ok(card) = self.card() else { return };
        let (weights, rate) =
            (self.weight_bytes(), |per_second: f64| Unit::Ratio.format(per_second / 1e9));
        // Every byte of the card goes to weights, which is as kind to streaming as can be.
        let streamed = (weights - (card.memory - card.overhead) as f64).max(0.0);
        // A disk says nothing about PCIe.
        let (link, whose) = if measured.is_on_a_card {
            (measured.link, "the measured")
        } else {
            (card.link, "its PCIe link's peak of")
        };
        let step = self.step(
            streamed,
            Rates { link, memory: card.bandwidth, flops: card.flops },
            measured,
        );
        out.metric(
            Metric::ProjectedSlowdown,
            step.slowdown,
            Source::new(Method::Projected, "(C + T - overlap × min(C, T)) / C, where C = max(weights / bandwidth, 2 × parameters × tokens / peak operations) \
             is the step if all fitted, T = the weights that do not fit / link speed, and the overlap is measured"),
        );
        out.metric(
            Metric::TokensToHide,
            step.tokens_to_hide,
            Source::new(
                Method::Projected,
                "the fewest tokens per step for which that C is at least T",
            ),
        );
        out.note(format_args!(
            "a projection, not a measurement: of {} of weights, {} do not fit the {}. At {whose} {} GB/s, T is {}; at its {} GB/s and {} \
             GFLOP/s, C is {}. With the measured overlap of {}, a step takes {} times as long, and transfer could hide from {} tokens per step",
            bytes(weights as u64),
            bytes(streamed as u64),
            card.title,
            rate(link),
            seconds(step.transfer),
            rate(card.bandwidth),
            rate(card.flops),
            seconds(step.compute),
            Unit::Fraction.format(measured.overlap),
            Unit::Ratio.format(step.slowdown),
            step.tokens_to_hide,
        ));
        let own = self.step(
            streamed,
            Rates { link: measured.link, memory: f64::INFINITY, flops: measured.flops },
            measured,
        );
        out.note(format_args!(
            "for a device with this case's own measured rates, {} GB/s of transfer and {} GFLOP/s, the same formula gives {} times; slow compute hides much, so that says nothing about the card",
            rate(measured.link),
            rate(measured.flops),
            Unit::Ratio.format(own.slowdown),
        ));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_formula_gives_the_figures_worked_out_by_hand() {
        // 100 GB of weights are read in 0.1 s, 20 GB cross the link in 2 s, and a token takes 10 ms.
        let project =
            Project { parameters: 50e9, gpu: String::new(), precision: Some(Precision::F16) };
        let rates = Rates { link: 1e10, memory: 1e12, flops: 1e13 };
        let step = |tokens, overlap| {
            project.step(
                20e9,
                rates,
                &Measured { link: 0.0, flops: 0.0, overlap, is_on_a_card: false, tokens },
            )
        };
        assert_eq!(
            [step(1.0, 0.0), step(1.0, 1.0), step(200.0, 0.5), step(400.0, 1.0)]
                .map(|step| step.slowdown),
            [21.0, 20.0, 1.5, 1.0]
        );
        assert_eq!(step(1.0, 1.0).tokens_to_hide, 200.0);
    }
}
