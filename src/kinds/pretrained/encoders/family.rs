//! What a family of encoder has to provide.

use candle_core::Tensor;
use candle_nn::VarBuilder;
use serde_json::Value;

use crate::kinds::pretrained::config::Config;
use crate::recorder::Failure;

pub struct Family {
    /// The family's name in a `config.json`.
    pub model_type: &'static str,
    /// The default config of `transformers`, which leaves default values out of some files.
    pub defaults: fn() -> Value,
    pub build: fn(&Config, VarBuilder<'static>) -> Result<Encoder, Failure>,
}

/// What one item of a model's batch consists of.
pub enum Input {
    /// A sequence of token ids, each below `vocabulary`.
    Tokens { vocabulary: usize, max_length: usize },
    /// A tensor of floats, such as an image or a spectrogram.
    Floats { shape: Vec<usize> },
}

impl Input {
    /// The input of a text model with this config.
    pub fn tokens(config: &Config) -> Result<Self, Failure> {
        let positions = config.get("max_position_embeddings").as_u64();
        let max_length = positions.map_or(usize::MAX, |positions| positions as usize);
        Ok(Self::Tokens { vocabulary: config.size("vocab_size")?, max_length })
    }
}

type ForwardFn = Box<dyn FnMut(&Tensor) -> candle_core::Result<Tensor>>;

/// A loaded model.
pub struct Encoder {
    forward: ForwardFn,
    pub input: Input,
    /// How many parameters `transformers` counts that candle's model does not load.
    pub unloaded_parameters: usize,
}

impl Encoder {
    pub fn new(
        input: Input,
        forward: impl FnMut(&Tensor) -> candle_core::Result<Tensor> + 'static,
    ) -> Self {
        Self { forward: Box::new(forward), input, unloaded_parameters: 0 }
    }

    pub fn forward(&mut self, batch: &Tensor) -> candle_core::Result<Tensor> {
        (self.forward)(batch)
    }
}
