//! What the unit tests share.

use proptest::test_runner::{Config, RngSeed};

/// The same cases every time, so that a failure repeats and no file has to remember it.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}
