//! A Llama decoder layer whose weights are one flat tensor, so that they can arrive in one copy.

use candle_core::{DType, Device, Result, Tensor};
use candle_nn::ops::{rms_norm, softmax_last_dim};
use candle_nn::rotary_emb::rope;
use rayon::prelude::*;

use crate::model::random;

const EPSILON: f32 = 1e-6;
const ROPE_BASE: f32 = 1e6;
/// Values are drawn in pieces of this size, on all threads.
const PIECE: usize = 1 << 18;

#[derive(Clone, Copy)]
pub struct Shape {
    pub hidden: usize,
    pub intermediate: usize,
    pub heads: usize,
    pub kv_heads: usize,
}

/// What every layer needs to know of the step's positions.
pub struct Positions {
    cos: Tensor,
    sin: Tensor,
    /// `[tokens, tokens]`, which hides each token's future.
    mask: Tensor,
}

impl Shape {
    fn head(&self) -> usize {
        self.hidden / self.heads
    }

    /// The rows and columns of each weight, in the order in which they lie. A norm has one row.
    fn parts(&self) -> [(usize, usize); 9] {
        let (hidden, inner, keys) = (self.hidden, self.intermediate, self.kv_heads * self.head());
        [
            (hidden, hidden),
            (keys, hidden),
            (keys, hidden),
            (hidden, hidden),
            (inner, hidden),
            (inner, hidden),
            (hidden, inner),
            (1, hidden),
            (1, hidden),
        ]
    }

    pub fn parameters(&self) -> usize {
        self.parts().iter().map(|(rows, columns)| rows * columns).sum()
    }

    /// The weights of the layer with this number, on the host.
    pub fn draw(&self, layer: usize, dtype: DType) -> Result<Tensor> {
        // Zeros take no pages yet, which leaves that to all threads.
        let mut values = vec![0f32; self.parameters()];
        let mut rest = &mut values[..];
        for (part, (rows, columns)) in self.parts()[..7].iter().enumerate() {
            let (matrix, after) = rest.split_at_mut(rows * columns);
            let init = random::symmetric((*columns as f64).sqrt().recip());
            matrix.par_chunks_mut(PIECE).enumerate().for_each(|(index, piece)| {
                let mut rng = random::generator(0, &format!("{layer}.{part}.{index}"));
                piece.copy_from_slice(&random::draw(&mut rng, init, &piece.len().into()));
            });
            rest = after;
        }
        rest.fill(1.0); // the norms
        Tensor::from_vec(values, self.parameters(), &Device::Cpu)?.to_dtype(dtype)
    }

    pub fn positions(&self, tokens: usize, dtype: DType, device: &Device) -> Result<Positions> {
        let half = self.head() / 2;
        let angles = (0..tokens * half).map(|index| {
            (index / half) as f32 * ROPE_BASE.powf(-((index % half) as f32) / half as f32)
        });
        let angles = Tensor::from_vec(angles.collect(), (tokens, half), &Device::Cpu)?;
        let mask = (0..tokens * tokens)
            .map(|index| if index % tokens > index / tokens { f32::NEG_INFINITY } else { 0.0 });
        let place = |table: Tensor| table.to_dtype(dtype)?.to_device(device);
        Ok(Positions {
            cos: place(angles.cos()?)?,
            sin: place(angles.sin()?)?,
            mask: place(Tensor::from_vec(mask.collect(), (tokens, tokens), &Device::Cpu)?)?,
        })
    }

    /// `x` is `[batch, tokens, hidden]`.
    pub fn forward(&self, weights: &Tensor, x: &Tensor, positions: &Positions) -> Result<Tensor> {
        let mut start = 0;
        let [query, key, value, output, gate, up, down, attention_norm, mlp_norm] =
            self.parts().map(|(rows, columns)| {
                start += rows * columns;
                weights.narrow(0, start - rows * columns, rows * columns)?.reshape((rows, columns))
            });
        let (batch, tokens, hidden) = x.dims3()?;
        let (x, head) = (x.reshape((batch * tokens, hidden))?, self.head());
        let apply = |x: &Tensor, weight: Result<Tensor>| x.matmul(&weight?.t()?);
        let split = |x: Tensor| x.reshape((batch, tokens, (), head))?.transpose(1, 2)?.contiguous(); // [batch, heads, tokens, head]
        let rotate = |x: Tensor| rope(&split(x)?, &positions.cos, &positions.sin);

        let normed = rms_norm(&x, &attention_norm?.squeeze(0)?, EPSILON)?;
        // The query heads that share a key head become its further rows.
        let queries = rotate(apply(&normed, query)?)?.reshape((batch, self.kv_heads, (), head))?;
        let scores = (queries.matmul(&rotate(apply(&normed, key)?)?.t()?)? / (head as f64).sqrt())?;
        let attention = softmax_last_dim(
            &scores.reshape(((), tokens, tokens))?.broadcast_add(&positions.mask)?,
        )?;
        let mixed = attention.reshape(scores.shape())?.matmul(&split(apply(&normed, value)?)?)?;
        let mixed = mixed
            .reshape((batch, self.heads, tokens, head))?
            .transpose(1, 2)?
            .reshape(x.shape())?;
        let x = (x + apply(&mixed, output)?)?;

        let normed = rms_norm(&x, &mlp_norm?.squeeze(0)?, EPSILON)?;
        let inner = (apply(&normed, gate)?.silu()? * apply(&normed, up)?)?;
        (x + apply(&inner, down)?)?.reshape((batch, tokens, hidden))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use candle_transformers::models::llama;

    use super::*;
    use crate::kinds::networks::tests::assert_close;

    #[test]
    fn it_is_the_layer_of_candles_llama() -> Result<()> {
        let (shape, device) =
            (Shape { hidden: 32, intermediate: 48, heads: 4, kv_heads: 2 }, Device::Cpu);
        let (flat, ones, mut start) =
            (shape.draw(0, DType::F32)?, Tensor::ones(32, DType::F32, &device)?, 0);
        // Loud enough for attention to matter.
        let flat = (flat * 3.0)?;
        let identity = Tensor::eye(32, DType::F32, &device)?;
        let mut tensors = HashMap::from([
            ("model.embed_tokens.weight".to_owned(), identity),
            ("model.norm.weight".into(), ones.clone()),
        ]);
        let names = "self_attn.q_proj self_attn.k_proj self_attn.v_proj self_attn.o_proj mlp.gate_proj mlp.up_proj mlp.down_proj \
                     input_layernorm post_attention_layernorm";
        for (name, (rows, columns)) in names.split(' ').zip(shape.parts()) {
            tensors.insert(
                format!("model.layers.0.{name}.weight"),
                flat.narrow(0, start, rows * columns)?.reshape((rows, columns))?.squeeze(0)?,
            );
            start += rows * columns;
        }
        let config = serde_json::json!({
            "hidden_size": 32, "intermediate_size": 48, "vocab_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4,
            "num_key_value_heads": 2, "rms_norm_eps": EPSILON, "rope_theta": ROPE_BASE, "max_position_embeddings": 8,
            "tie_word_embeddings": true,
        });
        let config =
            serde_json::from_value::<llama::LlamaConfig>(config).unwrap().into_config(false);
        let model = llama::Llama::load(
            candle_nn::VarBuilder::from_tensors(tensors, DType::F32, &device),
            &config,
        )?;

        let x = Tensor::arange(0f32, 320.0, &device)?.sin()?.reshape((2, 5, 32))?;
        let own = shape.forward(&flat, &x, &shape.positions(5, DType::F32, &device)?)?;
        for tokens in [2, 5] {
            let mut cache = llama::Cache::new(false, DType::F32, &config, &device)?;
            let expected =
                model.forward_input_embed(&x.narrow(1, 0, tokens)?.contiguous()?, 0, &mut cache)?;
            assert_close(
                "the last token",
                &rms_norm(&own.get_on_dim(1, tokens - 1)?.contiguous()?, &ones, EPSILON)?,
                &expected,
                1e-4,
            );
        }
        Ok(())
    }
}
