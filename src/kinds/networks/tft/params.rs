//! The params of `tft`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::domain::param_error::ParamError;
use crate::model::limits::{check_layers, check_time_steps};
use crate::model::size::{Size, size};

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Params {
    /// Variables that do not change over time.
    #[serde(rename = "static")]
    pub statics: Size,
    /// Variables that are known for the future too.
    pub known: Size,
    /// Variables that are observed only in the past.
    pub unknown: Size,
    /// The width of every layer.
    pub hidden: Size,
    /// Attention heads. Must divide `hidden`.
    pub heads: Size,
    /// Layers in each of the two LSTMs.
    pub layers: Size,
    /// Past time steps.
    pub seq_len: Size,
    /// Time steps to forecast.
    pub horizon: Size,
    /// Quantiles to forecast, spread evenly from 0.1 to 0.9; one alone is the median.
    pub quantiles: Size,
    /// The share of values dropped before each gate, in training.
    pub dropout: f64,
}

impl Default for Params {
    fn default() -> Self {
        Self {
            statics: size(5),
            known: size(10),
            unknown: size(210),
            hidden: size(256),
            heads: size(8),
            layers: size(3),
            seq_len: size(60),
            horizon: size(10),
            quantiles: size(3),
            dropout: 0.1,
        }
    }
}

impl Params {
    /// Refuses a count that would take a loop too long or too much memory.
    pub fn check_counts(&self) -> Result<(), ParamError> {
        for (key, count) in [
            ("static", self.statics),
            ("known", self.known),
            ("unknown", self.unknown),
            ("layers", self.layers),
            ("quantiles", self.quantiles),
        ] {
            check_layers(key, count.get())?;
        }
        let steps = self.seq_len.saturating_add(self.horizon.get()).get();
        let longer = if self.seq_len > self.horizon { "seq_len" } else { "horizon" };
        check_time_steps(longer, steps, "`seq_len` plus `horizon`")
    }

    /// The probability of each quantile that is forecast.
    pub fn quantile_levels(&self) -> Vec<f32> {
        let count = self.quantiles.get();
        if count == 1 {
            return vec![0.5];
        }
        (0..count).map(|index| 0.1 + 0.8 * index as f32 / (count - 1) as f32).collect()
    }
}
