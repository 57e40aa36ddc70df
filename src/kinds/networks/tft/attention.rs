//! Interpretable multi-head attention (section 4.4).

use candle_core::{DType, Device, Module, Result, Tensor};

use crate::model::layers::{attention_scores, softmax, split_heads};
use crate::model::{Linear, Weights};

/// The heads share their values, and their attention is averaged (equations 13 to 16).
pub struct InterpretableAttention {
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    heads: usize,
}

impl InterpretableAttention {
    pub fn new(weights: &Weights, hidden: usize, heads: usize) -> Result<Self> {
        Ok(Self {
            query: weights.linear("query", (hidden, hidden), false)?,
            key: weights.linear("key", (hidden, hidden), false)?,
            value: weights.linear("value", (hidden, hidden / heads), false)?,
            output: weights.linear("output", (hidden / heads, hidden), false)?,
            heads,
        })
    }

    /// `sequence` is `[batch, time, hidden]`, and `future` is its last `horizon` steps. Each of
    /// those attends to itself and the steps before it. The result has the shape of `future`.
    pub fn forward(&self, future: &Tensor, sequence: &Tensor) -> Result<Tensor> {
        let queries = split_heads(&self.query.forward(future)?, self.heads)?;
        let keys = split_heads(&self.key.forward(sequence)?, self.heads)?;
        let scores = attention_scores(&queries, &keys)?; // [batch, heads, horizon, time]
        let mask = causal_mask(future.dim(1)?, sequence.dim(1)?, scores.dtype(), scores.device())?;
        let attention = softmax(&scores.broadcast_add(&mask)?)?.mean(1)?; // [batch, horizon, time]
        let values = self.value.forward(sequence)?; // [batch, time, hidden / heads]
        self.output.forward(&attention.matmul(&values)?)
    }
}

/// `[horizon, time]`: minus infinity where a key comes after its query, and otherwise 0.
fn causal_mask(horizon: usize, time: usize, dtype: DType, device: &Device) -> Result<Tensor> {
    let row = |query| (0..time).map(move |key| if key > query { f32::NEG_INFINITY } else { 0.0 });
    let values = (time - horizon..time).flat_map(row).collect();
    Tensor::from_vec(values, (horizon, time), device)?.to_dtype(dtype)
}
