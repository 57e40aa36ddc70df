//! The Transformer's encoder blocks (Vaswani et al., 2017): post-norm, ReLU, four times as wide inside.

use candle_core::{Module, Result, Tensor};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::domain::param_error::ParamError;
use crate::model::layers::{LayerNorm, mse, softmax, split_heads};
use crate::model::size::{Size, must_divide, size};
use crate::model::{Data, Linear, Model, Segment, Weights};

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

struct Block {
    /// Queries, keys and values in one product.
    in_proj: Linear,
    out_proj: Linear,
    norm1: LayerNorm,
    linear1: Linear,
    linear2: Linear,
    norm2: LayerNorm,
    heads: usize,
}

impl Block {
    fn new(weights: &Weights, width: usize, heads: usize) -> Result<Self> {
        Ok(Self {
            in_proj: weights.linear("self_attn.in_proj", (width, 3 * width), true)?,
            out_proj: weights.linear("self_attn.out_proj", (width, width), true)?,
            norm1: LayerNorm::new(&weights.scope("norm1"), width)?,
            linear1: weights.linear("linear1", (width, 4 * width), true)?,
            linear2: weights.linear("linear2", (4 * width, width), true)?,
            norm2: LayerNorm::new(&weights.scope("norm2"), width)?,
            heads,
        })
    }

    fn attend(&self, x: &Tensor) -> Result<Tensor> {
        let width = x.dim(2)?;
        let projected = self.in_proj.forward(x)?;
        let part = |index| split_heads(&projected.narrow(2, index * width, width)?, self.heads);
        let scale = ((width / self.heads) as f64).sqrt();
        let scores = (part(0)?.matmul(&part(1)?.t()?)? / scale)?; // [batch, heads, time, time]
        let mixed = softmax(&scores)?.matmul(&part(2)?)?; // [batch, heads, time, width / heads]
        self.out_proj.forward(&mixed.transpose(1, 2)?.reshape(x.shape())?)
    }
}

impl Module for Block {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let x = self.norm1.forward(&(x + self.attend(x)?)?)?;
        let inner = self.linear1.forward(&x)?.relu()?;
        self.norm2.forward(&(x + self.linear2.forward(&inner)?)?)
    }
}

pub struct Transformer {
    blocks: Vec<Segment>,
    width: usize,
    seq_len: usize,
}

impl Model for Transformer {
    type Params = Params;
    const TRAINABLE: bool = true;

    fn check(params: &Params) -> std::result::Result<(), ParamError> {
        must_divide("heads", params.heads, params.d_model.get(), "`d_model`")
    }

    fn build(params: &Params, weights: &Weights) -> Result<Self> {
        let width = params.d_model.get();
        let block = |index| {
            Ok(weights.segment(Block::new(
                &weights.scope("layers").scope(index),
                width,
                params.heads.get(),
            )?))
        };
        let blocks = (0..params.layers.get()).map(block).collect::<Result<_>>()?;
        Ok(Self { blocks, width, seq_len: params.seq_len.get() })
    }

    fn batch(&self, size: usize, data: &mut Data) -> Result<Vec<Tensor>> {
        data.input_and_target((size, self.seq_len, self.width))
    }

    /// `[batch, time, d_model]`, in and out.
    fn forward(&self, batch: &[Tensor]) -> Result<Tensor> {
        self.blocks.iter().try_fold(batch[0].clone(), |x, block| block.forward(&x))
    }

    fn loss(&self, batch: &[Tensor]) -> Result<Tensor> {
        mse(&self.forward(batch)?, &batch[1])
    }
}
