//! Decides when `--against` has timed a case in enough pairs. A pair is one process of each side.

use std::time::Duration;

use super::slowdown::{self, Finding, MIN_PAIRS, TimingTest};

/// The most that one case's timing may cost.
#[derive(Clone, Copy)]
pub struct PairBudget {
    pub max_pairs: usize,
    /// In seconds. It applies only once a case has [`MIN_PAIRS`], since fewer decide nothing.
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
        test.paired(base, new).is_some_and(|result| result.finding != Finding::Inconclusive)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUDGET: PairBudget = PairBudget { max_pairs: 500, max_time: 60.0 };
    /// Ratios that are too far apart for any number of pairs within the budget to decide anything.
    const NOISY: [f64; 2] = [0.25, 4.0];

    /// Whether to stop after this many pairs, whose ratios of new over base repeat `ratios`.
    fn stops(budget: PairBudget, pairs: usize, ratios: &[f64], elapsed_seconds: u64) -> bool {
        let base = vec![1.0; pairs];
        let new: Vec<f64> = ratios.iter().copied().cycle().take(pairs).collect();
        let elapsed = Duration::from_secs(elapsed_seconds);
        budget.should_stop(&TimingTest::new(0.05, 1), &base, &new, elapsed)
    }

    #[test]
    fn steady_pairs_stop_at_the_first_look_whatever_they_show() {
        for ratio in [0.5, 1.0, 2.0] {
            assert!(!stops(BUDGET, MIN_PAIRS - 1, &[ratio], 0), "{ratio}");
            assert!(stops(BUDGET, MIN_PAIRS, &[ratio], 0), "{ratio}");
        }
    }

    #[test]
    fn a_clear_slowdown_is_noticed_only_at_a_look() {
        let looks: Vec<usize> = (0..500).filter(|&pairs| stops(BUDGET, pairs, &[2.0], 0)).collect();
        assert_eq!(looks, [6, 10, 15, 20, 30, 45, 60, 120, 240, 480]);
    }

    #[test]
    fn noisy_pairs_go_on_until_the_limit_on_pairs() {
        let first_stop = (1..).find(|&pairs| stops(BUDGET, pairs, &NOISY, 0));
        assert_eq!(first_stop, Some(BUDGET.max_pairs));
    }

    #[test]
    fn the_limit_on_pairs_can_be_below_the_first_look() {
        assert!(stops(PairBudget { max_pairs: 2, ..BUDGET }, 2, &NOISY, 0));
    }

    #[test]
    fn the_limit_on_time_waits_for_enough_pairs_to_decide() {
        assert!(!stops(BUDGET, MIN_PAIRS - 1, &NOISY, 600));
        assert!(!stops(BUDGET, MIN_PAIRS + 1, &NOISY, 59));
        assert!(stops(BUDGET, MIN_PAIRS + 1, &NOISY, 60));
    }
}
