//! An axis: maps values to pixel positions, and chooses where the ticks go.

use super::chart::{BOTTOM, LEFT, RIGHT, TOP, Tick, round_pixels};
use crate::domain::units::{GIB, KIB, MIB, Unit};

const MAX_TICKS: usize = 6;

#[derive(Clone, Copy)]
pub enum Scale {
    /// Starts at zero.
    Linear,
    /// Takes only positive values.
    Logarithmic,
    /// 0, 1, 2 and so on, for things in a row.
    Ordinal,
}

/// What an axis shows, before its values are known.
pub struct AxisKind {
    pub scale: Scale,
    pub unit: Unit,
}

impl AxisKind {
    pub const ORDINAL: Self = Self { scale: Scale::Ordinal, unit: Unit::Count };

    pub fn linear(unit: Unit) -> Self {
        Self { scale: Scale::Linear, unit }
    }

    pub fn logarithmic(unit: Unit) -> Self {
        Self { scale: Scale::Logarithmic, unit }
    }
}

/// The values at the two ends of an axis.
struct ValueRange {
    low: f64,
    high: f64,
}

impl ValueRange {
    /// Holds all the values, with a margin so that none lies on the edge.
    fn around(values: &[f64], scale: Scale) -> Self {
        let min = values.iter().copied().fold(f64::INFINITY, f64::min);
        let max = values.iter().copied().fold(0.0, f64::max);
        match scale {
            Scale::Linear => Self { low: 0.0, high: if max > 0.0 { max * 1.1 } else { 1.0 } },
            Scale::Ordinal => Self { low: -0.3, high: max + 0.3 },
            Scale::Logarithmic => {
                let spread = max / min;
                // The margin is 6% of the values' width on the axis, and at least a factor of 1.1.
                // Values that are close together get more, so that the range holds a round value.
                let margin = spread.powf(0.06).max(2.5 / spread).max(1.1);
                Self { low: min / margin, high: max * margin }
            }
        }
    }
}

pub struct Axis {
    kind: AxisKind,
    range: ValueRange,
    /// The position of the range's low end.
    start_pixel: f64,
    /// The position of the range's high end.
    end_pixel: f64,
}

impl Axis {
    /// An axis from left to right that holds all the values.
    pub fn horizontal(kind: AxisKind, values: &[f64]) -> Self {
        let range = ValueRange::around(values, kind.scale);
        Self { kind, range, start_pixel: LEFT, end_pixel: RIGHT }
    }

    /// An axis from bottom to top that holds all the values.
    pub fn vertical(kind: AxisKind, values: &[f64]) -> Self {
        let range = ValueRange::around(values, kind.scale);
        Self { kind, range, start_pixel: BOTTOM, end_pixel: TOP }
    }

    pub fn position(&self, value: f64) -> f64 {
        let ValueRange { low, high } = self.range;
        let share = match self.kind.scale {
            Scale::Logarithmic => (value / low).ln() / (high / low).ln(),
            Scale::Linear | Scale::Ordinal => (value - low) / (high - low),
        };
        round_pixels(self.start_pixel + share * (self.end_pixel - self.start_pixel))
    }

    /// A few ticks at round values.
    pub fn ticks(&self) -> Vec<Tick> {
        let values = match self.kind.scale {
            Scale::Logarithmic => self.logarithmic_tick_values(),
            Scale::Linear | Scale::Ordinal => self.evenly_spaced_tick_values(),
        };
        let tick = |value| Tick { at: self.position(value), text: self.tick_text(value) };
        values.into_iter().map(tick).collect()
    }

    fn logarithmic_tick_values(&self) -> Vec<f64> {
        let mut values = self.keep_in_range(self.round_values(&[1.0, 2.0, 5.0]));
        if values.len() > MAX_TICKS {
            values = self.keep_in_range(self.round_values(&[1.0]));
        }
        let stride = values.len().div_ceil(MAX_TICKS).max(1);
        values.into_iter().step_by(stride).collect()
    }

    /// The multiples of the smallest round step that gives few enough ticks.
    fn evenly_spaced_tick_values(&self) -> Vec<f64> {
        let high = self.range.high;
        let steps = self.round_values(&[1.0, 2.0, 5.0]);
        let step = steps.into_iter().find(|step| high / step < MAX_TICKS as f64).unwrap_or(high);
        self.keep_in_range((0..=MAX_TICKS).map(|index| index as f64 * step).collect())
    }

    /// In ascending order: powers of two for memory and batch sizes, and for any other unit the
    /// powers of ten times each of `factors`.
    fn round_values(&self, factors: &[f64]) -> Vec<f64> {
        if matches!(self.kind.unit, Unit::Bytes | Unit::Count) {
            return (0..62).map(|power| 2f64.powi(power)).collect();
        }
        let mut values = Vec::new();
        for power in -9..15 {
            for factor in factors {
                values.push(factor * 10f64.powi(power));
            }
        }
        values
    }

    fn keep_in_range(&self, mut values: Vec<f64>) -> Vec<f64> {
        values.retain(|value| (self.range.low..=self.range.high).contains(value));
        values
    }

    fn tick_text(&self, value: f64) -> String {
        if self.kind.unit == Unit::Bytes && value >= GIB as f64 {
            return format!("{} GiB", value / GIB as f64);
        }
        let is_in_kib = self.kind.unit == Unit::Bytes && (KIB as f64..MIB as f64).contains(&value);
        if is_in_kib { format!("{} KiB", value / KIB as f64) } else { self.kind.unit.format(value) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn any_values_are_inside_an_axis_that_has_ticks(
            low in 1e-6..1e6f64,
            spread in 1.0..1e5f64,
            logarithmic: bool,
        ) {
            let scale = if logarithmic { Scale::Logarithmic } else { Scale::Linear };
            let values = [low, low * spread];
            let axis = Axis::horizontal(AxisKind { scale, unit: Unit::Seconds }, &values);
            for value in values {
                assert!((LEFT..=RIGHT).contains(&axis.position(value)));
            }
            assert!((1..=MAX_TICKS).contains(&axis.ticks().len()));
        }
    }
}
