//! Prints the seconds that `haagenti-hct` takes to encode and to decode 3584 x 3584 at rank 128.
//! The benchmark builds it as a crate of its own, which keeps that one out of our dependencies.

use std::hint::black_box;
use std::time::Instant;

use haagenti_hct::{LrdfDecoder, LrdfEncoder};

const SIDE: usize = 3584;

fn main() {
    // The same distribution as our synthetic matrix, but with uniform noise.
    let mut state = 1u64;
    let value = |index: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let noise = ((state >> 40) as f32 / (1 << 24) as f32 - 0.5) * (12.0 / SIDE as f32).sqrt();
        noise + 0.1 * ((index / SIDE * (index % SIDE)) as f32 / (SIDE * SIDE) as f32).sin()
    };
    let matrix: Vec<f32> = (0..SIDE * SIDE).map(value).collect();

    let start = Instant::now();
    let fragments = LrdfEncoder::new(32).with_max_rank(128).encode_2d(&matrix, SIDE, SIDE).unwrap();
    println!("{}", start.elapsed().as_secs_f64());

    let start = Instant::now();
    let mut decoder = LrdfDecoder::new(SIDE, SIDE, 32);
    for fragment in &fragments {
        decoder.add_fragment(fragment).unwrap();
    }
    black_box(decoder.reconstruct());
    println!("{}", start.elapsed().as_secs_f64());
}
