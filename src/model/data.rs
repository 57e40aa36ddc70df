//! Seeded inputs for a batch.

use candle_core::{DType, Device, Result, Shape, Tensor};
use candle_nn::Init;
use rand::Rng;
use rand::rngs::SmallRng;

use super::context::Context;
use super::limits;
use super::precision::activation_dtype;
use super::random;
use crate::domain::case::Mode;
use crate::domain::explanation::Category;
use crate::meter::{heap, owners, preparation::prepare};

/// Draws random inputs for [`Model::batch`](crate::Model::batch).
///
/// The values are seeded, so every process gets the same ones. The tensors are on the case's
/// device. Floats are f16 or bf16 in those precisions, and otherwise f32.
pub struct Data {
    rng: SmallRng,
    cx: Context,
}

impl Data {
    pub(crate) fn new(seed: u64, cx: &Context) -> Self {
        Self { rng: random::generator(seed, "data"), cx: cx.clone() }
    }

    /// Whether the batch is for training, and so needs targets after its inputs.
    pub fn training(&self) -> bool {
        self.cx.mode == Mode::Training
    }

    /// Draws floats from the standard normal distribution.
    pub fn normal(&mut self, shape: impl Into<Shape>) -> Result<Tensor> {
        self.floats(Init::Randn { mean: 0.0, stdev: 1.0 }, shape.into())
    }

    /// Draws floats from the uniform distribution between `low` and `high`.
    pub fn uniform(&mut self, shape: impl Into<Shape>, low: f64, high: f64) -> Result<Tensor> {
        self.floats(Init::Uniform { lo: low, up: high }, shape.into())
    }

    /// Draws `u32` values from `0..limit`, for use as tokens, classes or actions.
    pub fn indices(&mut self, shape: impl Into<Shape>, limit: usize) -> Result<Tensor> {
        self.on_device(shape.into(), DType::U32, |rng, shape| {
            let values = (0..shape.elem_count()).map(|_| rng.random_range(0..limit as u32));
            Tensor::from_vec(values.collect(), shape, &Device::Cpu)
        })
    }

    /// Ends the case, before any input is drawn, if a step could not hold a tensor of this shape.
    pub(crate) fn expect_activation(&self, shape: impl Into<Shape>) {
        limits::expect_activation(shape, &self.cx);
    }

    /// Draws a normal input, and in training a target of the same shape.
    pub(crate) fn input_and_target(&mut self, shape: (usize, usize, usize)) -> Result<Vec<Tensor>> {
        let tensors = if self.training() { 2 } else { 1 };
        (0..tensors).map(|_| self.normal(shape)).collect()
    }

    fn floats(&mut self, distribution: Init, shape: Shape) -> Result<Tensor> {
        self.on_device(shape, activation_dtype(&self.cx), |rng, shape| {
            let values = random::draw(rng, distribution, shape);
            Tensor::from_vec(values, shape, &Device::Cpu)
        })
    }

    /// Draws a tensor on the host, converts it to `dtype` and moves it to the case's device.
    /// Drawing and converting count towards neither time nor memory.
    fn on_device(
        &mut self,
        shape: Shape,
        dtype: DType,
        draw_on_host: impl FnOnce(&mut SmallRng, &Shape) -> Result<Tensor>,
    ) -> Result<Tensor> {
        if self.cx.count_only {
            let shape = random::checked(&shape)?;
            let zeros = || Tensor::zeros(shape, dtype, &self.cx.device);
            return owners::label(Category::Inputs, None, zeros);
        }
        let bytes = random::elements(&shape).saturating_mul(dtype.size_in_bytes() as u64);
        heap::expect(bytes);
        let on_host = prepare(|| draw_on_host(&mut self.rng, &shape)?.to_dtype(dtype))?;
        on_host.to_device(&self.cx.device)
    }
}
