//! Order statistics. Step times are skewed, so nothing here assumes a distribution.

use super::metric::Interval;

/// The normal quantile of a two-sided 95% interval.
const Z_95: f64 = 1.96;

/// At least one value, in ascending order.
pub struct Sorted(Vec<f64>);

impl Sorted {
    pub fn new(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<f64> = values.into_iter().collect();
        values.sort_unstable_by(f64::total_cmp);
        (!values.is_empty()).then_some(Self(values))
    }

    /// What a figure from these processes rests on. Processes differ more than the steps of one
    /// do, so several are judged by their medians.
    pub fn independent(processes: &[&[f64]]) -> Option<Self> {
        let sorted = |samples: &[f64]| Self::new(samples.iter().copied());
        match processes {
            [only] => sorted(only),
            _ => Self::new(processes.iter().filter_map(|samples| Some(sorted(samples)?.median()))),
        }
    }

    pub fn values(&self) -> &[f64] {
        &self.0
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Interpolates between the two nearest values, as NumPy does by default.
    pub fn quantile(&self, share: f64) -> f64 {
        let position = share * (self.count() - 1) as f64;
        let (below, above) = (self.0[position.floor() as usize], self.0[position.ceil() as usize]);
        below + (above - below) * position.fract()
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    pub fn range(&self) -> Interval {
        Interval { low: self.0[0], high: self.0[self.count() - 1] }
    }

    /// A 95% interval for a quantile: the number of values below it is binomial. With few values
    /// this is their whole range, which then covers the quantile less often than that.
    pub fn interval(&self, share: f64) -> Interval {
        let count = self.count() as f64;
        let margin = Z_95 * (count * share * (1.0 - share)).sqrt();
        let at_rank = |rank: f64| self.0[rank.clamp(1.0, count) as usize - 1];
        Interval {
            low: at_rank((count * share - margin + 0.5).floor()),
            high: at_rank((count * share + margin + 0.5).ceil()),
        }
    }

    /// Without the `cut` lowest and the `cut` highest values, which must leave one.
    pub fn trimmed(&self, cut: usize) -> Self {
        Self(self.0[cut..self.count() - cut].to_vec())
    }

    /// With those values moved in to the nearest that remains.
    pub fn winsorized(&self, cut: usize) -> Self {
        let Interval { low, high } = self.trimmed(cut).range();
        Self(self.0.iter().map(|value| value.max(low).min(high)).collect())
    }

    pub fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.count() as f64
    }

    /// The sample standard deviation; one value has none.
    pub fn deviation(&self) -> Option<f64> {
        let mean = self.mean();
        let squares: f64 = self.0.iter().map(|value| (value - mean).powi(2)).sum();
        (self.count() > 1).then(|| (squares / (self.count() - 1) as f64).sqrt())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn up_to(count: u32) -> Sorted {
        Sorted::new((1..=count).rev().map(f64::from)).unwrap()
    }

    #[test]
    fn quantiles_interpolate() {
        assert_eq!(up_to(4).median(), 2.5);
        assert_eq!(up_to(101).quantile(0.95), 96.0);
        assert_eq!(up_to(1).quantile(0.99), 1.0);
        assert_eq!(up_to(3).deviation(), Some(1.0));
        assert_eq!(up_to(1).deviation(), None);
    }

    /// The ranks are those of the sign test's tables.
    #[test]
    fn the_median_has_the_textbook_interval() {
        for (count, low, high) in
            [(3, 1.0, 3.0), (10, 2.0, 9.0), (20, 6.0, 15.0), (100, 40.0, 61.0)]
        {
            assert_eq!(up_to(count).interval(0.5), Interval { low, high });
        }
    }
}
