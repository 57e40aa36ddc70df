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
        match params.blocks {
            0 => Err(ParamError::new("blocks", "it needs at least one")),
            _ => Ok(()),
        }
    }

    fn build(params: &Params, weights: &Weights) -> Result<Self> {
        let block = |index| {
            let own = weights.scope(format!("blocks.{index}"));
            // runner's `Linear` runs in every precision, the quantized ones too.
            let up = own.linear("up", (WIDTH, 4 * WIDTH), true)?;
            let down = own.linear("down", (4 * WIDTH, WIDTH), true)?;
            // With `checkpoint = true`, training computes a segment again instead of keeping it.
            Ok(weights.segment(Block { up, down }))
        };
        Ok(Self {
            input: weights.linear("input", (INPUTS, WIDTH), true)?,
            blocks: (0..params.blocks).map(block).collect::<Result<_>>()?,
            // candle's own layers run in the float precisions, and otherwise stay in f32.
            head: runner::nn::linear(WIDTH, CLASSES, weights.vars().pp("head"))?,
        })
    }

    /// The inputs, and in training the labels.
    fn batch(&self, size: usize, data: &mut Data) -> Result<Vec<Tensor>> {
        let mut batch = vec![data.normal((size, INPUTS))?];
        if data.training() {
            batch.push(data.indices(size, CLASSES)?);
        }
        Ok(batch)
    }

    fn forward(&self, batch: &[Tensor]) -> Result<Tensor> {
        let mut x = self.input.forward(&batch[0])?;
        for block in &self.blocks {
            x = block.forward(&x)?;
        }
        self.head.forward(&x)
    }

    fn loss(&self, batch: &[Tensor]) -> Result<Tensor> {
        loss::cross_entropy(&self.forward(batch)?.to_dtype(DType::F32)?, &batch[1])
    }

    /// Optional: values for the `metrics` that the spec declares, asked for once after the steps.
    fn metrics(&self, batch: &[Tensor]) -> Result<Vec<(&'static str, f64)>> {
        let logits = self.forward(batch)?.to_dtype(DType::F64)?;
        Ok(vec![("largest_logit", logits.max_all()?.to_scalar()?)])
    }
}

runner::main!(Classifier);
