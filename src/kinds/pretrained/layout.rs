//! Which of a checkpoint's tensors make up each tensor of a GGUF file.

use self::Dim::{GateAndUp, HeadWidth, Hidden, Intermediate, Keys, Qkv, Queries, Vocabulary};

/// The token embedding's name in a GGUF file.
pub const EMBEDDING: &str = "token_embd.weight";
/// The output layer's name in a GGUF file.
pub const HEAD: &str = "output.weight";
/// Starts the name of a tensor that every layer has. It stands for a prefix such as `blk.0.`.
pub const LAYER_PLACEHOLDER: char = '#';

/// The length of one dimension of a tensor, in the terms of a config.
#[derive(Clone, Copy)]
pub enum Dim {
    Vocabulary,
    Hidden,
    /// The width inside the feed-forward block.
    Intermediate,
    /// The feed-forward block's gate and up projections, fused.
    GateAndUp,
    /// The width of one attention head.
    HeadWidth,
    /// The width of all query heads together.
    Queries,
    /// The width of all key heads together. The values have the same width.
    Keys,
    /// Queries, keys and values, fused.
    Qkv,
}

/// Where one of a checkpoint's tensors goes in a GGUF file. If consecutive mappings have the same
/// `gguf_name`, their tensors are concatenated.
pub struct Mapping {
    pub gguf_name: &'static str,
    pub checkpoint_name: &'static str,
    /// The tensor's shape in the checkpoint.
    pub shape: &'static [Dim],
}

const fn map(
    gguf_name: &'static str,
    checkpoint_name: &'static str,
    shape: &'static [Dim],
) -> Mapping {
    Mapping { gguf_name, checkpoint_name, shape }
}

/// A family's groups of mappings. If two groups have the same `gguf_name`, the first group wins.
pub type Layout = &'static [&'static [Mapping]];

/// The tensors outside the layers: the embedding, the last norm and the head.
pub const EMBEDDING_AND_HEAD: &[Mapping] = &[
    map(EMBEDDING, "model.embed_tokens.weight", &[Vocabulary, Hidden]),
    map("output_norm.weight", "model.norm.weight", &[Hidden]),
    map(HEAD, "lm_head.weight", &[Vocabulary, Hidden]),
];

/// Llama's layer, which most other families extend.
pub const LLAMA: &[Mapping] = &[
    map("#attn_norm.weight", "#input_layernorm.weight", &[Hidden]),
    map("#attn_q.weight", "#self_attn.q_proj.weight", &[Queries, Hidden]),
    map("#attn_k.weight", "#self_attn.k_proj.weight", &[Keys, Hidden]),
    map("#attn_v.weight", "#self_attn.v_proj.weight", &[Keys, Hidden]),
    map("#attn_output.weight", "#self_attn.o_proj.weight", &[Hidden, Queries]),
    map("#ffn_norm.weight", "#post_attention_layernorm.weight", &[Hidden]),
    map("#ffn_gate.weight", "#mlp.gate_proj.weight", &[Intermediate, Hidden]),
    map("#ffn_up.weight", "#mlp.up_proj.weight", &[Intermediate, Hidden]),
    map("#ffn_down.weight", "#mlp.down_proj.weight", &[Hidden, Intermediate]),
];

pub const QKV_BIASES: &[Mapping] = &[
    map("#attn_q.bias", "#self_attn.q_proj.bias", &[Queries]),
    map("#attn_k.bias", "#self_attn.k_proj.bias", &[Keys]),
    map("#attn_v.bias", "#self_attn.v_proj.bias", &[Keys]),
];

pub const QK_NORMS: &[Mapping] = &[
    map("#attn_q_norm.weight", "#self_attn.q_norm.weight", &[HeadWidth]),
    map("#attn_k_norm.weight", "#self_attn.k_norm.weight", &[HeadWidth]),
];

/// The norms in which Gemma 3's layer differs from Llama's.
pub const GEMMA3: &[Mapping] = &[
    map("#post_attention_norm.weight", "#post_attention_layernorm.weight", &[Hidden]),
    map("#ffn_norm.weight", "#pre_feedforward_layernorm.weight", &[Hidden]),
    map("#post_ffw_norm.weight", "#post_feedforward_layernorm.weight", &[Hidden]),
];

pub const PHI2: &[Mapping] = &[
    map(EMBEDDING, "model.embed_tokens.weight", &[Vocabulary, Hidden]),
    map("output_norm.weight", "model.final_layernorm.weight", &[Hidden]),
    map("output_norm.bias", "model.final_layernorm.bias", &[Hidden]),
    map(HEAD, "lm_head.weight", &[Vocabulary, Hidden]),
    map("output.bias", "lm_head.bias", &[Vocabulary]),
    map("#attn_norm.weight", "#input_layernorm.weight", &[Hidden]),
    map("#attn_norm.bias", "#input_layernorm.bias", &[Hidden]),
    map("#attn_qkv.weight", "#self_attn.q_proj.weight", &[Queries, Hidden]),
    map("#attn_qkv.weight", "#self_attn.k_proj.weight", &[Keys, Hidden]),
    map("#attn_qkv.weight", "#self_attn.v_proj.weight", &[Keys, Hidden]),
    map("#attn_qkv.bias", "#self_attn.q_proj.bias", &[Queries]),
    map("#attn_qkv.bias", "#self_attn.k_proj.bias", &[Keys]),
    map("#attn_qkv.bias", "#self_attn.v_proj.bias", &[Keys]),
    map("#attn_output.weight", "#self_attn.dense.weight", &[Hidden, Queries]),
    map("#attn_output.bias", "#self_attn.dense.bias", &[Hidden]),
    map("#ffn_up.weight", "#mlp.fc1.weight", &[Intermediate, Hidden]),
    map("#ffn_up.bias", "#mlp.fc1.bias", &[Intermediate]),
    map("#ffn_down.weight", "#mlp.fc2.weight", &[Hidden, Intermediate]),
    map("#ffn_down.bias", "#mlp.fc2.bias", &[Hidden]),
];

pub const PHI3: &[Mapping] = &[
    map("#attn_norm.weight", "#input_layernorm.weight", &[Hidden]),
    map("#attn_qkv.weight", "#self_attn.qkv_proj.weight", &[Qkv, Hidden]),
    map("#attn_output.weight", "#self_attn.o_proj.weight", &[Hidden, Queries]),
    map("#ffn_norm.weight", "#post_attention_layernorm.weight", &[Hidden]),
    map("#ffn_up.weight", "#mlp.gate_up_proj.weight", &[GateAndUp, Hidden]),
    map("#ffn_down.weight", "#mlp.down_proj.weight", &[Hidden, Intermediate]),
];
