//! Whether a timing really changed. `docs/diffs.md` gives the rules and their reasons.
//!
//! Everything works on logarithms of ratios, new over base, so that a slowdown is positive.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::domain::stats::Sorted;

/// The chance of a false alarm that one whole diff is allowed, shared among its comparisons.
const FALSE_ALARMS: f64 = 0.01;
/// The numbers of pairs at which to look for a decision. Each look is a further chance of a false
/// alarm, and gets its share. After these, a look comes each time that the number has doubled.
const LOOKS: [usize; 7] = [6, 10, 15, 20, 30, 45, 60];
/// The share of pairs set aside at each end, since a stall can hit either side of a pair.
const TRIM: f64 = 0.2;
/// Pairs show "no change" once they rule out this much beyond the tolerance, one-sided at `RULED_OUT`.
const MARGIN: f64 = 0.05;
const RULED_OUT: f64 = 0.025;

/// How much the medians of processes are taken to vary, at least, where few can show it.
const PROCESS_SPREAD: f64 = 0.15;
const REPEATS_TO_SHOW_SPREAD: usize = 5;
/// How far a machine's speed is taken to drift between two runs. No number of repeats removes it.
const DRIFT: f64 = 0.15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finding {
    Slower,
    Faster,
    Unchanged,
    Inconclusive,
}

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub finding: Finding,
    /// New over base.
    pub ratio: f64,
}

/// The terms on which the timings of one diff are judged.
#[derive(Clone, Copy)]
pub struct TimingTest {
    tolerance: f64,
    /// The chance of a false alarm for one comparison.
    alpha: f64,
    /// The normal quantile of that.
    z: f64,
}

pub const MIN_PAIRS: usize = LOOKS[0];

pub fn is_look(pairs: usize) -> bool {
    let last = LOOKS[LOOKS.len() - 1];
    LOOKS.contains(&pairs) || (pairs.is_multiple_of(last) && (pairs / last).is_power_of_two())
}

impl TimingTest {
    pub fn new(tolerance: f64, comparisons: usize) -> Self {
        let alpha = FALSE_ALARMS / comparisons.max(1) as f64;
        Self { tolerance, alpha, z: Normal::standard().inverse_cdf(1.0 - alpha) }
    }

    /// The way in which `change` is both beyond the tolerance and beyond `doubt`, if it is.
    fn direction(&self, change: f64, doubt: f64) -> Option<Finding> {
        let is_clear = change.abs() > doubt && change.abs() > self.tolerance.ln_1p();
        is_clear.then_some(if change > 0.0 { Finding::Slower } else { Finding::Faster })
    }

    /// For processes that ran in pairs, one right after the other: a t-test on the trimmed mean of
    /// the pairs' log ratios (Tukey and McLaughlin). The slices hold each process's median.
    pub fn paired(&self, base: &[f64], new: &[f64]) -> Option<Estimate> {
        let ratios = Sorted::new(base.iter().zip(new).map(|(base, new)| (new / base).ln()))?;
        let cut = (TRIM * ratios.count() as f64) as usize;
        let (kept, change) = (ratios.count() - 2 * cut, ratios.trimmed(cut).mean());
        let decide = || {
            let spread =
                ratios.winsorized(cut).deviation().filter(|_| ratios.count() >= MIN_PAIRS)?;
            let error = spread * ((ratios.count() - 1) as f64 / (kept * (kept - 1)) as f64).sqrt();
            let t = StudentsT::new(0.0, 1.0, (kept - 1) as f64).ok()?;
            let doubt = |alpha: f64| t.inverse_cdf(1.0 - alpha) * error;
            let is_unchanged = change.abs() <= self.tolerance.ln_1p()
                && change + doubt(RULED_OUT) < (self.tolerance + MARGIN).ln_1p();
            // One look more than are listed stands for the last, wherever a limit puts it.
            self.direction(change, doubt(self.alpha / (LOOKS.len() + 1) as f64))
                .or(is_unchanged.then_some(Finding::Unchanged))
        };
        Some(Estimate { finding: decide().unwrap_or(Finding::Inconclusive), ratio: change.exp() })
    }

    /// For runs made at different times, where only a large change can be told from drift.
    /// Such runs can never show that nothing changed.
    pub fn unpaired(&self, base: &[f64], new: &[f64]) -> Option<Estimate> {
        let logs = |medians: &[f64]| Sorted::new(medians.iter().map(|median| median.ln()));
        let (base, new) = (logs(base)?, logs(new)?);
        let variance = |side: &Sorted| {
            let floor = if side.count() < REPEATS_TO_SHOW_SPREAD { PROCESS_SPREAD } else { 0.0 };
            side.deviation().unwrap_or(0.0).max(floor).powi(2) / side.count() as f64
        };
        let change = new.median() - base.median();
        let doubt = self.z * (variance(&base) + variance(&new) + DRIFT * DRIFT).sqrt();
        Some(Estimate {
            finding: self.direction(change, doubt).unwrap_or(Finding::Inconclusive),
            ratio: change.exp(),
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};
    use rand_distr::StandardNormal;

    use super::*;

    /// Takes pairs as `--against` does, from a machine whose processes vary by 10%, whose speed wanders,
    /// and which now and then stalls one of them.
    fn decide(rng: &mut SmallRng, slowdown: f64, comparisons: usize) -> Finding {
        let (test, mut speed) = (TimingTest::new(0.05, comparisons), 0.0);
        let (mut base, mut new) = (Vec::new(), Vec::new());
        loop {
            speed += 0.1 * rng.sample::<f64, _>(StandardNormal);
            for (side, factor) in [(&mut base, 1.0), (&mut new, slowdown)] {
                let stall = if rng.random_bool(0.03) { 2.0 } else { 1.0 };
                side.push(
                    factor * stall * (speed + 0.1 * rng.sample::<f64, _>(StandardNormal)).exp(),
                );
            }
            let finding = is_look(base.len()).then(|| test.paired(&base, &new).unwrap().finding);
            if let Some(finding) =
                finding.filter(|&finding| finding != Finding::Inconclusive || base.len() == 60)
            {
                return finding;
            }
        }
    }

    #[test]
    fn pairs_catch_a_slowdown_and_raise_few_false_alarms() {
        let mut rng = SmallRng::seed_from_u64(1);
        let mut slower = |slowdown, tries| {
            (0..tries).filter(|_| decide(&mut rng, slowdown, 4) == Finding::Slower).count()
        };
        let (false_alarms, caught) = (slower(1.0, 4000), slower(1.15, 1000));
        assert!(false_alarms <= 10, "{false_alarms} false alarms in 1000 diffs of four cases");
        assert!(caught >= 950, "caught {caught} in 1000");
    }

    #[test]
    fn steady_pairs_decide_at_the_first_look_and_not_before() {
        let finding = |pairs, ratio| {
            TimingTest::new(0.05, 1).paired(&vec![1.0; pairs], &vec![ratio; pairs]).unwrap().finding
        };
        assert_eq!(
            [finding(6, 1.06), finding(6, 1.04), finding(6, 0.9)],
            [Finding::Slower, Finding::Unchanged, Finding::Faster]
        );
        assert_eq!(finding(5, 3.0), Finding::Inconclusive);
    }

    #[test]
    fn runs_apart_need_a_large_change_and_a_larger_one_among_many() {
        let finding = |repeats, ratio, comparisons| {
            TimingTest::new(0.05, comparisons)
                .unpaired(&vec![1.0; repeats], &vec![ratio; repeats])
                .unwrap()
                .finding
        };
        assert_eq!(
            [finding(1, 1.6, 1), finding(9, 1.6, 1), finding(9, 1.6, 200)],
            [Finding::Inconclusive, Finding::Slower, Finding::Inconclusive]
        );
        assert_eq!(
            [finding(1, 3.0, 200), finding(99, 1.3, 1)],
            [Finding::Slower, Finding::Inconclusive]
        );
    }
}
