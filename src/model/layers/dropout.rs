//! Seeded dropout, which drops the same values in every process.

use std::cell::RefCell;

use candle_core::{Module, Result, Tensor};
use rand::Rng;
use rand::rngs::SmallRng;

use crate::model::checkpoint::draw_or_reuse_mask;
use crate::model::weights::Weights;

/// In training, zeroes a share of the values and scales up the rest. In inference, does nothing.
pub struct Dropout {
    /// The share of values that is dropped.
    rate: f32,
    rng: RefCell<SmallRng>,
}

impl Dropout {
    /// The masks are seeded by the layer's name, as weights are.
    pub fn new(weights: &Weights, name: &str, rate: f64) -> Self {
        let rate = if weights.training() { rate as f32 } else { 0.0 };
        Self { rate, rng: RefCell::new(weights.generator(name)) }
    }

    /// A `u8` tensor in the shape of `x`, with 1 for each value that is kept.
    fn draw_mask(&self, x: &Tensor) -> Result<Tensor> {
        if !x.device().is_cpu() {
            // cuRAND starts from a fixed seed, and drawing on the host would distort the timing.
            return Tensor::rand(0f32, 1f32, x.shape(), x.device())?.ge(self.rate);
        }
        let mut rng = self.rng.borrow_mut();
        let is_kept = (0..x.elem_count()).map(|_| u8::from(rng.random::<f32>() >= self.rate));
        Tensor::from_vec(is_kept.collect(), x.shape(), x.device())
    }
}

impl Module for Dropout {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        if self.rate == 0.0 {
            return Ok(x.clone());
        }
        let mask = draw_or_reuse_mask(|| self.draw_mask(x))?;
        let kept_share = f64::from(1.0 - self.rate);
        let scaled_mask = (mask.to_dtype(x.dtype())? / kept_share)?;
        x * scaled_mask
    }
}
