//! The gating mechanisms (section 4.1).

use candle_core::{Module, Result, Tensor};
use candle_nn::ops::sigmoid;

use crate::model::layers::{Dropout, LayerNorm};
use crate::model::{Linear, Weights};

/// The params that all blocks of one model share.
#[derive(Clone, Copy)]
pub struct BlockParams {
    pub hidden: usize,
    pub dropout: f64,
}

/// `LayerNorm(skip + GLU(x))`, with dropout before the gate (equations 2 and 5).
pub struct GateAddNorm {
    dropout: Dropout,
    gate: Linear,
    value: Linear,
    norm: LayerNorm,
}

impl GateAddNorm {
    pub fn new(weights: &Weights, params: BlockParams, outputs: usize) -> Result<Self> {
        Ok(Self {
            dropout: Dropout::new(weights, "dropout", params.dropout),
            gate: weights.linear("gate", (params.hidden, outputs), true)?,
            value: weights.linear("value", (params.hidden, outputs), true)?,
            norm: LayerNorm::new(&weights.scope("norm"), outputs)?,
        })
    }

    /// `x` is `[batch, time, hidden]`. `skip` and the result are `[batch, time, outputs]`.
    pub fn forward(&self, x: &Tensor, skip: &Tensor) -> Result<Tensor> {
        let x = self.dropout.forward(x)?;
        let gated = (sigmoid(&self.gate.forward(&x)?)? * self.value.forward(&x)?)?;
        self.norm.forward(&(skip + gated)?)
    }
}

/// Whether a block takes a context vector from the static variables, beside its input.
#[derive(Clone, Copy)]
pub enum StaticContext {
    With,
    Without,
}

/// The gated residual network (equations 2 to 4).
pub struct Grn {
    input: Linear,
    context: Option<Linear>,
    inner: Linear,
    /// Projects the residual, if the input and the output differ in width.
    skip: Option<Linear>,
    gate: GateAddNorm,
}

impl Grn {
    pub fn new(
        weights: &Weights,
        params: BlockParams,
        inputs: usize,
        outputs: usize,
        static_context: StaticContext,
    ) -> Result<Self> {
        let hidden = params.hidden;
        let input = weights.linear("input", (inputs, hidden), true)?;
        let context = match static_context {
            StaticContext::With => Some(weights.linear("context", (hidden, hidden), false)?),
            StaticContext::Without => None,
        };
        let inner = weights.linear("inner", (hidden, hidden), true)?;
        let skip = if inputs == outputs {
            None
        } else {
            Some(weights.linear("skip", (inputs, outputs), true)?)
        };
        let gate = GateAddNorm::new(&weights.scope("gate"), params, outputs)?;
        Ok(Self { input, context, inner, skip, gate })
    }

    /// From the hidden width to the hidden width, with no context.
    pub fn plain(weights: &Weights, params: BlockParams) -> Result<Self> {
        Self::new(weights, params, params.hidden, params.hidden, StaticContext::Without)
    }

    /// `[batch, time, inputs]` to `[batch, time, outputs]`. `context` is `[batch, 1, hidden]`.
    pub fn forward_with_context(&self, x: &Tensor, context: Option<&Tensor>) -> Result<Tensor> {
        let mut hidden = self.input.forward(x)?;
        if let (Some(layer), Some(context)) = (&self.context, context) {
            hidden = hidden.broadcast_add(&layer.forward(context)?)?;
        }
        hidden = self.inner.forward(&hidden.elu(1.0)?)?;
        let residual = match &self.skip {
            Some(projection) => projection.forward(x)?,
            None => x.clone(),
        };
        self.gate.forward(&hidden, &residual)
    }
}

impl Module for Grn {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        self.forward_with_context(x, None)
    }
}
