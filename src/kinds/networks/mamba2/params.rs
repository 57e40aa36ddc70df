//! The params of `mamba2`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::size::{Size, size};

/// A mixer is this many times as wide inside as a token.
pub const EXPANSION: usize = 2;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Params {
    /// The width of a token.
    pub d_model: Size,
    /// Mamba-2 blocks.
    pub layers: Size,
    /// The size of the state that each channel keeps.
    pub d_state: Size,
    /// Channels per head. Must divide twice `d_model`.
    pub head_dim: Size,
    /// Tokens per item.
    pub seq_len: Size,
    /// Tokens per chunk of the scan. It changes memory and speed, not the result.
    pub chunk_size: Size,
}

impl Default for Params {
    fn default() -> Self {
        Self {
            d_model: size(256),
            layers: size(4),
            d_state: size(64),
            head_dim: size(64),
            seq_len: size(64),
            chunk_size: size(64),
        }
    }
}

impl Params {
    /// The number of channels inside a mixer.
    pub fn d_inner(&self) -> usize {
        self.d_model.get().saturating_mul(EXPANSION)
    }
}
