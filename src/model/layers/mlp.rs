//! A multilayer perceptron with biases.

use candle_core::{Module, Result, Tensor};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::domain::param_error::ParamError;
use crate::model::limits::check_layers;
use crate::model::linear::Linear;
use crate::model::size::{Size, size};
use crate::model::weights::Weights;

/// The params of the reinforcement-learning networks, which map an observation to actions.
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

impl MlpParams {
    pub fn check(&self) -> std::result::Result<(), ParamError> {
        check_layers("hidden", self.hidden.len())
    }
}

type Activation = fn(&Tensor) -> Result<Tensor>;

/// `[batch, inputs]` to `[batch, outputs]`. The activation follows every layer but the head.
pub struct Mlp {
    hidden: Vec<Linear>,
    head: Linear,
    activation: Activation,
}

impl Mlp {
    pub fn new(
        weights: &Weights,
        params: &MlpParams,
        outputs: usize,
        activation: Activation,
    ) -> Result<Self> {
        weights.expect_linear_layers(
            params.hidden.windows(2).map(|pair| (pair[0].get(), pair[1].get())),
        );
        let mut width = params.inputs.get();
        let mut hidden = Vec::with_capacity(params.hidden.len());
        for (index, next_width) in params.hidden.iter().enumerate() {
            let name = format!("hidden.{index}");
            hidden.push(weights.linear(&name, (width, next_width.get()), true)?);
            width = next_width.get();
        }
        let head = weights.linear("head", (width, outputs), true)?;
        Ok(Self { hidden, head, activation })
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
