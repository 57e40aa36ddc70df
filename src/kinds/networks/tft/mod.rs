//! The Temporal Fusion Transformer (Lim et al., 2021), for real-valued variables. The numbers of
//! sections and equations in this folder are the paper's.

mod attention;
mod gating;
mod params;
mod selection;

use candle_core::{Module, Result, Tensor};

use self::attention::InterpretableAttention;
use self::gating::{BlockParams, GateAddNorm, Grn, StaticContext};
use self::params::Params;
use self::selection::VariableSelection;
use crate::domain::param_error::ParamError;
use crate::model::layers::{Lstm, LstmState, to_f32};
use crate::model::size::{Size, must_divide};
use crate::model::{Data, Linear, Model, Weights};

pub struct Tft {
    static_selection: VariableSelection,
    static_encoders: StaticEncoders,
    past_selection: VariableSelection,
    future_selection: VariableSelection,
    encoder: Lstm,
    decoder: Lstm,
    lstm_gate: GateAddNorm,
    enrichment: Grn,
    attention: InterpretableAttention,
    attention_gate: GateAddNorm,
    feed_forward: Grn,
    output_gate: GateAddNorm,
    head: Linear,
    params: Params,
}

/// Each makes one context vector of the static variables (section 4.3).
struct StaticEncoders {
    selection: Grn,
    enrichment: Grn,
    lstm_hidden: Grn,
    lstm_cell: Grn,
}

impl StaticEncoders {
    fn new(weights: &Weights, params: BlockParams) -> Result<Self> {
        Ok(Self {
            selection: Grn::plain(&weights.scope("selection_context"), params)?,
            enrichment: Grn::plain(&weights.scope("enrichment_context"), params)?,
            lstm_hidden: Grn::plain(&weights.scope("hidden_context"), params)?,
            lstm_cell: Grn::plain(&weights.scope("cell_context"), params)?,
        })
    }
}

/// A layer from one scalar to `hidden` features, for each of the variables.
fn embeddings(weights: &Weights, variables: Size, hidden: usize) -> Result<Vec<Linear>> {
    weights.repeat(variables.get(), |index| weights.linear(&index.to_string(), (1, hidden), true))
}

impl Model for Tft {
    type Params = Params;
    const TRAINABLE: bool = true;

    fn check(params: &Params) -> std::result::Result<(), ParamError> {
        if !(0.0..1.0).contains(&params.dropout) {
            return Err(ParamError::new("dropout", "must be at least 0 and below 1"));
        }
        params.check_counts()?;
        must_divide("heads", params.heads, params.hidden.get(), "`hidden`")
    }

    fn build(params: &Params, weights: &Weights) -> Result<Self> {
        use StaticContext::{With, Without};
        let hidden = params.hidden.get();
        let block = BlockParams { hidden, dropout: params.dropout };
        let without_dropout = BlockParams { dropout: 0.0, ..block };

        // A known variable has one embedding for its past and its future.
        let known = embeddings(&weights.scope("known_embeddings"), params.known, hidden)?;
        let unknown = embeddings(&weights.scope("unknown_embeddings"), params.unknown, hidden)?;
        let past = [known.clone(), unknown].concat();
        let statics = embeddings(&weights.scope("static_embeddings"), params.statics, hidden)?;

        let selection = |name, embeddings, static_context| {
            VariableSelection::new(&weights.scope(name), block, embeddings, static_context)
        };
        let lstm = |name| Lstm::new(&weights.scope(name), hidden, params.layers.get());
        let heads = params.heads.get();
        Ok(Self {
            static_selection: selection("static_selection", statics, Without)?,
            static_encoders: StaticEncoders::new(weights, block)?,
            past_selection: selection("past_selection", past, With)?,
            future_selection: selection("future_selection", known, With)?,
            encoder: lstm("encoder")?,
            decoder: lstm("decoder")?,
            lstm_gate: GateAddNorm::new(&weights.scope("lstm_gate"), block, hidden)?,
            enrichment: Grn::new(&weights.scope("enrichment"), block, hidden, hidden, With)?,
            attention: InterpretableAttention::new(&weights.scope("attention"), hidden, heads)?,
            attention_gate: GateAddNorm::new(&weights.scope("attention_gate"), block, hidden)?,
            feed_forward: Grn::plain(&weights.scope("feed_forward"), block)?,
            // The paper's last gate has no dropout.
            output_gate: GateAddNorm::new(&weights.scope("output_gate"), without_dropout, hidden)?,
            head: weights.linear("head", (hidden, params.quantiles.get()), true)?,
            params: params.clone(),
        })
    }

    /// The static variables, the past, the known future, and in training the target.
    fn batch(&self, size: usize, data: &mut Data) -> Result<Vec<Tensor>> {
        let known = self.params.known.get();
        let unknown = self.params.unknown.get();
        let horizon = self.params.horizon.get();
        // One item's past, with every variable embedded.
        data.expect_activation((
            self.params.seq_len.get(),
            known + unknown,
            self.params.hidden.get(),
        ));
        let mut batch = vec![
            data.normal((size, 1, self.params.statics.get()))?,
            data.normal((size, self.params.seq_len.get(), known + unknown))?,
            data.normal((size, horizon, known))?,
        ];
        if data.training() {
            batch.push(data.normal((size, horizon, 1))?);
        }
        Ok(batch)
    }

    /// The forecast: `[batch, horizon, quantiles]`.
    fn forward(&self, batch: &[Tensor]) -> Result<Tensor> {
        // Variable selection (4.2). The results are [batch, 1 or seq_len or horizon, hidden].
        let statics = self.static_selection.forward(&batch[0], None)?;
        let selection_context = self.static_encoders.selection.forward(&statics)?;
        let past = self.past_selection.forward(&batch[1], Some(&selection_context))?;
        let future = self.future_selection.forward(&batch[2], Some(&selection_context))?;

        // Locality enhancement (4.5.1).
        let initial_state = LstmState {
            hidden: self.static_encoders.lstm_hidden.forward(&statics)?.squeeze(1)?,
            cell: self.static_encoders.lstm_cell.forward(&statics)?.squeeze(1)?,
        };
        let mut states = vec![initial_state; self.encoder.depth()];
        let encoded = self.encoder.run(&past, &mut states)?;
        let decoded = self.decoder.run(&future, &mut states)?;
        let selected = Tensor::cat(&[&past, &future], 1)?; // [batch, seq_len + horizon, hidden]
        let temporal = self.lstm_gate.forward(&Tensor::cat(&[encoded, decoded], 1)?, &selected)?;

        // Static enrichment (4.5.2).
        let enrichment_context = self.static_encoders.enrichment.forward(&statics)?;
        let enriched =
            self.enrichment.forward_with_context(&temporal, Some(&enrichment_context))?;

        // Temporal self-attention (4.5.3), for the future steps only: [batch, horizon, hidden].
        let future_steps = |sequence: &Tensor| sequence.narrow(1, past.dim(1)?, future.dim(1)?);
        let queries = future_steps(&enriched)?;
        let attended =
            self.attention_gate.forward(&self.attention.forward(&queries, &enriched)?, &queries)?;

        // The position-wise feed-forward layer (4.5.4), and the quantile outputs (4.6).
        let fused = {
            let transformed = self.feed_forward.forward(&attended)?;
            self.output_gate.forward(&transformed, &future_steps(&temporal)?)?
        };
        self.head.forward(&fused)
    }

    /// The quantile loss (equations 24 and 25).
    fn loss(&self, batch: &[Tensor]) -> Result<Tensor> {
        let levels = self.params.quantile_levels();
        let target = &batch[3];
        let error = to_f32(target)?.broadcast_sub(&to_f32(&self.forward(batch)?)?)?;
        let levels = Tensor::new(levels, error.device())?;
        // For the level q and the error e: q max(e, 0) + (1 - q) max(-e, 0) = q e + max(-e, 0).
        let losses = (error.broadcast_mul(&levels)? + error.neg()?.relu()?)?;
        losses.sum(2)?.mean_all()
    }
}
