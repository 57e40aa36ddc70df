//! How fast a device reads its own memory.

use std::hint::black_box;
use std::time::Instant;

use candle_core::{DType, Device, Result, Tensor};
use rayon::prelude::*;

/// More than a processor's caches hold.
const HOST_BYTES: usize = 512 << 20;
const CARD_BYTES: usize = 128 << 20;
const PASSES: usize = 7;

/// Bytes per second, in the best of several passes.
pub fn measure(device: &Device) -> Result<f64> {
    if device.is_cpu() {
        // Not zeros, which the kernel would serve from one page.
        let words = vec![1u64; HOST_BYTES / size_of::<u64>()];
        let sum = |part: &[u64]| part.iter().fold(0, |sum: u64, word| sum.wrapping_add(*word));
        return best(HOST_BYTES, || {
            black_box(black_box(&words).par_chunks(1 << 18).map(sum).sum::<u64>());
            Ok(())
        });
    }
    let block = || Tensor::zeros(CARD_BYTES / size_of::<f32>(), DType::F32, device);
    let (from, to) = (block()?, block()?);
    // A copy reads and writes each byte.
    best(2 * CARD_BYTES, || to.slice_set(&from, 0, 0).and_then(|()| device.synchronize()))
}

fn best(bytes: usize, pass: impl Fn() -> Result<()>) -> Result<f64> {
    (0..PASSES).try_fold(0.0, |best: f64, _| {
        let start = Instant::now();
        pass()?;
        Ok(best.max(bytes as f64 / start.elapsed().as_secs_f64()))
    })
}
