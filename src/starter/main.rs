use runner::candle::{DType, Module, Result, Tensor};
use runner::nn::loss;
use runner::{Data, Linear, Model, ParamError, Segment, Weights};

const INPUTS: usize = 128;
const WIDTH: usize = 256;
const CLASSES: usize = 10;

/// The model's `params` in the spec.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(default)]
struct Params {
    blocks: usize,
}

impl Default for Params {
    fn default() -> Self {
        Self { blocks: 2 }
    }
}

/// A residual block.
struct Block {
    up: Linear,
    down: Linear,
}

impl Module for Block {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        x + self.down.forward(&self.up.forward(x)?.relu()?)?
    }
}

struct Classifier {
    input: Linear,
    blocks: Vec<Segment>,
    head: runner::nn::Linear,
}

impl Model for Classifier {
    type Params = Params;
    const TRAINABLE: bool = true;

    /// Optional: refuses params before anything runs.
    fn check(params: &Params) -> std::result::Result<(), ParamError> {
        if params.blocks == 0 {
            return Err(ParamError::new("blocks", "it needs at least one"));
        }
        Ok(())
    }

    fn build(params: &Params, weights: &Weights) -> Result<Self> {
        // runner's `Linear` runs in every precision, including the quantized ones.
        let input = weights.linear("input", (INPUTS, WIDTH), true)?;
        let mut blocks = Vec::new();
        for index in 0..params.blocks {
            let scope = weights.scope(format!("blocks.{index}"));
            let up = scope.linear("up", (WIDTH, 4 * WIDTH), true)?;
            let down = scope.linear("down", (4 * WIDTH, WIDTH), true)?;
            // With `checkpoint = true`, training drops a segment's activations and recomputes them.
            blocks.push(weights.segment(Block { up, down }));
        }
        // candle's own layers run in f32, f16 and bf16. At a quantized precision they stay in f32.
        let head = runner::nn::linear(WIDTH, CLASSES, weights.vars().pp("head"))?;
        Ok(Self { input, blocks, head })
    }

    /// The inputs, and in training the labels.
    fn batch(&self, size: usize, data: &mut Data) -> Result<Vec<Tensor>> {
        let mut batch = vec![data.normal((size, INPUTS))?];
        if data.training() {
            batch.push(data.indices(size, CLASSES)?);
        }
        Ok(batch)
    }

    /// The logits: `[batch, CLASSES]`.
    fn forward(&self, batch: &[Tensor]) -> Result<Tensor> {
        let mut x = self.input.forward(&batch[0])?;
        for block in &self.blocks {
            x = block.forward(&x)?;
        }
        self.head.forward(&x)
    }

    /// The loss is taken in f32, because a sum over the batch can overflow f16.
    fn loss(&self, batch: &[Tensor]) -> Result<Tensor> {
        let logits = self.forward(batch)?.to_dtype(DType::F32)?;
        let labels = &batch[1];
        loss::cross_entropy(&logits, labels)
    }

    /// Optional: values for the `metrics` that the spec declares, asked for once after the steps.
    fn metrics(&self, batch: &[Tensor]) -> Result<Vec<(&'static str, f64)>> {
        let logits = self.forward(batch)?.to_dtype(DType::F64)?;
        Ok(vec![("largest_logit", logits.max_all()?.to_scalar()?)])
    }
}

runner::main!(Classifier);
