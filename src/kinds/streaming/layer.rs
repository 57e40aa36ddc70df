//! A Llama decoder layer whose weights are one flat tensor, so that they can arrive in one copy.

use candle_core::{DType, Device, Result, Tensor};
use candle_nn::ops::{rms_norm, softmax_last_dim};
use candle_nn::rotary_emb::rope;
use rayon::prelude::*;

use super::positions::Positions;
use crate::model::random;

const NORM_EPSILON: f32 = 1e-6;
/// Weights are drawn in chunks of this many values. Each chunk has its own seed, so all threads
/// can draw at once.
const VALUES_PER_CHUNK: usize = 1 << 18;

/// The sizes that all layers of a stack share.
#[derive(Clone, Copy)]
pub struct LayerShape {
    pub hidden: usize,
    pub intermediate: usize,
    pub heads: usize,
    pub kv_heads: usize,
}

#[derive(Clone, Copy)]
struct MatrixShape {
    rows: usize,
    columns: usize,
}

impl MatrixShape {
    fn value_count(self) -> usize {
        self.rows * self.columns
    }
}

/// Views into a layer's flat tensor, in the order in which they are stored.
struct LayerWeights {
    query: Tensor,
    key: Tensor,
    value: Tensor,
    output: Tensor,
    gate: Tensor,
    up: Tensor,
    down: Tensor,
    /// `[1, hidden]`, as is the other norm.
    attention_norm: Tensor,
    mlp_norm: Tensor,
}

/// Cuts consecutive matrices from a flat tensor, without copying them.
struct WeightReader<'a> {
    flat: &'a Tensor,
    offset: usize,
}

impl WeightReader<'_> {
    fn take(&mut self, shape: MatrixShape) -> Result<Tensor> {
        let values = self.flat.narrow(0, self.offset, shape.value_count())?;
        self.offset += shape.value_count();
        values.reshape((shape.rows, shape.columns))
    }
}

impl LayerShape {
    pub fn head_width(&self) -> usize {
        self.hidden / self.heads
    }

    /// The layer's matrices, in the order in which they are stored. The two norms follow them.
    fn matrices(&self) -> [MatrixShape; 7] {
        let kv_width = self.kv_heads * self.head_width();
        let query = MatrixShape { rows: self.hidden, columns: self.hidden };
        let key = MatrixShape { rows: kv_width, columns: self.hidden };
        let value = MatrixShape { rows: kv_width, columns: self.hidden };
        let output = MatrixShape { rows: self.hidden, columns: self.hidden };
        let gate = MatrixShape { rows: self.intermediate, columns: self.hidden };
        let up = MatrixShape { rows: self.intermediate, columns: self.hidden };
        let down = MatrixShape { rows: self.hidden, columns: self.intermediate };
        [query, key, value, output, gate, up, down]
    }

    pub fn parameters(&self) -> usize {
        let in_matrices: usize = self.matrices().into_iter().map(MatrixShape::value_count).sum();
        let in_norms = 2 * self.hidden;
        in_matrices + in_norms
    }

    pub fn bytes(&self, dtype: DType) -> usize {
        self.parameters() * dtype.size_in_bytes()
    }

    /// The seeded weights of the layer with this number, as a flat tensor on the host.
    pub fn draw_weights(&self, layer: usize, dtype: DType) -> Result<Tensor> {
        // Allocating zeros touches no page, so the drawing threads share the page faults.
        let mut values = vec![0f32; self.parameters()];
        let mut offset = 0;
        for (matrix, shape) in self.matrices().into_iter().enumerate() {
            let init = random::symmetric((shape.columns as f64).sqrt().recip());
            let matrix_values = &mut values[offset..offset + shape.value_count()];
            let chunks = matrix_values.par_chunks_mut(VALUES_PER_CHUNK);
            chunks.enumerate().for_each(|(index, chunk)| {
                let mut rng = random::generator(0, &format!("{layer}.{matrix}.{index}"));
                chunk.copy_from_slice(&random::draw(&mut rng, init, &chunk.len().into()));
            });
            offset += shape.value_count();
        }
        let norms = &mut values[offset..];
        norms.fill(1.0);
        Tensor::from_vec(values, self.parameters(), &Device::Cpu)?.to_dtype(dtype)
    }

    fn split_weights(&self, flat: &Tensor) -> Result<LayerWeights> {
        let [query, key, value, output, gate, up, down] = self.matrices();
        let norm = MatrixShape { rows: 1, columns: self.hidden };
        let mut reader = WeightReader { flat, offset: 0 };
        Ok(LayerWeights {
            query: reader.take(query)?,
            key: reader.take(key)?,
            value: reader.take(value)?,
            output: reader.take(output)?,
            gate: reader.take(gate)?,
            up: reader.take(up)?,
            down: reader.take(down)?,
            attention_norm: reader.take(norm)?,
            mlp_norm: reader.take(norm)?,
        })
    }

    /// Runs one layer. `x` and the result are `[batch, tokens, hidden]`.
    ///
    /// Every tensor that is named outside an inner block stays alive until the layer ends, and so
    /// counts in its peak memory. Moving attention to a function of its own would change that peak.
    pub fn forward(&self, flat: &Tensor, x: &Tensor, positions: &Positions) -> Result<Tensor> {
        let weights = self.split_weights(flat)?;
        let (batch, tokens, hidden) = x.dims3()?;
        let head_width = self.head_width();
        let x = x.reshape((batch * tokens, hidden))?;
        // [batch * tokens, heads * head_width] -> [batch, heads, tokens, head_width]
        let split_heads =
            |x: Tensor| x.reshape((batch, tokens, (), head_width))?.transpose(1, 2)?.contiguous();
        let rotate = |x: Tensor| rope(&split_heads(x)?, &positions.cos, &positions.sin);

        // Grouped-query attention. The query heads that share a key head are stacked as the rows
        // of one matrix, so the keys and values need not be repeated.
        let attention_input = norm(&x, weights.attention_norm)?;
        let queries = {
            let per_head = rotate(linear(&attention_input, weights.query)?)?;
            per_head.reshape((batch, self.kv_heads, (), head_width))?
        };
        let scores = {
            let keys = rotate(linear(&attention_input, weights.key)?)?;
            (queries.matmul(&keys.t()?)? / (head_width as f64).sqrt())?
        };
        let attention = {
            let per_head = scores.reshape(((), tokens, tokens))?;
            softmax_last_dim(&per_head.broadcast_add(&positions.causal_mask)?)?
        };
        let attended = {
            let grouped = attention.reshape(scores.shape())?;
            let values = split_heads(linear(&attention_input, weights.value)?)?;
            grouped.matmul(&values)?
        };
        let merged_heads = {
            let per_head = attended.reshape((batch, self.heads, tokens, head_width))?;
            per_head.transpose(1, 2)?.reshape(x.shape())?
        };
        let x = (x + linear(&merged_heads, weights.output)?)?;

        // The SwiGLU MLP.
        let mlp_input = norm(&x, weights.mlp_norm)?;
        let gated = (linear(&mlp_input, weights.gate)?.silu()? * linear(&mlp_input, weights.up)?)?;
        (x + linear(&gated, weights.down)?)?.reshape((batch, tokens, hidden))
    }
}

fn linear(x: &Tensor, weight: Tensor) -> Result<Tensor> {
    x.matmul(&weight.t()?)
}

fn norm(x: &Tensor, weight: Tensor) -> Result<Tensor> {
    rms_norm(x, &weight.squeeze(0)?, NORM_EPSILON)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use candle_nn::VarBuilder;
    use candle_transformers::models::llama;

    use super::*;
    use crate::kinds::streaming::positions::ROPE_BASE;
    use crate::model::testing::assert_close;

    const SHAPE: LayerShape = LayerShape { hidden: 32, intermediate: 48, heads: 4, kv_heads: 2 };

    fn llama_config() -> llama::Config {
        let config = serde_json::json!({
            "hidden_size": SHAPE.hidden,
            "intermediate_size": SHAPE.intermediate,
            "vocab_size": SHAPE.hidden,
            "num_hidden_layers": 1,
            "num_attention_heads": SHAPE.heads,
            "num_key_value_heads": SHAPE.kv_heads,
            "rms_norm_eps": NORM_EPSILON,
            "rope_theta": ROPE_BASE,
            "max_position_embeddings": 8,
            "tie_word_embeddings": true,
        });
        serde_json::from_value::<llama::LlamaConfig>(config).unwrap().into_config(false)
    }

    /// A Llama of this one layer. Its embedding is the identity, so its logits are the layer's
    /// output after the final norm.
    fn llama_with_layer(flat: &Tensor, final_norm: &Tensor) -> Result<llama::Llama> {
        let weights = SHAPE.split_weights(flat)?;
        let layer = [
            ("self_attn.q_proj", weights.query),
            ("self_attn.k_proj", weights.key),
            ("self_attn.v_proj", weights.value),
            ("self_attn.o_proj", weights.output),
            ("mlp.gate_proj", weights.gate),
            ("mlp.up_proj", weights.up),
            ("mlp.down_proj", weights.down),
            ("input_layernorm", weights.attention_norm.squeeze(0)?),
            ("post_attention_layernorm", weights.mlp_norm.squeeze(0)?),
        ];
        let mut tensors = HashMap::new();
        for (name, weight) in layer {
            tensors.insert(format!("model.layers.0.{name}.weight"), weight);
        }
        let identity = Tensor::eye(SHAPE.hidden, DType::F32, &Device::Cpu)?;
        tensors.insert("model.embed_tokens.weight".into(), identity);
        tensors.insert("model.norm.weight".into(), final_norm.clone());
        let variables = VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu);
        llama::Llama::load(variables, &llama_config())
    }

    #[test]
    fn it_is_the_layer_of_candles_llama() -> Result<()> {
        let device = Device::Cpu;
        // With the weights as drawn, attention would hardly affect the output.
        let flat = (SHAPE.draw_weights(0, DType::F32)? * 3.0)?;
        let final_norm = Tensor::ones(SHAPE.hidden, DType::F32, &device)?;
        let reference = llama_with_layer(&flat, &final_norm)?;

        let x = Tensor::arange(0f32, 320.0, &device)?.sin()?.reshape((2, 5, SHAPE.hidden))?;
        let positions = Positions::new(5, SHAPE.head_width(), DType::F32, &device)?;
        let output = SHAPE.forward(&flat, &x, &positions)?;

        // Llama gives only its last token's logits, so a shorter prefix is what tests the mask.
        for tokens in [2, 5] {
            let prefix = x.narrow(1, 0, tokens)?.contiguous()?;
            let mut cache = llama::Cache::new(false, DType::F32, &llama_config(), &device)?;
            let expected = reference.forward_input_embed(&prefix, 0, &mut cache)?;
            let last_token = output.get_on_dim(1, tokens - 1)?.contiguous()?;
            let actual = rms_norm(&last_token, &final_norm, NORM_EPSILON)?;
            assert_close("the last token", &actual, &expected, 1e-4);
        }
        Ok(())
    }
}
