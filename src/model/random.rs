//! Seeded numbers. candle's CPU device cannot be seeded, so all values are drawn here.

use candle_core::Shape;
use candle_nn::Init;
use candle_nn::init::NormalOrUniform;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;

const MAX_ELEMENTS: u64 = 1 << 56;

/// A generator of its own for each name, so that no value depends on the order of asking.
pub fn generator(seed: u64, name: &str) -> SmallRng {
    // FNV-1a, which unlike the standard hasher is the same in every Rust release.
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    SmallRng::seed_from_u64(
        seed.to_le_bytes().into_iter().chain(name.bytes()).fold(0xcbf2_9ce4_8422_2325, mix),
    )
}

pub fn draw(rng: &mut SmallRng, init: Init, shape: &Shape) -> Vec<f32> {
    let count = shape.elem_count();
    match init {
        Init::Const(value) => vec![value as f32; count],
        Init::Uniform { lo, up } => {
            let (low, width) = (lo as f32, (up - lo) as f32);
            (0..count).map(|_| low + width * rng.random::<f32>()).collect()
        }
        Init::Randn { mean, stdev } => {
            let (mean, stdev) = (mean as f32, stdev as f32);
            (0..count).map(|_| mean + stdev * rng.sample::<f32, _>(StandardNormal)).collect()
        }
        Init::Kaiming { dist, fan, non_linearity } => {
            let stdev = non_linearity.gain() / (fan.for_shape(shape) as f64).sqrt();
            let init = match dist {
                NormalOrUniform::Normal => Init::Randn { mean: 0.0, stdev },
                NormalOrUniform::Uniform => symmetric(3f64.sqrt() * stdev),
            };
            draw(rng, init, shape)
        }
    }
}

pub fn symmetric(bound: f64) -> Init {
    Init::Uniform { lo: -bound, up: bound }
}

/// The number of values in a shape. Unlike candle's count, it saturates rather than wraps.
pub fn elements(shape: &Shape) -> u64 {
    shape.dims().iter().fold(1, |count: u64, &dim| count.saturating_mul(dim as u64))
}

/// Refuses a shape so large that candle's arithmetic on it would wrap around.
pub fn checked(shape: &Shape) -> candle_core::Result<&Shape> {
    match elements(shape) {
        ..MAX_ELEMENTS => Ok(shape),
        _ => candle_core::bail!(
            "CUDA_ERROR_OUT_OF_MEMORY: no card holds a tensor of shape {shape:?}"
        ),
    }
}
