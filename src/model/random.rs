//! Seeded random numbers. candle's CPU device cannot be seeded, so all values are drawn here.

use candle_core::{Result, Shape, bail};
use candle_nn::Init;
use candle_nn::init::NormalOrUniform;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;

/// Far more values than any card holds, yet few enough that their size in bytes cannot overflow.
const MAX_ELEMENTS: u64 = 1 << 56;

const FNV_OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x0100_0000_01b3;

/// Gives each name a generator of its own, so that a tensor's values do not depend on which
/// tensors were drawn before it.
pub fn generator(seed: u64, name: &str) -> SmallRng {
    // The hash is FNV-1a, which unlike the standard hasher is the same in every Rust release.
    let mut hash = FNV_OFFSET_BASIS;
    for &byte in seed.to_le_bytes().iter().chain(name.as_bytes()) {
        hash = (hash ^ u64::from(byte)).wrapping_mul(FNV_PRIME);
    }
    SmallRng::seed_from_u64(hash)
}

/// Draws the values of a tensor from the distribution that `init` names.
pub fn draw(rng: &mut SmallRng, init: Init, shape: &Shape) -> Vec<f32> {
    let count = shape.elem_count();
    match init {
        Init::Const(value) => vec![value as f32; count],
        Init::Uniform { lo, up } => {
            let low = lo as f32;
            let width = (up - lo) as f32;
            (0..count).map(|_| low + width * rng.random::<f32>()).collect()
        }
        Init::Randn { mean, stdev } => {
            let mean = mean as f32;
            let stdev = stdev as f32;
            (0..count).map(|_| mean + stdev * rng.sample::<f32, _>(StandardNormal)).collect()
        }
        Init::Kaiming { dist, fan, non_linearity } => {
            let stdev = non_linearity.gain() / (fan.for_shape(shape) as f64).sqrt();
            let distribution = match dist {
                NormalOrUniform::Normal => Init::Randn { mean: 0.0, stdev },
                // The uniform distribution from -b to b has a standard deviation of b / sqrt(3).
                NormalOrUniform::Uniform => symmetric(3f64.sqrt() * stdev),
            };
            draw(rng, distribution, shape)
        }
    }
}

/// The uniform distribution from `-bound` to `bound`.
pub fn symmetric(bound: f64) -> Init {
    Init::Uniform { lo: -bound, up: bound }
}

/// The number of values in a shape. Unlike candle's count, it saturates rather than wraps.
pub fn elements(shape: &Shape) -> u64 {
    shape.dims().iter().fold(1, |count: u64, &dim| count.saturating_mul(dim as u64))
}

/// Refuses a shape so large that candle's arithmetic on it would wrap around. The message names
/// CUDA's error so that the case ends as `oom`.
pub fn checked(shape: &Shape) -> Result<&Shape> {
    if elements(shape) >= MAX_ELEMENTS {
        bail!("CUDA_ERROR_OUT_OF_MEMORY: no card holds a tensor of shape {shape:?}");
    }
    Ok(shape)
}
