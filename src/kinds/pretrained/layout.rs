//! Which of a checkpoint's tensors make up each tensor of a GGUF file.

use self::Dim::*;

pub const EMBEDDING: &str = "token_embd.weight";
pub const HEAD: &str = "output.weight";

/// A length, in the terms of a config.
#[derive(Clone, Copy)]
pub enum Dim {
    Vocabulary,
    Hidden,
    Inner,
    /// A gate and its input, fused.
    TwoInner,
    Head,
    Queries,
    Keys,
    /// Queries, keys and values, fused.
    Qkv,
}

/// The name in a GGUF file, the name in a checkpoint, and the shape there. `#` is a layer's prefix.
/// Rows that follow each other under one name are joined.
pub type Row = (&'static str, &'static str, &'static [Dim]);

/// Where two groups have one name, the first wins.
pub type Layout = &'static [&'static [Row]];

pub const ENDS: &[Row] = &[
    (EMBEDDING, "model.embed_tokens.weight", &[Vocabulary, Hidden]),
    ("output_norm.weight", "model.norm.weight", &[Hidden]),
    (HEAD, "lm_head.weight", &[Vocabulary, Hidden]),
];

pub const LLAMA: &[Row] = &[
    ("#attn_norm.weight", "#input_layernorm.weight", &[Hidden]),
    ("#attn_q.weight", "#self_attn.q_proj.weight", &[Queries, Hidden]),
    ("#attn_k.weight", "#self_attn.k_proj.weight", &[Keys, Hidden]),
    ("#attn_v.weight", "#self_attn.v_proj.weight", &[Keys, Hidden]),
    ("#attn_output.weight", "#self_attn.o_proj.weight", &[Hidden, Queries]),
    ("#ffn_norm.weight", "#post_attention_layernorm.weight", &[Hidden]),
    ("#ffn_gate.weight", "#mlp.gate_proj.weight", &[Inner, Hidden]),
    ("#ffn_up.weight", "#mlp.up_proj.weight", &[Inner, Hidden]),
    ("#ffn_down.weight", "#mlp.down_proj.weight", &[Hidden, Inner]),
];

pub const QKV_BIASES: &[Row] = &[
    ("#attn_q.bias", "#self_attn.q_proj.bias", &[Queries]),
    ("#attn_k.bias", "#self_attn.k_proj.bias", &[Keys]),
    ("#attn_v.bias", "#self_attn.v_proj.bias", &[Keys]),
];

pub const QK_NORMS: &[Row] = &[
    ("#attn_q_norm.weight", "#self_attn.q_norm.weight", &[Head]),
    ("#attn_k_norm.weight", "#self_attn.k_norm.weight", &[Head]),
];

pub const GEMMA3: &[Row] = &[
    ("#post_attention_norm.weight", "#post_attention_layernorm.weight", &[Hidden]),
    ("#ffn_norm.weight", "#pre_feedforward_layernorm.weight", &[Hidden]),
    ("#post_ffw_norm.weight", "#post_feedforward_layernorm.weight", &[Hidden]),
];

pub const PHI2: &[Row] = &[
    (EMBEDDING, "model.embed_tokens.weight", &[Vocabulary, Hidden]),
    ("output_norm.weight", "model.final_layernorm.weight", &[Hidden]),
    ("output_norm.bias", "model.final_layernorm.bias", &[Hidden]),
    (HEAD, "lm_head.weight", &[Vocabulary, Hidden]),
    ("output.bias", "lm_head.bias", &[Vocabulary]),
    ("#attn_norm.weight", "#input_layernorm.weight", &[Hidden]),
    ("#attn_norm.bias", "#input_layernorm.bias", &[Hidden]),
    ("#attn_qkv.weight", "#self_attn.q_proj.weight", &[Queries, Hidden]),
    ("#attn_qkv.weight", "#self_attn.k_proj.weight", &[Keys, Hidden]),
    ("#attn_qkv.weight", "#self_attn.v_proj.weight", &[Keys, Hidden]),
    ("#attn_qkv.bias", "#self_attn.q_proj.bias", &[Queries]),
    ("#attn_qkv.bias", "#self_attn.k_proj.bias", &[Keys]),
    ("#attn_qkv.bias", "#self_attn.v_proj.bias", &[Keys]),
    ("#attn_output.weight", "#self_attn.dense.weight", &[Hidden, Queries]),
    ("#attn_output.bias", "#self_attn.dense.bias", &[Hidden]),
    ("#ffn_up.weight", "#mlp.fc1.weight", &[Inner, Hidden]),
    ("#ffn_up.bias", "#mlp.fc1.bias", &[Inner]),
    ("#ffn_down.weight", "#mlp.fc2.weight", &[Hidden, Inner]),
    ("#ffn_down.bias", "#mlp.fc2.bias", &[Hidden]),
];

pub const PHI3: &[Row] = &[
    ("#attn_norm.weight", "#input_layernorm.weight", &[Hidden]),
    ("#attn_qkv.weight", "#self_attn.qkv_proj.weight", &[Qkv, Hidden]),
    ("#attn_output.weight", "#self_attn.o_proj.weight", &[Hidden, Queries]),
    ("#ffn_norm.weight", "#post_attention_layernorm.weight", &[Hidden]),
    ("#ffn_up.weight", "#mlp.gate_up_proj.weight", &[TwoInner, Hidden]),
    ("#ffn_down.weight", "#mlp.down_proj.weight", &[Hidden, Inner]),
];
