//! A multilayer perceptron with biases.

use candle_core::{Module, Result, Tensor};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Linear;
use crate::model::Weights;
use crate::model::size::{Size, size};

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct MlpParams {
    /// The width of an observation.
    pub inputs: Size,
    /// The width of each hidden layer.
    pub hidden: Vec<Size>,
    /// The number of discrete actions.
    pub actions: Size,
}

impl Default for MlpParams {
    fn default() -> Self {
        Self { inputs: size(64), hidden: vec![size(256); 2], actions: size(5) }
    }
}

pub struct Mlp {
    hidden: Vec<Linear>,
    head: Linear,
    activation: fn(&Tensor) -> Result<Tensor>,
}

impl Mlp {
    pub fn new(
        weights: &Weights,
        params: &MlpParams,
        outputs: usize,
        activation: fn(&Tensor) -> Result<Tensor>,
    ) -> Result<Self> {
        let mut width = params.inputs.get();
        let mut hidden = Vec::with_capacity(params.hidden.len());
        for (index, next) in params.hidden.iter().enumerate() {
            hidden.push(weights.linear(&format!("hidden.{index}"), (width, next.get()), true)?);
            width = next.get();
        }
        Ok(Self { hidden, head: weights.linear("head", (width, outputs), true)?, activation })
    }
}

impl Module for Mlp {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let mut x = x.clone();
        for layer in &self.hidden {
            x = layer.forward(&x)?;
            x = (self.activation)(&x)?;
        }
        self.head.forward(&x)
    }
}
