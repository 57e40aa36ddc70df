//! How long and how often a case is measured.

use serde::{Deserialize, Serialize};

/// The `[measure]` table. Times are in seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Measure {
    /// How many steps run before sampling.
    pub warmup: u64,
    pub min_samples: u64,
    pub max_samples: u64,
    /// Sampling stops once the coefficient of variation is this low.
    pub target_cv: f64,
    /// Warm-up and sampling each stop after this long.
    pub max_time: f64,
    /// How many fresh processes measure each case.
    pub repeats: u64,
    /// A process is killed after this long.
    pub timeout: f64,
    /// Absent for all cores.
    pub threads: Option<u64>,
    /// How long to keep running steps to find leaks, from the start of sampling.
    pub soak: Option<f64>,
}

impl Measure {
    /// No warm-up and one sample, for a program whose start-up is part of what is measured.
    pub fn once() -> Self {
        Self { warmup: 0, min_samples: 1, max_samples: 1, ..Self::default() }
    }
}

impl Default for Measure {
    fn default() -> Self {
        Self {
            warmup: 3,
            min_samples: 10,
            max_samples: 200,
            target_cv: 0.05,
            max_time: 5.0,
            repeats: 1,
            timeout: 300.0,
            threads: None,
            soak: None,
        }
    }
}
