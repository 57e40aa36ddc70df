//! The building blocks of section 4 of the paper.

use candle_core::{D, DType, Module, Result, Tensor};
use candle_nn::ops::sigmoid;

use crate::model::layers::{Dropout, LayerNorm, softmax, split_heads};
use crate::model::{Linear, Segment, Weights};

/// What all blocks of one model have in common.
#[derive(Clone, Copy)]
pub struct Shared {
    pub hidden: usize,
    pub dropout: f64,
}

/// `LayerNorm(skip + GLU(x))`, with dropout before the gate (equations 2 and 5).
pub struct Gate {
    dropout: Dropout,
    gate: Linear,
    value: Linear,
    norm: LayerNorm,
}

impl Gate {
    pub fn new(weights: &Weights, shared: Shared, outputs: usize) -> Result<Self> {
        Ok(Self {
            dropout: Dropout::new(weights, "dropout", shared.dropout),
            gate: weights.linear("gate", (shared.hidden, outputs), true)?,
            value: weights.linear("value", (shared.hidden, outputs), true)?,
            norm: LayerNorm::new(&weights.scope("norm"), outputs)?,
        })
    }

    pub fn forward(&self, x: &Tensor, skip: &Tensor) -> Result<Tensor> {
        let x = self.dropout.forward(x)?;
        let gated = (sigmoid(&self.gate.forward(&x)?)? * self.value.forward(&x)?)?;
        self.norm.forward(&(skip + gated)?)
    }
}

/// The gated residual network (equations 2 to 4).
pub struct Grn {
    input: Linear,
    context: Option<Linear>,
    inner: Linear,
    /// Projects the residual where the widths differ.
    skip: Option<Linear>,
    gate: Gate,
}

impl Grn {
    pub fn new(
        weights: &Weights,
        shared: Shared,
        (inputs, outputs): (usize, usize),
        context: bool,
    ) -> Result<Self> {
        let hidden = shared.hidden;
        Ok(Self {
            input: weights.linear("input", (inputs, hidden), true)?,
            context: context
                .then(|| weights.linear("context", (hidden, hidden), false))
                .transpose()?,
            inner: weights.linear("inner", (hidden, hidden), true)?,
            skip: (inputs != outputs)
                .then(|| weights.linear("skip", (inputs, outputs), true))
                .transpose()?,
            gate: Gate::new(&weights.scope("gate"), shared, outputs)?,
        })
    }

    /// From the hidden width to the hidden width, with no context.
    pub fn plain(weights: &Weights, shared: Shared) -> Result<Self> {
        Self::new(weights, shared, (shared.hidden, shared.hidden), false)
    }

    /// `x` is `[batch, time, inputs]`; `context` is `[batch, 1, hidden]`.
    pub fn with_context(&self, x: &Tensor, context: Option<&Tensor>) -> Result<Tensor> {
        let mut inner = self.input.forward(x)?;
        if let (Some(layer), Some(context)) = (&self.context, context) {
            inner = inner.broadcast_add(&layer.forward(context)?)?;
        }
        inner = self.inner.forward(&inner.elu(1.0)?)?;
        self.gate.forward(&inner, &x.apply(&self.skip.as_ref())?)
    }
}

impl Module for Grn {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        self.with_context(x, None)
    }
}

/// The variable selection network (equations 6 to 8).
pub struct Selection {
    /// Turns each variable's scalar into a vector.
    embeddings: Vec<Linear>,
    /// Gives each variable its weight.
    chooser: Grn,
    variables: Vec<Segment>,
}

impl Selection {
    pub fn new(
        weights: &Weights,
        shared: Shared,
        embeddings: Vec<Linear>,
        context: bool,
    ) -> Result<Self> {
        let count = embeddings.len();
        let variable = |index| {
            Ok(weights.segment(Grn::plain(&weights.scope("variables").scope(index), shared)?))
        };
        Ok(Self {
            embeddings,
            chooser: Grn::new(
                &weights.scope("chooser"),
                shared,
                (count * shared.hidden, count),
                context,
            )?,
            variables: (0..count).map(variable).collect::<Result<_>>()?,
        })
    }

    /// `[batch, time, variables]` to `[batch, time, hidden]`.
    pub fn forward(&self, raw: &Tensor, context: Option<&Tensor>) -> Result<Tensor> {
        // Narrowing the raw input is cheap. Narrowing the joined embeddings would cost a gradient
        // of their full size for each variable.
        let embed = |(index, layer): (usize, &Linear)| layer.forward(&raw.narrow(2, index, 1)?);
        let embedded = self.embeddings.iter().enumerate().map(embed).collect::<Result<Vec<_>>>()?;
        let weights = softmax(&self.chooser.with_context(&Tensor::cat(&embedded, 2)?, context)?)?;
        let term = |index: usize| {
            self.variables[index]
                .forward(&embedded[index])?
                .broadcast_mul(&weights.narrow(2, index, 1)?)
        };
        (1..embedded.len()).try_fold(term(0)?, |sum, index| sum + term(index)?)
    }
}

/// Interpretable multi-head attention (equations 13 to 16): the heads share their values, and
/// their attention is averaged.
pub struct Attention {
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    heads: usize,
}

impl Attention {
    pub fn new(weights: &Weights, hidden: usize, heads: usize) -> Result<Self> {
        Ok(Self {
            query: weights.linear("query", (hidden, hidden), false)?,
            key: weights.linear("key", (hidden, hidden), false)?,
            value: weights.linear("value", (hidden, hidden / heads), false)?,
            output: weights.linear("output", (hidden / heads, hidden), false)?,
            heads,
        })
    }

    /// `queries` are the last positions of `all`. None of them sees a later one.
    pub fn forward(&self, queries: &Tensor, all: &Tensor) -> Result<Tensor> {
        let query = split_heads(&self.query.forward(queries)?, self.heads)?;
        let key = split_heads(&self.key.forward(all)?, self.heads)?;
        let scores = (query.matmul(&key.t()?)? / (key.dim(D::Minus1)? as f64).sqrt())?;
        let mask = causal_mask(queries.dim(1)?, all.dim(1)?, scores.dtype(), all.device())?;
        let attention = softmax(&scores.broadcast_add(&mask)?)?.mean(1)?; // [batch, queries, time]
        self.output.forward(&attention.matmul(&self.value.forward(all)?)?)
    }
}

fn causal_mask(
    queries: usize,
    time: usize,
    dtype: DType,
    device: &candle_core::Device,
) -> Result<Tensor> {
    let row = |query| (0..time).map(move |key| if key > query { f32::NEG_INFINITY } else { 0.0 });
    Tensor::from_vec((time - queries..time).flat_map(row).collect(), (queries, time), device)?
        .to_dtype(dtype)
}
