//! The Temporal Fusion Transformer (Lim et al., 2021), for real-valued variables.

mod blocks;

use candle_core::{Module, Result, Tensor};
use schemars::JsonSchema;
use serde::Deserialize;

use self::blocks::{Attention, Gate, Grn, Selection, Shared};
use crate::domain::param_error::ParamError;
use crate::model::layers::{Lstm, LstmState, to_f32};
use crate::model::size::{Size, must_divide, size};
use crate::model::{Data, Linear, Model, Weights};

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Params {
    /// Variables that do not change over time.
    #[serde(rename = "static")]
    statics: Size,
    /// Variables that are known for the future too.
    known: Size,
    /// Variables that are observed only in the past.
    unknown: Size,
    /// The width of every layer.
    hidden: Size,
    /// Attention heads. Must divide `hidden`.
    heads: Size,
    /// Layers in each of the two LSTMs.
    layers: Size,
    /// Past time steps.
    seq_len: Size,
    /// Time steps to forecast.
    horizon: Size,
    /// Quantiles to forecast, spread evenly from 0.1 to 0.9; one alone is the median.
    quantiles: Size,
    /// The share of values dropped before each gate, in training.
    dropout: f64,
}

impl Default for Params {
    fn default() -> Self {
        Self {
            statics: size(5),
            known: size(10),
            unknown: size(210),
            hidden: size(256),
            heads: size(8),
            layers: size(3),
            seq_len: size(60),
            horizon: size(10),
            quantiles: size(3),
            dropout: 0.1,
        }
    }
}

/// The four context vectors that the static variables give (section 4.3).
struct StaticEncoders {
    selection: Grn,
    enrichment: Grn,
    hidden: Grn,
    cell: Grn,
}

pub struct Tft {
    static_selection: Selection,
    contexts: StaticEncoders,
    past_selection: Selection,
    future_selection: Selection,
    encoder: Lstm,
    decoder: Lstm,
    lstm_gate: Gate,
    enrichment: Grn,
    attention: Attention,
    attention_gate: Gate,
    feed_forward: Grn,
    output_gate: Gate,
    head: Linear,
    params: Params,
}

impl Model for Tft {
    type Params = Params;
    const TRAINABLE: bool = true;

    fn check(params: &Params) -> std::result::Result<(), ParamError> {
        if !(0.0..1.0).contains(&params.dropout) {
            return Err(ParamError::new("dropout", "must be at least 0 and below 1"));
        }
        must_divide("heads", params.heads, params.hidden.get(), "`hidden`")
    }

    fn build(params: &Params, weights: &Weights) -> Result<Self> {
        let hidden = params.hidden.get();
        let shared = Shared { hidden, dropout: params.dropout };
        let embeddings = |name: &str, count: Size| {
            let layer =
                |index| weights.linear(&format!("{name}_embeddings.{index}"), (1, hidden), true);
            (0..count.get()).map(layer).collect::<Result<Vec<_>>>()
        };
        let selection = |name, embeddings, context| {
            Selection::new(&weights.scope(name), shared, embeddings, context)
        };
        let grn = |name| Grn::plain(&weights.scope(name), shared);
        let gate = |name| Gate::new(&weights.scope(name), shared, hidden);
        let lstm = |name| Lstm::new(&weights.scope(name), hidden, params.layers.get());
        // A known variable has one embedding for its past and its future.
        let known = embeddings("known", params.known)?;
        let past = [known.clone(), embeddings("unknown", params.unknown)?].concat();
        Ok(Self {
            static_selection: selection(
                "static_selection",
                embeddings("static", params.statics)?,
                false,
            )?,
            contexts: StaticEncoders {
                selection: grn("selection_context")?,
                enrichment: grn("enrichment_context")?,
                hidden: grn("hidden_context")?,
                cell: grn("cell_context")?,
            },
            past_selection: selection("past_selection", past, true)?,
            future_selection: selection("future_selection", known, true)?,
            encoder: lstm("encoder")?,
            decoder: lstm("decoder")?,
            lstm_gate: gate("lstm_gate")?,
            enrichment: Grn::new(&weights.scope("enrichment"), shared, (hidden, hidden), true)?,
            attention: Attention::new(&weights.scope("attention"), hidden, params.heads.get())?,
            attention_gate: gate("attention_gate")?,
            feed_forward: grn("feed_forward")?,
            // The paper's last gate has no dropout.
            output_gate: Gate::new(
                &weights.scope("output_gate"),
                Shared { dropout: 0.0, ..shared },
                hidden,
            )?,
            head: weights.linear("head", (hidden, params.quantiles.get()), true)?,
            params: params.clone(),
        })
    }

    fn batch(&self, size: usize, data: &mut Data) -> Result<Vec<Tensor>> {
        let (known, horizon) = (self.params.known.get(), self.params.horizon.get());
        let mut batch = vec![
            data.normal((size, 1, self.params.statics.get()))?,
            data.normal((size, self.params.seq_len.get(), known + self.params.unknown.get()))?,
            data.normal((size, horizon, known))?,
        ];
        if data.training() {
            batch.push(data.normal((size, horizon, 1))?);
        }
        Ok(batch)
    }

    /// The forecast: `[batch, horizon, quantiles]`.
    fn forward(&self, batch: &[Tensor]) -> Result<Tensor> {
        let statics = self.static_selection.forward(&batch[0], None)?; // [batch, 1, hidden]
        let context = self.contexts.selection.forward(&statics)?;
        let past = self.past_selection.forward(&batch[1], Some(&context))?; // [batch, seq_len, hidden]
        let future = self.future_selection.forward(&batch[2], Some(&context))?; // [batch, horizon, hidden]

        // Locality enhancement (4.5.1).
        let start = LstmState {
            hidden: self.contexts.hidden.forward(&statics)?.squeeze(1)?,
            cell: self.contexts.cell.forward(&statics)?.squeeze(1)?,
        };
        let mut states = vec![start; self.encoder.depth()];
        let encoded = self.encoder.run(&past, &mut states)?;
        let decoded = self.decoder.run(&future, &mut states)?;
        let selected = Tensor::cat(&[&past, &future], 1)?;
        let temporal = self.lstm_gate.forward(&Tensor::cat(&[encoded, decoded], 1)?, &selected)?;

        // Static enrichment (4.5.2), self-attention (4.5.3) and the position-wise layer (4.5.4).
        let context = self.contexts.enrichment.forward(&statics)?;
        let enriched = self.enrichment.with_context(&temporal, Some(&context))?;
        let horizon = |x: &Tensor| x.narrow(1, past.dim(1)?, future.dim(1)?);
        let queries = horizon(&enriched)?;
        let attended =
            self.attention_gate.forward(&self.attention.forward(&queries, &enriched)?, &queries)?;
        let fused = self
            .output_gate
            .forward(&self.feed_forward.forward(&attended)?, &horizon(&temporal)?)?;
        self.head.forward(&fused)
    }

    /// The quantile loss (equations 24 and 25).
    fn loss(&self, batch: &[Tensor]) -> Result<Tensor> {
        let levels: Vec<f32> = match self.params.quantiles.get() {
            1 => vec![0.5],
            count => {
                (0..count).map(|index| 0.1 + 0.8 * index as f32 / (count - 1) as f32).collect()
            }
        };
        let error = to_f32(&batch[3])?.broadcast_sub(&to_f32(&self.forward(batch)?)?)?;
        let levels = Tensor::new(levels, error.device())?;
        // q max(e, 0) + (1 - q) max(-e, 0) = q e + max(-e, 0)
        (error.broadcast_mul(&levels)? + error.neg()?.relu()?)?.sum(2)?.mean_all()
    }
}
