//! Decides whether a timing really changed. `docs/diffs.md` gives the rules and their reasons.
//!
//! A change is the logarithm of a ratio, new over base, so a slowdown is positive.

#[cfg(test)]
mod tests;

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::domain::stats::Sorted;

/// The chance of a false alarm that one whole diff is allowed. Its comparisons share it equally.
const FALSE_ALARM_RATE: f64 = 0.01;

/// The numbers of pairs at which to look for a decision, as in a group sequential test. After
/// these, a look comes each time that the number has doubled.
const LOOKS: [usize; 7] = [6, 10, 15, 20, 30, 45, 60];
/// Fewer pairs than this decide nothing.
pub const MIN_PAIRS: usize = LOOKS[0];
/// The share of pairs that is set aside at each end, since a stall can hit either side of a pair.
const TRIMMED_SHARE: f64 = 0.2;
/// Pairs show "no change" once they rule out a slowdown of the tolerance plus this much.
const EQUIVALENCE_MARGIN: f64 = 0.05;
/// The one-sided significance level at which they have to rule it out.
const EQUIVALENCE_ALPHA: f64 = 0.025;

/// With fewer processes than this, their own spread is not trusted.
const MIN_PROCESSES_FOR_SPREAD: usize = 5;
/// The least that the medians of so few processes are assumed to vary.
const ASSUMED_SPREAD: f64 = 0.15;
/// Where one process's steps vary by more than that, the processes are assumed to vary as much.
/// This is the most, since a single stall can inflate the steps' variation without limit.
const MAX_ASSUMED_SPREAD: f64 = 0.3;
/// How far a machine's speed is assumed to drift between two runs. More processes do not reduce it.
const ASSUMED_DRIFT: f64 = 0.15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finding {
    Slower,
    Faster,
    Unchanged,
    Inconclusive,
}

/// What a test says about one timing.
#[derive(Clone, Copy, Debug)]
pub struct TestResult {
    pub finding: Finding,
    /// The new time over the base time.
    pub ratio: f64,
}

/// The statistical test for the timings of one diff.
#[derive(Clone, Copy)]
pub struct TimingTest {
    /// A slowdown up to this is accepted: 0.05 for 5%.
    tolerance: f64,
    /// The chance of a false alarm that one comparison is allowed.
    alpha: f64,
    /// The standard normal value that is exceeded with a chance of `alpha`.
    critical_z: f64,
}

/// Whether to look for a decision once a case has this many pairs.
pub fn is_look(pairs: usize) -> bool {
    let last = LOOKS[LOOKS.len() - 1];
    LOOKS.contains(&pairs) || (pairs.is_multiple_of(last) && (pairs / last).is_power_of_two())
}

impl TimingTest {
    /// The test for a diff that compares this many timings.
    pub fn new(tolerance: f64, comparisons: usize) -> Self {
        let alpha = FALSE_ALARM_RATE / comparisons.max(1) as f64;
        Self { tolerance, alpha, critical_z: Normal::standard().inverse_cdf(1.0 - alpha) }
    }

    /// For processes that ran in pairs, one right after the other. The slices hold each process's
    /// median. Absent if there is no pair.
    pub fn paired(&self, base: &[f64], new: &[f64]) -> Option<TestResult> {
        let changes = Sorted::new(base.iter().zip(new).map(|(base, new)| (new / base).ln()))?;
        let cut = (TRIMMED_SHARE * changes.count() as f64) as usize;
        let change = changes.trimmed(cut).mean();
        let finding = match SamplingError::of_trimmed_mean(&changes, cut) {
            Some(error) => self.paired_finding(change, &error),
            None => Finding::Inconclusive,
        };
        Some(TestResult { finding, ratio: change.exp() })
    }

    fn paired_finding(&self, change: f64, error: &SamplingError) -> Finding {
        // Each look is a chance of a false alarm. The extra one is the last, wherever a limit on
        // pairs or time puts it.
        let alpha_of_look = self.alpha / (LOOKS.len() + 1) as f64;
        if let Some(finding) = self.clear_change(change, error.margin(alpha_of_look)) {
            return finding;
        }
        let is_within_tolerance = change.abs() <= self.tolerance.ln_1p();
        let upper_limit = change + error.margin(EQUIVALENCE_ALPHA);
        if is_within_tolerance && upper_limit < (self.tolerance + EQUIVALENCE_MARGIN).ln_1p() {
            Finding::Unchanged
        } else {
            Finding::Inconclusive
        }
    }

    /// For runs made at different times, where only a large change can be told from drift. Such
    /// runs can never show that nothing changed. Absent if a side has no process.
    ///
    /// `step_cv` is the coefficient of variation of the base's single steps, or 0 if it is unknown.
    pub fn unpaired(&self, base: &[f64], new: &[f64], step_cv: f64) -> Option<TestResult> {
        let assumed_spread = step_cv.clamp(ASSUMED_SPREAD, MAX_ASSUMED_SPREAD);
        let base_logs = Sorted::new(base.iter().map(|median| median.ln()))?;
        let new_logs = Sorted::new(new.iter().map(|median| median.ln()))?;
        let change = new_logs.median() - base_logs.median();
        let variance = variance_of_mean(&base_logs, assumed_spread)
            + variance_of_mean(&new_logs, assumed_spread)
            + ASSUMED_DRIFT * ASSUMED_DRIFT;
        let margin_of_error = self.critical_z * variance.sqrt();
        let finding = self.clear_change(change, margin_of_error).unwrap_or(Finding::Inconclusive);
        Some(TestResult { finding, ratio: change.exp() })
    }

    /// `Slower` or `Faster`, if a change exceeds both its margin of error and the tolerance.
    fn clear_change(&self, change: f64, margin_of_error: f64) -> Option<Finding> {
        let is_clear = change.abs() > margin_of_error && change.abs() > self.tolerance.ln_1p();
        if !is_clear {
            None
        } else if change > 0.0 {
            Some(Finding::Slower)
        } else {
            Some(Finding::Faster)
        }
    }
}

/// `log_medians` has a value for each process of one run.
fn variance_of_mean(log_medians: &Sorted, assumed_spread: f64) -> f64 {
    let processes = log_medians.count();
    let least_spread = if processes < MIN_PROCESSES_FOR_SPREAD { assumed_spread } else { 0.0 };
    let spread = log_medians.deviation().unwrap_or(0.0).max(least_spread);
    spread.powi(2) / processes as f64
}

/// How far a trimmed mean may be from the true one, by the t-test of Tukey and McLaughlin.
struct SamplingError {
    standard_error: f64,
    distribution: StudentsT,
}

impl SamplingError {
    /// `cut` values are trimmed from each end. Absent for fewer than [`MIN_PAIRS`] values.
    fn of_trimmed_mean(values: &Sorted, cut: usize) -> Option<Self> {
        let count = values.count();
        if count < MIN_PAIRS {
            return None;
        }
        let kept = count - 2 * cut;
        let spread = values.winsorized(cut).deviation()?;
        let standard_error = spread * ((count - 1) as f64 / (kept * (kept - 1)) as f64).sqrt();
        let distribution = StudentsT::new(0.0, 1.0, (kept - 1) as f64).ok()?;
        Some(Self { standard_error, distribution })
    }

    /// The one-sided margin of error at this significance level.
    fn margin(&self, alpha: f64) -> f64 {
        self.distribution.inverse_cdf(1.0 - alpha) * self.standard_error
    }
}
