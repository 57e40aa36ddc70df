//! How fast a device reads its own memory.

use std::hint::black_box;
use std::time::Instant;

use candle_core::{DType, Device, Result, Tensor};
use rayon::prelude::*;

/// More than a processor's caches hold.
const CPU_BYTES: usize = 512 << 20;
const GPU_BYTES: usize = 128 << 20;
const WORDS_PER_CHUNK: usize = 1 << 18;
const PASSES: usize = 7;

/// Bytes per second, in the fastest of several passes.
pub fn measure(device: &Device) -> Result<f64> {
    if device.is_cpu() { measure_cpu() } else { measure_gpu(device) }
}

fn measure_cpu() -> Result<f64> {
    // The words are ones, because the kernel would map all zeros to a single page.
    let words = vec![1u64; CPU_BYTES / size_of::<u64>()];
    highest_rate(CPU_BYTES, || {
        let chunks = black_box(&words).par_chunks(WORDS_PER_CHUNK);
        black_box(chunks.map(wrapping_sum).sum::<u64>());
        Ok(())
    })
}

fn wrapping_sum(words: &[u64]) -> u64 {
    words.iter().fold(0, |sum, word| sum.wrapping_add(*word))
}

fn measure_gpu(device: &Device) -> Result<f64> {
    let length = GPU_BYTES / size_of::<f32>();
    let source = Tensor::zeros(length, DType::F32, device)?;
    let destination = Tensor::zeros(length, DType::F32, device)?;
    // A copy reads each byte and writes it.
    highest_rate(2 * GPU_BYTES, || {
        destination.slice_set(&source, 0, 0)?;
        device.synchronize()
    })
}

fn highest_rate(bytes_per_pass: usize, pass: impl Fn() -> Result<()>) -> Result<f64> {
    let mut highest: f64 = 0.0;
    for _ in 0..PASSES {
        let start = Instant::now();
        pass()?;
        highest = highest.max(bytes_per_pass as f64 / start.elapsed().as_secs_f64());
    }
    Ok(highest)
}
