//! What a family of decoder has to provide.

use std::io::{Read, Seek};

use candle_core::Device;
use candle_core::quantized::gguf_file::Content;
use candle_nn::VarBuilder;
use serde_json::Value;

use super::adapter::Decoder;
use crate::kinds::pretrained::config::Config;
use crate::kinds::pretrained::layout::Layout;
use crate::recorder::Failure;

/// Anything from which the tensors of a GGUF file can be read.
pub trait GgufReader: Read + Seek {}

impl<T: Read + Seek> GgufReader for T {}

pub type BuildResult = Result<Box<dyn Decoder>, Failure>;

pub struct Family {
    /// The family's name in a `config.json`.
    pub model_type: &'static str,
    /// The family's name in a GGUF file.
    pub architecture: &'static str,
    /// The default config of `transformers`, which leaves default values out of some files.
    pub defaults: fn() -> Value,
    pub build_dense: fn(&Config, VarBuilder) -> BuildResult,
    /// Builds the model from a GGUF file's header and a reader of its tensors.
    pub build_quantized: fn(Content, &mut dyn GgufReader, &Device) -> BuildResult,
    /// How to turn a checkpoint into a GGUF file, in order to quantize it.
    pub layout: Layout,
}
