//! The Transformer's encoder (Vaswani et al., 2017), without embeddings. As in the paper, each
//! sublayer is followed by its norm, and the activation is ReLU.

use candle_core::{Module, Result, Tensor};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::domain::param_error::ParamError;
use crate::model::layers::{LayerNorm, attention_scores, mse, softmax, split_heads};
use crate::model::limits::check_layers;
use crate::model::size::{Size, must_divide, size};
use crate::model::{Data, Linear, Model, Segment, Weights};

/// The feed-forward sublayer is this many times as wide inside as a token.
const FEED_FORWARD_EXPANSION: usize = 4;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Params {
    /// The width of a token.
    d_model: Size,
    /// Attention heads. Must divide `d_model`.
    heads: Size,
    /// Encoder blocks.
    layers: Size,
    /// Tokens per item.
    seq_len: Size,
}

impl Default for Params {
    fn default() -> Self {
        Self { d_model: size(512), heads: size(8), layers: size(6), seq_len: size(64) }
    }
}

/// Multi-head self-attention (section 3.2). `[batch, time, width]`, in and out.
struct SelfAttention {
    /// Gives the queries, keys and values in one product.
    in_proj: Linear,
    out_proj: Linear,
    heads: usize,
}

impl SelfAttention {
    fn new(weights: &Weights, width: usize, heads: usize) -> Result<Self> {
        Ok(Self {
            in_proj: weights.linear("in_proj", (width, 3 * width), true)?,
            out_proj: weights.linear("out_proj", (width, width), true)?,
            heads,
        })
    }
}

impl Module for SelfAttention {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let width = x.dim(2)?;
        let projected = self.in_proj.forward(x)?; // [batch, time, 3 * width]

        // These are closures so that each copy, [batch, heads, time, width / heads], is made just
        // before its product and freed after it.
        let queries = || split_heads(&projected.narrow(2, 0, width)?, self.heads);
        let keys = || split_heads(&projected.narrow(2, width, width)?, self.heads);
        let values = || split_heads(&projected.narrow(2, 2 * width, width)?, self.heads);

        let scores = attention_scores(&queries()?, &keys()?)?; // [batch, heads, time, time]
        let attended = softmax(&scores)?.matmul(&values()?)?;
        self.out_proj.forward(&attended.transpose(1, 2)?.reshape(x.shape())?)
    }
}

/// One encoder block (section 3.1), with the names of PyTorch's `TransformerEncoderLayer`.
struct EncoderBlock {
    self_attn: SelfAttention,
    norm1: LayerNorm,
    linear1: Linear,
    linear2: Linear,
    norm2: LayerNorm,
}

impl EncoderBlock {
    fn new(weights: &Weights, width: usize, heads: usize) -> Result<Self> {
        let inner_width = FEED_FORWARD_EXPANSION * width;
        let self_attn = SelfAttention::new(&weights.scope("self_attn"), width, heads)?;
        Ok(Self {
            self_attn,
            norm1: LayerNorm::new(&weights.scope("norm1"), width)?,
            linear1: weights.linear("linear1", (width, inner_width), true)?,
            linear2: weights.linear("linear2", (inner_width, width), true)?,
            norm2: LayerNorm::new(&weights.scope("norm2"), width)?,
        })
    }
}

impl Module for EncoderBlock {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let attended = self.norm1.forward(&(x + self.self_attn.forward(x)?)?)?;
        let expanded = self.linear1.forward(&attended)?.relu()?; // [batch, time, 4 * width]
        self.norm2.forward(&(attended + self.linear2.forward(&expanded)?)?)
    }
}

pub struct Transformer {
    blocks: Vec<Segment>,
    width: usize,
    heads: usize,
    seq_len: usize,
}

impl Model for Transformer {
    type Params = Params;
    const TRAINABLE: bool = true;

    fn check(params: &Params) -> std::result::Result<(), ParamError> {
        check_layers("layers", params.layers.get())?;
        must_divide("heads", params.heads, params.d_model.get(), "`d_model`")
    }

    fn build(params: &Params, weights: &Weights) -> Result<Self> {
        let width = params.d_model.get();
        let heads = params.heads.get();
        let blocks = weights.repeat(params.layers.get(), |index| {
            let block = EncoderBlock::new(&weights.scope("layers").scope(index), width, heads)?;
            Ok(weights.segment(block))
        })?;
        Ok(Self { blocks, width, heads, seq_len: params.seq_len.get() })
    }

    fn batch(&self, size: usize, data: &mut Data) -> Result<Vec<Tensor>> {
        data.expect_activation((self.heads, self.seq_len, self.seq_len)); // One item's scores.
        data.input_and_target((size, self.seq_len, self.width))
    }

    /// `[batch, time, d_model]`, in and out.
    fn forward(&self, batch: &[Tensor]) -> Result<Tensor> {
        let mut x = batch[0].clone();
        for block in &self.blocks {
            x = block.forward(&x)?;
        }
        Ok(x)
    }

    fn loss(&self, batch: &[Tensor]) -> Result<Tensor> {
        mse(&self.forward(batch)?, &batch[1])
    }
}
