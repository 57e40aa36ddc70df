//! Llama and Mistral, which are one architecture in a GGUF file.

use candle_core::quantized::gguf_file::Content;
use candle_core::{Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::{llama, mistral, quantized_llama};
use serde_json::{Value, json};

use super::adapter::adapt;
use super::family::{BuildResult, Family, GgufReader};
use crate::kinds::pretrained::checks::{reject_custom_head_dim, reject_flags};
use crate::kinds::pretrained::config::Config;
use crate::kinds::pretrained::layout;

pub const LLAMA: Family = Family {
    model_type: "llama",
    architecture: "llama",
    defaults: llama_defaults,
    build_dense: dense_llama,
    build_quantized: quantized_llama,
    layout: &[layout::EMBEDDING_AND_HEAD, layout::LLAMA],
};

pub const MISTRAL: Family = Family {
    model_type: "mistral",
    defaults: mistral_defaults,
    build_dense: dense_mistral,
    ..LLAMA
};

fn llama_defaults() -> Value {
    json!({
        "vocab_size": 32000,
        "hidden_size": 4096,
        "intermediate_size": 11008,
        "num_hidden_layers": 32,
        "num_attention_heads": 32,
        "max_position_embeddings": 2048,
        "rms_norm_eps": 1e-6,
        "rope_theta": 1e4,
    })
}

fn mistral_defaults() -> Value {
    json!({
        "vocab_size": 32000,
        "hidden_size": 4096,
        "intermediate_size": 14336,
        "num_hidden_layers": 32,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "max_position_embeddings": 131_072,
        "rms_norm_eps": 1e-6,
        "rope_theta": 1e4,
        "sliding_window": 4096,
    })
}

/// candle's dense Llama leaves its key-value cache to the caller.
struct LlamaWithCache {
    model: llama::Llama,
    cache: llama::Cache,
    empty_cache: llama::Cache,
}

impl LlamaWithCache {
    fn forward(&mut self, tokens: &Tensor, offset: usize) -> candle_core::Result<Tensor> {
        self.model.forward(tokens, offset, &mut self.cache)
    }

    fn reset(&mut self) {
        self.cache = self.empty_cache.clone();
    }
}

fn dense_llama(config: &Config, weights: VarBuilder) -> BuildResult {
    reject_flags(config, &["attention_bias", "mlp_bias"])?;
    reject_custom_head_dim(config, "candle's llama")?;
    let use_flash_attention = false;
    let use_kv_cache = true;
    let config = config.parse::<llama::LlamaConfig>()?.into_config(use_flash_attention);
    let empty_cache = llama::Cache::new(use_kv_cache, weights.dtype(), &config, weights.device())?;
    let model = llama::Llama::load(weights, &config)?;
    let model = LlamaWithCache { model, cache: empty_cache.clone(), empty_cache };
    Ok(adapt(model, LlamaWithCache::forward, LlamaWithCache::reset))
}

fn dense_mistral(config: &Config, weights: VarBuilder) -> BuildResult {
    use mistral::Model;
    let config = config.parse()?;
    let model = Model::new(&config, weights)?;
    Ok(adapt(model, Model::forward, Model::clear_kv_cache))
}

fn quantized_llama(header: Content, mut file: &mut dyn GgufReader, device: &Device) -> BuildResult {
    use quantized_llama::ModelWeights as Model;
    let model = Model::from_gguf(header, &mut file, device)?;
    Ok(adapt(model, Model::forward, Model::clear_kv_cache))
}
