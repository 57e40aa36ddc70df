//! Seeded inputs for a batch.

use candle_core::{DType, Device, Result, Shape, Tensor};
use candle_nn::Init;
use rand::Rng;
use rand::rngs::SmallRng;

use super::layers::activation_dtype;
use super::{Context, random};
use crate::domain::case::Mode;
use crate::meter::{heap, preparation::prepare};

/// Draws a model's inputs: the same values in every process, on the case's device and in its type.
pub struct Data {
    rng: SmallRng,
    cx: Context,
}

impl Data {
    pub(crate) fn new(seed: u64, cx: &Context) -> Self {
        Self { rng: random::generator(seed, "data"), cx: cx.clone() }
    }

    /// Whether the batch is for training, and so needs its targets.
    pub fn training(&self) -> bool {
        self.cx.mode == Mode::Training
    }

    /// Values from the standard normal distribution.
    pub fn normal(&mut self, shape: impl Into<Shape>) -> Result<Tensor> {
        self.floats(Init::Randn { mean: 0.0, stdev: 1.0 }, shape.into())
    }

    /// Values spread evenly from `low` to `high`.
    pub fn uniform(&mut self, shape: impl Into<Shape>, low: f64, high: f64) -> Result<Tensor> {
        self.floats(Init::Uniform { lo: low, up: high }, shape.into())
    }

    /// `u32` values below `limit`: tokens, classes or actions.
    pub fn indices(&mut self, shape: impl Into<Shape>, limit: usize) -> Result<Tensor> {
        self.place(shape.into(), DType::U32, |rng, shape| {
            let values = (0..shape.elem_count()).map(|_| rng.random_range(0..limit as u32));
            Tensor::from_vec(values.collect(), shape, &Device::Cpu)
        })
    }

    /// A normal input, and in training a target of the same shape.
    pub(crate) fn input_and_target(&mut self, shape: (usize, usize, usize)) -> Result<Vec<Tensor>> {
        (0..1 + usize::from(self.training())).map(|_| self.normal(shape)).collect()
    }

    fn floats(&mut self, init: Init, shape: Shape) -> Result<Tensor> {
        self.place(shape, activation_dtype(&self.cx), |rng, shape| {
            Tensor::from_vec(random::draw(rng, init, shape), shape, &Device::Cpu)
        })
    }

    fn place(
        &mut self,
        shape: Shape,
        dtype: DType,
        draw: impl FnOnce(&mut SmallRng, &Shape) -> Result<Tensor>,
    ) -> Result<Tensor> {
        if self.cx.count_only {
            return Tensor::zeros(random::checked(&shape)?, dtype, &self.cx.device);
        }
        heap::expect(random::elements(&shape).saturating_mul(dtype.size_in_bytes() as u64));
        prepare(|| draw(&mut self.rng, &shape)?.to_dtype(dtype))?.to_device(&self.cx.device)
    }
}
