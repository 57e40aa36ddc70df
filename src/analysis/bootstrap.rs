//! How sure a median, or a ratio of two, is: a percentile bootstrap over the samples.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::Beta;
use statrs::function::factorial::ln_binomial;

use crate::domain::metric::Interval;
use crate::domain::stats::Sorted;
use crate::domain::threshold::Evidence;

const RESAMPLES: usize = 2000;

/// The medians of resamples, which are never made: drawing `n` values with replacement is drawing
/// `n` uniform places, and the middle one of those has a beta distribution.
fn medians(samples: &Sorted, seed: u64) -> Option<impl Iterator<Item = f64>> {
    let (values, count) = (samples.values(), samples.count());
    let middle = count.div_ceil(2);
    let place = Beta::new(middle as f64, (count - middle + 1) as f64).ok()?;
    let at = move |place: f64| values[((place * count as f64) as usize).min(count - 1)];
    let mut rng = SmallRng::seed_from_u64(seed);
    let median = move |_| {
        let lower: f64 = rng.sample(place);
        if count % 2 == 1 {
            return at(lower);
        }
        // The next place is the least of the `middle` that lie above.
        let upper = 1.0 - (1.0 - lower) * rng.random::<f64>().powf((middle as f64).recip());
        (at(lower) + at(upper)) / 2.0
    };
    (count > 1).then(|| (0..RESAMPLES).map(median))
}

/// The evidence on `judged` of the median, or of its ratio to the twin's. Seeded, so it repeats.
pub fn evidence(
    own: &Sorted,
    twin: Option<&Sorted>,
    judged: impl Fn(f64) -> f64,
    bound: f64,
) -> Option<Evidence> {
    let count = own.count() as u64;
    // Few samples can all fall on one side by chance, which no resampling of them shows.
    let (resampled, chance) = match twin {
        None => (Sorted::new(medians(own, 0)?.map(judged))?, 0.5f64.powf(count as f64)),
        Some(twin) => {
            let ratios = medians(own, 0)?.zip(medians(twin, 1)?).map(|(own, twin)| own / twin);
            (
                Sorted::new(ratios.map(judged))?,
                (-ln_binomial(count + twin.count() as u64, count)).exp(),
            )
        }
    };
    let values = resampled.values();
    let at_most = values.partition_point(|&value| value <= bound);
    let at_least = RESAMPLES - values.partition_point(|&value| value < bound);
    let tail = (at_most.min(at_least) + 1) as f64 / (RESAMPLES + 1) as f64;
    let interval = Interval { low: resampled.quantile(0.025), high: resampled.quantile(0.975) };
    (interval.low.is_finite() && interval.high.is_finite())
        .then_some(Evidence { interval, p_value: (2.0 * tail.max(chance)).min(1.0) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcut_gives_the_medians_of_real_resamples() {
        for count in [9, 10] {
            let samples = Sorted::new((0..count).map(|value| f64::from(value).powi(2))).unwrap();
            let mut rng = SmallRng::seed_from_u64(7);
            let mut pick = || samples.values()[rng.random_range(0..count as usize)];
            let real =
                (0..20_000).map(|_| Sorted::new((0..count).map(|_| pick())).unwrap().median());
            let (real, ours) =
                (Sorted::new(real).unwrap(), Sorted::new(medians(&samples, 0).unwrap()).unwrap());
            assert!((ours.mean() / real.mean() - 1.0).abs() < 0.04);
            assert!((ours.deviation().unwrap() / real.deviation().unwrap() - 1.0).abs() < 0.06);
        }
    }

    #[test]
    fn a_clear_gap_has_a_small_p_value_unless_the_samples_are_few() {
        let around = |centre: f64, count| {
            Sorted::new((0..count).map(|step| centre + f64::from(step) / 10.0)).unwrap()
        };
        let of = |count, bound| {
            evidence(&around(30.0, count), Some(&around(50.0, count)), |ratio| ratio, bound)
                .unwrap()
        };
        let clear = of(10, 0.8);
        assert!(
            clear.p_value < 0.001 && 0.59 < clear.interval.low && clear.interval.high < 0.62,
            "{clear:?}"
        );
        assert!(of(10, 30.45 / 50.45).p_value > 0.5);
        assert!((of(2, 0.8).p_value - 1.0 / 3.0).abs() < 1e-9);
        assert_eq!(evidence(&around(1.0, 1), None, |value| value, 0.0), None);
    }
}
