//! How sure a median is, or a ratio of two medians: a percentile bootstrap over the samples.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::Beta;
use statrs::function::factorial::ln_binomial;

use crate::domain::metric::Interval;
use crate::domain::stats::Sorted;
use crate::domain::threshold::Evidence;

const RESAMPLES: usize = 2000;
/// The seeds are fixed, so that the same samples always give the same verdict.
const CASE_SEED: u64 = 0;
const TWIN_SEED: u64 = 1;

/// A 95% interval for a quantity, and the p-value of its being exactly at `bound`. `to_quantity`
/// gives that quantity from the median, or with a twin from the ratio of the two medians.
pub fn evidence(
    samples: &Sorted,
    twin_samples: Option<&Sorted>,
    to_quantity: impl Fn(f64) -> f64,
    bound: f64,
) -> Option<Evidence> {
    let mut amounts = resampled_medians(samples, CASE_SEED)?;
    if let Some(twin_samples) = twin_samples {
        let twin_medians = resampled_medians(twin_samples, TWIN_SEED)?;
        for (amount, twin_median) in amounts.iter_mut().zip(twin_medians) {
            *amount /= twin_median;
        }
    }
    let quantities = Sorted::new(amounts.into_iter().map(to_quantity))?;
    let interval = Interval { low: quantities.quantile(0.025), high: quantities.quantile(0.975) };
    if !interval.low.is_finite() || !interval.high.is_finite() {
        return None;
    }
    let one_sided = tail_share(&quantities, bound).max(smallest_tail(samples, twin_samples));
    Some(Evidence { interval, p_value: (2.0 * one_sided).min(1.0) })
}

/// The share of the resampled quantities that are at the bound, or on its rarer side.
fn tail_share(quantities: &Sorted, bound: f64) -> f64 {
    let values = quantities.values();
    let at_most = values.partition_point(|&value| value <= bound);
    let at_least = RESAMPLES - values.partition_point(|&value| value < bound);
    (at_most.min(at_least) + 1) as f64 / (RESAMPLES + 1) as f64
}

/// The probability that all samples fall on one side of the bound, or of the twin's samples, by
/// chance alone. Resampling cannot show that chance, which matters where the samples are few.
fn smallest_tail(samples: &Sorted, twin_samples: Option<&Sorted>) -> f64 {
    let count = samples.count() as u64;
    match twin_samples {
        None => 0.5f64.powf(count as f64),
        Some(twin_samples) => (-ln_binomial(count + twin_samples.count() as u64, count)).exp(),
    }
}

/// The medians of [`RESAMPLES`] resamples. Absent for a single sample.
///
/// No resample is actually made. Drawing `n` values with replacement is the same as drawing `n`
/// uniform positions from 0 to 1, and the middle one of those has a beta distribution.
fn resampled_medians(samples: &Sorted, seed: u64) -> Option<Vec<f64>> {
    let count = samples.count();
    if count < 2 {
        return None;
    }
    let middle_rank = count.div_ceil(2);
    let middle_position = Beta::new(middle_rank as f64, (count - middle_rank + 1) as f64).ok()?;
    let value_at = |position: f64| {
        let index = (position * count as f64) as usize;
        samples.values()[index.min(count - 1)]
    };

    let mut rng = SmallRng::seed_from_u64(seed);
    let mut medians = Vec::with_capacity(RESAMPLES);
    for _ in 0..RESAMPLES {
        let lower: f64 = rng.sample(middle_position);
        if count % 2 == 1 {
            medians.push(value_at(lower));
        } else {
            // The other middle position is the least of the `middle_rank` that lie above `lower`.
            let gap_to_top = rng.random::<f64>().powf((middle_rank as f64).recip());
            let upper = 1.0 - (1.0 - lower) * gap_to_top;
            medians.push((value_at(lower) + value_at(upper)) / 2.0);
        }
    }
    Some(medians)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn medians_of_real_resamples(samples: &Sorted) -> Sorted {
        let mut rng = SmallRng::seed_from_u64(7);
        let count = samples.count();
        let mut medians = Vec::new();
        for _ in 0..20_000 {
            let resample = (0..count).map(|_| samples.values()[rng.random_range(0..count)]);
            medians.push(Sorted::new(resample).unwrap().median());
        }
        Sorted::new(medians).unwrap()
    }

    #[test]
    fn the_shortcut_gives_the_medians_of_real_resamples() {
        for count in [9, 10] {
            let samples = Sorted::new((0..count).map(|value| f64::from(value).powi(2))).unwrap();
            let real = medians_of_real_resamples(&samples);
            let shortcut = Sorted::new(resampled_medians(&samples, CASE_SEED).unwrap()).unwrap();
            assert!((shortcut.mean() / real.mean() - 1.0).abs() < 0.04);
            assert!((shortcut.deviation().unwrap() / real.deviation().unwrap() - 1.0).abs() < 0.06);
        }
    }

    /// `count` samples that are 0.1 apart.
    fn samples_from(lowest: f64, count: u32) -> Sorted {
        Sorted::new((0..count).map(|step| lowest + f64::from(step) / 10.0)).unwrap()
    }

    /// The evidence on a ratio of about 30 to 50, from `count` samples of each.
    fn evidence_on_ratio(count: u32, bound: f64) -> Evidence {
        let samples = samples_from(30.0, count);
        let twin_samples = samples_from(50.0, count);
        evidence(&samples, Some(&twin_samples), |ratio| ratio, bound).unwrap()
    }

    #[test]
    fn only_a_clear_gap_to_the_bound_has_a_small_p_value() {
        let clear = evidence_on_ratio(10, 0.8);
        assert!(clear.p_value < 0.001, "{clear:?}");
        assert!(0.59 < clear.interval.low && clear.interval.high < 0.62, "{clear:?}");
        assert!(evidence_on_ratio(10, 30.45 / 50.45).p_value > 0.5);
    }

    #[test]
    fn few_samples_give_no_small_p_value_and_one_gives_none() {
        assert!((evidence_on_ratio(2, 0.8).p_value - 1.0 / 3.0).abs() < 1e-9);
        assert_eq!(evidence(&samples_from(1.0, 1), None, |value| value, 0.0), None);
    }
}
