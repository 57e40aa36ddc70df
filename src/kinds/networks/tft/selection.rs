//! The variable selection network (section 4.2).

use candle_core::{Module, Result, Tensor};

use super::gating::{BlockParams, Grn, StaticContext};
use crate::model::layers::softmax;
use crate::model::{Linear, Segment, Weights};

/// Embeds each variable, and takes a weighted sum of them (equations 6 to 8).
pub struct VariableSelection {
    /// Each turns one variable's scalar into a vector.
    embeddings: Vec<Linear>,
    /// Gives each variable its weight in the sum.
    chooser: Grn,
    /// A gated residual network for each variable.
    variable_grns: Vec<Segment>,
}

impl VariableSelection {
    pub fn new(
        weights: &Weights,
        params: BlockParams,
        embeddings: Vec<Linear>,
        static_context: StaticContext,
    ) -> Result<Self> {
        let variables = embeddings.len();
        let joined_width = variables * params.hidden;
        let chooser =
            Grn::new(&weights.scope("chooser"), params, joined_width, variables, static_context)?;
        let variable_grns = weights.repeat(variables, |index| {
            let grn = Grn::plain(&weights.scope("variables").scope(index), params)?;
            Ok(weights.segment(grn))
        })?;
        Ok(Self { embeddings, chooser, variable_grns })
    }

    /// `[batch, time, variables]` to `[batch, time, hidden]`.
    pub fn forward(&self, x: &Tensor, context: Option<&Tensor>) -> Result<Tensor> {
        // The embeddings are kept apart. Narrowing each out of a joined tensor would cost a
        // gradient of the joined size for every variable.
        let mut embedded = Vec::new();
        for (index, embedding) in self.embeddings.iter().enumerate() {
            embedded.push(embedding.forward(&x.narrow(2, index, 1)?)?);
        }
        // [batch, time, variables]
        let selection_weights =
            softmax(&self.chooser.forward_with_context(&Tensor::cat(&embedded, 2)?, context)?)?;

        let weighted_variable = |index: usize| {
            let processed = self.variable_grns[index].forward(&embedded[index])?;
            processed.broadcast_mul(&selection_weights.narrow(2, index, 1)?)
        };
        let mut sum = weighted_variable(0)?;
        for index in 1..embedded.len() {
            sum = (sum + weighted_variable(index)?)?;
        }
        Ok(sum)
    }
}
