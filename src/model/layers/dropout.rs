//! Dropout that repeats from one process to the next.

use std::cell::RefCell;

use candle_core::{Module, Result, Tensor};
use rand::Rng;
use rand::rngs::SmallRng;

use crate::model::training::checkpoint::same_again;

pub struct Dropout {
    rate: f32,
    rng: RefCell<SmallRng>,
}

impl Dropout {
    pub fn new(rate: f64, rng: SmallRng) -> Self {
        Self { rate: rate as f32, rng: RefCell::new(rng) }
    }

    /// 1 for each value that is kept.
    fn mask(&self, x: &Tensor) -> Result<Tensor> {
        if !x.device().is_cpu() {
            // cuRAND starts from a fixed seed, and drawing on the host would distort the timing.
            return Tensor::rand(0f32, 1f32, x.shape(), x.device())?.ge(self.rate);
        }
        let mut rng = self.rng.borrow_mut();
        let kept = (0..x.elem_count()).map(|_| u8::from(rng.random::<f32>() >= self.rate));
        Tensor::from_vec(kept.collect(), x.shape(), x.device())
    }
}

impl Module for Dropout {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        if self.rate == 0.0 {
            return Ok(x.clone());
        }
        x * (same_again(|| self.mask(x))?.to_dtype(x.dtype())? / f64::from(1.0 - self.rate))?
    }
}
