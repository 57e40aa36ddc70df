//! From values to positions, and where the ticks go.

use serde::Serialize;

use crate::domain::units::{KIB, MIB, Unit};

const MAX_TICKS: usize = 6;

#[derive(Serialize)]
pub struct Tick {
    at: f64,
    text: String,
}

#[derive(Clone, Copy)]
pub enum Scale {
    /// From zero.
    Linear,
    Logarithmic,
    /// 0, 1, 2 and so on, for things in a row.
    Ordinal,
}

pub struct Axis {
    scale: Scale,
    unit: Unit,
    low: f64,
    high: f64,
    /// The positions of `low` and `high`.
    ends: (f64, f64),
}

/// To a tenth of a pixel, which keeps the page small.
pub fn pixel(position: f64) -> f64 {
    (position * 10.0).round() / 10.0
}

impl Axis {
    /// An axis that holds the values, which must be positive on a logarithmic one.
    pub fn new(
        scale: Scale,
        unit: Unit,
        values: impl Iterator<Item = f64> + Clone,
        ends: (f64, f64),
    ) -> Self {
        let (low, high) =
            (values.clone().fold(f64::INFINITY, f64::min), values.fold(0.0, f64::max));
        let (low, high) = match scale {
            Scale::Linear => (0.0, if high > 0.0 { high * 1.1 } else { 1.0 }),
            Scale::Ordinal => (-0.3, high + 0.3),
            Scale::Logarithmic => {
                let margin = (high / low).powf(0.06).max(2.5 / (high / low)).max(1.1);
                (low / margin, high * margin)
            }
        };
        Self { scale, unit, low, high, ends }
    }

    pub fn position(&self, value: f64) -> f64 {
        let share = match self.scale {
            Scale::Logarithmic => (value / self.low).ln() / (self.high / self.low).ln(),
            _ => (value - self.low) / (self.high - self.low),
        };
        pixel(self.ends.0 + share * (self.ends.1 - self.ends.0))
    }

    pub fn tick(&self, value: f64, text: String) -> Tick {
        Tick { at: self.position(value), text }
    }

    /// Ticks at round values: powers of two for memory and batch sizes, else 1, 2 and 5 of a power of ten.
    pub fn ticks(&self) -> Vec<Tick> {
        let is_binary = matches!(self.unit, Unit::Bytes | Unit::Count);
        let round = |factors: &[f64]| -> Vec<f64> {
            match is_binary {
                true => (0..62).map(|power| 2f64.powi(power)).collect(),
                false => (-9..15)
                    .flat_map(|power| factors.iter().map(move |factor| factor * 10f64.powi(power)))
                    .collect(),
            }
        };
        let within = |values: Vec<f64>| -> Vec<f64> {
            values.into_iter().filter(|value| (self.low..=self.high).contains(value)).collect()
        };
        let values = match self.scale {
            Scale::Logarithmic => {
                let fine = within(round(&[1.0, 2.0, 5.0]));
                let values = if fine.len() > MAX_TICKS { within(round(&[1.0])) } else { fine };
                values.iter().copied().step_by(values.len().div_ceil(MAX_TICKS).max(1)).collect()
            }
            _ => {
                let steps = round(&[1.0, 2.0, 5.0]).into_iter();
                let step = steps
                    .clone()
                    .find(|step| self.high / step < MAX_TICKS as f64)
                    .unwrap_or(self.high);
                within((0..=MAX_TICKS).map(|index| index as f64 * step).collect())
            }
        };
        let text = |value: f64| match self.unit {
            Unit::Bytes if (KIB as f64..MIB as f64).contains(&value) => {
                format!("{} KiB", value / KIB as f64)
            }
            _ => self.unit.format(value),
        };
        values.into_iter().map(|value| self.tick(value, text(value))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn any_values_are_inside_an_axis_that_has_ticks(low in 1e-6..1e6f64, spread in 1.0..1e5f64, logarithmic: bool) {
            let scale = if logarithmic { Scale::Logarithmic } else { Scale::Linear };
            let values = [low, low * spread];
            let axis = Axis::new(scale, Unit::Seconds, values.into_iter(), (10.0, 110.0));
            assert!(values.iter().all(|&value| (10.0..=110.0).contains(&axis.position(value))));
            assert!((1..=MAX_TICKS).contains(&axis.ticks().len()));
        }
    }
}
