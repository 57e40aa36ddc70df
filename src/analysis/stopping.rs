//! When a case has been timed in enough pairs of processes, one of each side of a comparison.

use std::time::Duration;

use super::slowdown::{self, Finding, MIN_PAIRS, TimingTest};

/// The most that one case's timing may cost.
#[derive(Clone, Copy)]
pub struct PairBudget {
    pub max_pairs: usize,
    /// In seconds. It applies only once a case has the fewest pairs that can decide anything.
    pub max_time: f64,
}

impl PairBudget {
    /// `base` and `new` hold the median step time of each process so far.
    pub fn should_stop(
        &self,
        test: &TimingTest,
        base: &[f64],
        new: &[f64],
        elapsed: Duration,
    ) -> bool {
        let pairs = base.len();
        if pairs >= self.max_pairs {
            return true;
        }
        if pairs >= MIN_PAIRS && elapsed.as_secs_f64() >= self.max_time {
            return true;
        }
        // Every look at the data is a chance of a false alarm, so there are only a few.
        if !slowdown::is_look(pairs) {
            return false;
        }
        test.paired(base, new).is_some_and(|estimate| estimate.finding != Finding::Inconclusive)
    }
}
