//! What the unit tests share.

use proptest::test_runner::{Config, RngSeed};

/// Makes proptest generate the same cases every time. A failure then repeats without a seed file.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}
