//! Order statistics. Step times are skewed, so nothing here assumes a distribution.

use super::metric::Interval;

/// The normal quantile of a two-sided 95% interval.
const Z_95: f64 = 1.96;

/// At least one value, in ascending order.
pub struct Sorted(Vec<f64>);

impl Sorted {
    /// Gives `None` if there are no values.
    pub fn new(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<f64> = values.into_iter().collect();
        values.sort_unstable_by(f64::total_cmp);
        if values.is_empty() { None } else { Some(Self(values)) }
    }

    /// The values that can be treated as independent, given each process's samples.
    ///
    /// With one process, they are its samples. With several, they are the processes' medians,
    /// because processes differ from each other more than the steps of one process do.
    pub fn independent(processes: &[&[f64]]) -> Option<Self> {
        if let [samples] = processes {
            return Self::new(samples.iter().copied());
        }
        let mut medians = Vec::new();
        for samples in processes {
            if let Some(sorted) = Self::new(samples.iter().copied()) {
                medians.push(sorted.median());
            }
        }
        Self::new(medians)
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
        let below = self.0[position.floor() as usize];
        let above = self.0[position.ceil() as usize];
        below + (above - below) * position.fract()
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    pub fn range(&self) -> Interval {
        Interval { low: self.0[0], high: self.0[self.count() - 1] }
    }

    /// A 95% confidence interval for a quantile. The number of values below the true quantile is
    /// binomial, which gives the ranks of the two ends.
    ///
    /// With few values the interval is their whole range, and its confidence is below 95%.
    pub fn interval(&self, share: f64) -> Interval {
        let count = self.count() as f64;
        let margin = Z_95 * (count * share * (1.0 - share)).sqrt();
        let at_rank = |rank: f64| self.0[rank.clamp(1.0, count) as usize - 1];
        Interval {
            low: at_rank((count * share - margin + 0.5).floor()),
            high: at_rank((count * share + margin + 0.5).ceil()),
        }
    }

    /// Without the `cut` lowest and the `cut` highest values. At least one value must remain.
    pub fn trimmed(&self, cut: usize) -> Self {
        Self(self.0[cut..self.count() - cut].to_vec())
    }

    /// With the `cut` lowest and the `cut` highest values replaced by the nearest other value.
    pub fn winsorized(&self, cut: usize) -> Self {
        let Interval { low, high } = self.trimmed(cut).range();
        Self(self.0.iter().map(|value| value.max(low).min(high)).collect())
    }

    pub fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.count() as f64
    }

    /// The sample standard deviation; one value has none.
    pub fn deviation(&self) -> Option<f64> {
        if self.count() < 2 {
            return None;
        }
        let mean = self.mean();
        let squares: f64 = self.0.iter().map(|value| (value - mean).powi(2)).sum();
        Some((squares / (self.count() - 1) as f64).sqrt())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one_to(count: u32) -> Sorted {
        Sorted::new((1..=count).rev().map(f64::from)).unwrap()
    }

    #[test]
    fn quantiles_interpolate() {
        assert_eq!(one_to(4).median(), 2.5);
        assert_eq!(one_to(101).quantile(0.95), 96.0);
        assert_eq!(one_to(1).quantile(0.99), 1.0);
    }

    #[test]
    fn a_deviation_needs_two_values() {
        assert_eq!(one_to(3).deviation(), Some(1.0));
        assert_eq!(one_to(1).deviation(), None);
    }

    /// The ranks are those of the sign test's tables.
    #[test]
    fn the_median_has_the_textbook_interval() {
        for (count, low, high) in
            [(3, 1.0, 3.0), (10, 2.0, 9.0), (20, 6.0, 15.0), (100, 40.0, 61.0)]
        {
            assert_eq!(one_to(count).interval(0.5), Interval { low, high });
        }
    }
}
