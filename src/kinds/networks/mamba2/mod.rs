//! Mamba-2 (Dao and Gu, 2024): `Mamba2Model` of `transformers`, with one group and no embedding.

mod mixer;
mod params;
mod scan;

use candle_core::{Module, Result, Tensor};

use self::mixer::Mixer;
use self::params::{EXPANSION, Params};
use crate::domain::param_error::ParamError;
use crate::model::layers::{RmsNorm, mse};
use crate::model::limits::{check_layers, check_time_steps};
use crate::model::size::must_divide;
use crate::model::{Data, Model, Segment, Weights};

/// `x + mixer(norm(x))`.
struct Block {
    norm: RmsNorm,
    mixer: Mixer,
}

impl Block {
    fn new(weights: &Weights, params: &Params) -> Result<Self> {
        let norm = RmsNorm::new(&weights.scope("norm"), params.d_model.get())?;
        let mixer = Mixer::new(&weights.scope("mixer"), params)?;
        Ok(Self { norm, mixer })
    }
}

impl Module for Block {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        x + self.mixer.forward(&self.norm.forward(x)?)?
    }
}

pub struct Mamba2 {
    blocks: Vec<Segment>,
    final_norm: RmsNorm,
    d_model: usize,
    seq_len: usize,
}

impl Model for Mamba2 {
    type Params = Params;
    const TRAINABLE: bool = true;

    fn check(params: &Params) -> std::result::Result<(), ParamError> {
        check_layers("layers", params.layers.get())?;
        let chunks = params.seq_len.div_ceil(params.chunk_size).get();
        check_time_steps("seq_len", chunks, "`seq_len` over `chunk_size`")?;
        must_divide("head_dim", params.head_dim, params.d_inner(), "twice `d_model`")
    }

    fn build(params: &Params, weights: &Weights) -> Result<Self> {
        let d_model = params.d_model.get();
        let blocks = weights.repeat(params.layers.get(), |index| {
            let block = Block::new(&weights.scope("layers").scope(index), params)?;
            Ok(weights.segment(block))
        })?;
        let final_norm = RmsNorm::new(&weights.scope("norm_f"), d_model)?;
        Ok(Self { blocks, final_norm, d_model, seq_len: params.seq_len.get() })
    }

    fn batch(&self, size: usize, data: &mut Data) -> Result<Vec<Tensor>> {
        // One item's first projection, which holds the inner channels and their gates.
        data.expect_activation((2, EXPANSION, self.seq_len, self.d_model));
        data.input_and_target((size, self.seq_len, self.d_model))
    }

    /// `[batch, time, d_model]`, in and out.
    fn forward(&self, batch: &[Tensor]) -> Result<Tensor> {
        let mut x = batch[0].clone();
        for block in &self.blocks {
            x = block.forward(&x)?;
        }
        self.final_norm.forward(&x)
    }

    fn loss(&self, batch: &[Tensor]) -> Result<Tensor> {
        mse(&self.forward(batch)?, &batch[1])
    }
}
