//! The families of decoder. Each is one adapter onto candle-transformers' dense and quantized models.

use std::io::{Read, Seek};

use candle_core::quantized::gguf_file::Content;
use candle_core::{Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::{
    gemma3, llama, mistral, phi, phi3, quantized_gemma3, quantized_llama, quantized_phi,
    quantized_phi3, quantized_qwen2, quantized_qwen3, qwen2, qwen3,
};
use serde_json::{Value, json};

use super::config::{Config, only_f32};
use super::layout::{self, Layout};
use crate::recorder::Failure;

pub trait Decoder {
    /// From `[batch, tokens]` that follow `offset` others, to the last position's `[batch, vocabulary]`.
    fn forward(&mut self, tokens: &Tensor, offset: usize) -> candle_core::Result<Tensor>;

    /// Forgets the context, and frees its cache.
    fn reset(&mut self);
}

pub trait Source: Read + Seek {}
impl<T: Read + Seek> Source for T {}

pub type Built = Result<Box<dyn Decoder>, Failure>;

pub struct Family {
    /// Its name in a `config.json`.
    pub model_type: &'static str,
    /// Its name in a GGUF file.
    pub architecture: &'static str,
    /// Those of `transformers`, which leaves them out of some configs.
    pub defaults: fn() -> Value,
    pub dense: fn(&Config, VarBuilder) -> Built,
    pub quantized: fn(Content, &mut dyn Source, &Device) -> Built,
    pub layout: Layout,
}

type Forward<M> = fn(&mut M, &Tensor, usize) -> candle_core::Result<Tensor>;

struct Adapter<M> {
    model: M,
    forward: Forward<M>,
    reset: fn(&mut M),
}

impl<M> Decoder for Adapter<M> {
    fn forward(&mut self, tokens: &Tensor, offset: usize) -> candle_core::Result<Tensor> {
        (self.forward)(&mut self.model, tokens, offset)?.flatten_from(1)
    }

    fn reset(&mut self) {
        (self.reset)(&mut self.model);
    }
}

fn adapt<M: 'static>(model: M, forward: Forward<M>, reset: fn(&mut M)) -> Built {
    Ok(Box::new(Adapter { model, forward, reset }))
}

/// For a model that cannot clear its cache. A clone shares the weights.
fn adapt_by_cloning<M: Clone + 'static>(model: M, forward: Forward<M>) -> Built {
    adapt(
        (model.clone(), model, forward),
        |(model, _, forward), tokens, offset| forward(model, tokens, offset),
        |(model, fresh, _)| *model = fresh.clone(),
    )
}

/// Refuses a config that candle's model would silently get wrong.
pub fn refuse_flags(config: &Config, flags: &[&str]) -> Result<(), Failure> {
    match flags.iter().find(|flag| config.is(flag)) {
        Some(flag) => {
            Err(Failure::unsupported(format!("candle's {} has no `{flag}`", config.model_type)))
        }
        None => Ok(()),
    }
}

/// Refuses a `head_dim` of its own, for a model that derives it.
pub fn refuse_wide_heads(config: &Config, whose: &str) -> Result<(), Failure> {
    if config.size("head_dim")? * config.size("num_attention_heads")?
        != config.size("hidden_size")?
    {
        return Err(Failure::unsupported(format!(
            "{whose} needs `head_dim` times the heads to equal `hidden_size`"
        )));
    }
    Ok(())
}

fn llama_from_gguf(content: Content, mut source: &mut dyn Source, device: &Device) -> Built {
    use quantized_llama::ModelWeights as M;
    adapt(M::from_gguf(content, &mut source, device)?, M::forward, M::clear_kv_cache)
}

const LLAMA: Family = Family {
    model_type: "llama",
    architecture: "llama",
    defaults: || {
        json!({
            "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32,
            "num_attention_heads": 32, "max_position_embeddings": 2048, "rms_norm_eps": 1e-6, "rope_theta": 1e4,
        })
    },
    dense: |config, weights| {
        refuse_flags(config, &["attention_bias", "mlp_bias"])?;
        refuse_wide_heads(config, "candle's llama")?;
        let config = config.parse::<llama::LlamaConfig>()?.into_config(false);
        let cache = llama::Cache::new(true, weights.dtype(), &config, weights.device())?;
        adapt(
            (llama::Llama::load(weights, &config)?, cache.clone(), cache),
            |(model, cache, _), tokens, offset| model.forward(tokens, offset, cache),
            |(_, cache, empty)| *cache = empty.clone(),
        )
    },
    quantized: llama_from_gguf,
    layout: &[layout::ENDS, layout::LLAMA],
};

const MISTRAL: Family = Family {
    model_type: "mistral",
    defaults: || {
        json!({
            "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
            "num_attention_heads": 32, "num_key_value_heads": 8, "max_position_embeddings": 131_072,
            "rms_norm_eps": 1e-6, "rope_theta": 1e4, "sliding_window": 4096,
        })
    },
    dense: |config, weights| {
        use mistral::Model as M;
        adapt(M::new(&config.parse()?, weights)?, M::forward, M::clear_kv_cache)
    },
    ..LLAMA
};

fn qwen_defaults() -> Value {
    json!({
        "vocab_size": 151_936, "hidden_size": 4096, "intermediate_size": 22016, "num_hidden_layers": 32,
        "num_attention_heads": 32, "max_position_embeddings": 32768, "rms_norm_eps": 1e-6, "rope_theta": 1e4,
        "hidden_act": "silu", "tie_word_embeddings": false, "attention_bias": false,
        "use_sliding_window": false, "max_window_layers": 28,
    })
}

const QWEN2: Family = Family {
    model_type: "qwen2",
    architecture: "qwen2",
    defaults: qwen_defaults,
    dense: |config, weights| {
        use qwen2::ModelForCausalLM as M;
        refuse_flags(config, &["use_sliding_window"])?;
        refuse_wide_heads(config, "candle's qwen2")?;
        // candle applies the window whether it is asked for or not.
        let mut config = config.clone();
        config.set("sliding_window", config.get("max_position_embeddings").clone());
        adapt(M::new(&config.parse()?, weights)?, M::forward, M::clear_kv_cache)
    },
    quantized: |content, mut source, device| {
        use quantized_qwen2::ModelWeights as M;
        adapt(M::from_gguf(content, &mut source, device)?, M::forward, M::clear_kv_cache)
    },
    layout: &[layout::ENDS, layout::LLAMA, layout::QKV_BIASES],
};

const QWEN3: Family = Family {
    model_type: "qwen3",
    architecture: "qwen3",
    defaults: || {
        let mut defaults = qwen_defaults();
        defaults["head_dim"] = json!(128);
        defaults
    },
    dense: |config, weights| {
        use qwen3::ModelForCausalLM as M;
        refuse_flags(config, &["use_sliding_window"])?;
        adapt(M::new(&config.parse()?, weights)?, M::forward, M::clear_kv_cache)
    },
    quantized: |content, mut source, device| {
        use quantized_qwen3::ModelWeights as M;
        adapt(M::from_gguf(content, &mut source, device)?, M::forward, M::clear_kv_cache)
    },
    layout: &[layout::ENDS, layout::LLAMA, layout::QK_NORMS],
};

const PHI2: Family = Family {
    model_type: "phi",
    architecture: "phi2",
    defaults: || {
        json!({
            "vocab_size": 51200, "hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 24,
            "num_attention_heads": 32, "max_position_embeddings": 2048, "layer_norm_eps": 1e-5, "rope_theta": 1e4,
            "hidden_act": "gelu_new", "tie_word_embeddings": false, "partial_rotary_factor": 0.5, "qk_layernorm": false,
        })
    },
    dense: |config, weights| {
        use phi::Model as M;
        only_f32("Phi-2", weights.dtype())?;
        adapt(
            M::new(&config.parse()?, weights)?,
            |model, tokens, _| model.forward(tokens),
            M::clear_kv_cache,
        )
    },
    quantized: |content, mut source, device| {
        use quantized_phi::ModelWeights as M;
        adapt_by_cloning(M::from_gguf(content, &mut source, device)?, M::forward)
    },
    layout: &[layout::PHI2],
};

const PHI3: Family = Family {
    model_type: "phi3",
    architecture: "phi3",
    defaults: || {
        json!({
            "vocab_size": 32064, "hidden_size": 3072, "intermediate_size": 8192, "num_hidden_layers": 32,
            "num_attention_heads": 32, "max_position_embeddings": 4096, "rms_norm_eps": 1e-5, "rope_theta": 1e4,
            "hidden_act": "silu",
        })
    },
    dense: |config, weights| {
        use phi3::Model as M;
        adapt(M::new(&config.parse()?, weights)?, M::forward, M::clear_kv_cache)
    },
    quantized: |mut content, mut source, device| {
        use quantized_phi3::ModelWeights as M;
        // Unlike the others, this loader does not fall back on a tied embedding.
        if let Some(embedding) =
            content.tensor_infos.get(layout::EMBEDDING).map(super::gguf::same_tensor)
        {
            content.tensor_infos.entry(layout::HEAD.into()).or_insert(embedding);
        }
        adapt_by_cloning(M::from_gguf(false, content, &mut source, device)?, M::forward)
    },
    layout: &[layout::ENDS, layout::PHI3],
};

const GEMMA3: Family = Family {
    model_type: "gemma3_text",
    architecture: "gemma3",
    defaults: || {
        json!({
            "vocab_size": 262_208, "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26,
            "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "max_position_embeddings": 131_072,
            "rms_norm_eps": 1e-6, "rope_theta": 1e6, "rope_local_base_freq": 1e4, "attention_bias": false,
            "hidden_activation": "gelu_pytorch_tanh", "query_pre_attn_scalar": 256, "sliding_window": 4096,
            "sliding_window_pattern": 6, "tie_word_embeddings": true,
        })
    },
    dense: |config, weights| {
        use gemma3::Model as M;
        config.size("sliding_window_pattern")?;
        adapt(M::new(false, &config.parse()?, weights)?, M::forward, M::clear_kv_cache)
    },
    quantized: |content, mut source, device| {
        use quantized_gemma3::ModelWeights as M;
        adapt_by_cloning(M::from_gguf(content, &mut source, device)?, M::forward)
    },
    layout: &[layout::ENDS, layout::GEMMA3, layout::LLAMA, layout::QK_NORMS],
};

pub const FAMILIES: &[Family] = &[LLAMA, MISTRAL, QWEN2, QWEN3, PHI2, PHI3, GEMMA3];

pub fn find(model_type: &str) -> Option<&'static Family> {
    FAMILIES.iter().find(|family| family.model_type == model_type)
}
