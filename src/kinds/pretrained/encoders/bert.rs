//! BERT and DistilBERT.

use candle_core::{DType, Module, Tensor};
use candle_nn::{Embedding, LayerNorm, VarBuilder, embedding, layer_norm};
use candle_transformers::models::{bert, distilbert};
use serde_json::{Value, json};

use super::family::{Encoder, Family, Input};
use crate::kinds::pretrained::checks::require_f32;
use crate::kinds::pretrained::config::Config;
use crate::recorder::Failure;

pub const BERT: Family = Family { model_type: "bert", defaults: bert_defaults, build: build_bert };

pub const DISTILBERT: Family =
    Family { model_type: "distilbert", defaults: distilbert_defaults, build: build_distilbert };

fn bert_defaults() -> Value {
    json!({
        "vocab_size": 30522,
        "hidden_size": 768,
        "num_hidden_layers": 12,
        "num_attention_heads": 12,
        "intermediate_size": 3072,
        "hidden_act": "gelu",
        "hidden_dropout_prob": 0.1,
        "max_position_embeddings": 512,
        "type_vocab_size": 2,
        "initializer_range": 0.02,
        "layer_norm_eps": 1e-12,
        "pad_token_id": 0,
    })
}

fn distilbert_defaults() -> Value {
    json!({
        "vocab_size": 30522,
        "dim": 768,
        "n_layers": 6,
        "n_heads": 12,
        "hidden_dim": 3072,
        "activation": "gelu",
        "max_position_embeddings": 512,
        "initializer_range": 0.02,
        "pad_token_id": 0,
    })
}

/// The parts of candle's `BertModel`, which itself builds a mask that overflows 16-bit floats.
struct Bert {
    words: Embedding,
    /// `[positions, width]`.
    positions: Tensor,
    /// `[width]`: the embedding of token type 0, which every token has here.
    token_type: Tensor,
    norm: LayerNorm,
    layers: bert::BertEncoder,
}

impl Bert {
    /// From `[batch, tokens]` to `[batch, tokens, width]`.
    fn forward(&self, ids: &Tensor) -> candle_core::Result<Tensor> {
        let length = ids.dim(1)?;
        let embedded = self
            .words
            .forward(ids)?
            .broadcast_add(&self.token_type)?
            .broadcast_add(&self.positions.narrow(0, 0, length)?)?;
        let normalized = self.norm.forward(&embedded)?;
        // The mask is added to the attention scores, so zeros hide nothing.
        let mask = Tensor::zeros(length, embedded.dtype(), embedded.device())?;
        self.layers.forward(&normalized, &mask)
    }
}

fn build_bert(config: &Config, weights: VarBuilder<'static>) -> Result<Encoder, Failure> {
    let bert_config: bert::Config = config.parse()?;
    let width = bert_config.hidden_size;
    let positions_shape = (bert_config.max_position_embeddings, width);
    let token_types_shape = (bert_config.type_vocab_size, width);

    let embeddings = weights.pp("embeddings");
    let words = embedding(bert_config.vocab_size, width, embeddings.pp("word_embeddings"))?;
    let positions = embeddings.get(positions_shape, "position_embeddings.weight")?;
    let token_type = embeddings.get(token_types_shape, "token_type_embeddings.weight")?.get(0)?;
    let norm = layer_norm(width, bert_config.layer_norm_eps, embeddings.pp("LayerNorm"))?;
    let layers = bert::BertEncoder::load(weights.pp("encoder"), &bert_config)?;
    let model = Bert { words, positions, token_type, norm, layers };

    let mut encoder = Encoder::new(Input::tokens(config)?, move |ids| model.forward(ids));
    // The pooler, a square linear layer with a bias, is not loaded.
    encoder.unloaded_parameters = width * width + width;
    Ok(encoder)
}

fn build_distilbert(config: &Config, weights: VarBuilder<'static>) -> Result<Encoder, Failure> {
    require_f32("DistilBERT", weights.dtype())?;
    let model = distilbert::DistilBertModel::load(weights, &config.parse()?)?;
    Ok(Encoder::new(Input::tokens(config)?, move |ids| {
        // In this model's mask a 1 hides a position, so zeros hide nothing.
        let mask = Tensor::zeros(ids.dim(1)?, DType::U8, ids.device())?;
        model.forward(ids, &mask)
    }))
}
