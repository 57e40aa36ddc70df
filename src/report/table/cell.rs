//! One cell of a table. Templates read its fields by name, so the names must not change.

use serde::Serialize;

use crate::domain::metric::{Measurement, Metric};
use crate::domain::named::Named;
use crate::domain::record::Record;
use crate::domain::units::Unit;

/// The default cell is empty, which means that the value is unknown.
#[derive(Clone, Default, Serialize)]
pub struct Cell {
    pub text: String,
    /// The number behind the text, in stored units such as bytes or seconds.
    pub value: Option<f64>,
    /// Present for a status.
    pub tone: Option<Tone>,
}

/// How good a status is, which decides its colour.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Good,
    Warn,
    Bad,
    Muted,
}

impl Cell {
    pub fn text(text: impl ToString) -> Self {
        Self { text: text.to_string(), value: None, tone: None }
    }

    pub fn optional_text(text: Option<impl ToString>) -> Self {
        text.map(Self::text).unwrap_or_default()
    }

    pub fn toned(text: impl ToString, tone: Tone) -> Self {
        Self { text: text.to_string(), value: None, tone: Some(tone) }
    }

    /// A number that the caller has already formatted.
    pub fn number(value: f64, text: String) -> Self {
        Self { text, value: Some(value), tone: None }
    }

    /// A number with its unit, such as "3.5 MiB".
    pub fn amount(unit: &Unit, value: Option<f64>) -> Self {
        let Some(value) = value else { return Self::default() };
        Self::number(value, unit.format(value))
    }

    /// A whole number, in plain digits.
    pub fn whole(value: Option<u64>) -> Self {
        let Some(value) = value else { return Self::default() };
        Self::number(value as f64, value.to_string())
    }

    /// A relative change with its sign: 0.1 is "+10%".
    pub fn relative(change: Option<f64>) -> Self {
        let Some(change) = change else { return Self::default() };
        let percentage = Unit::Fraction.format(change);
        let rounds_to_zero = percentage == Unit::Fraction.format(0.0);
        let sign = if change > 0.0 && !rounds_to_zero { "+" } else { "" };
        Self::number(change, format!("{sign}{percentage}"))
    }

    /// A measurement with its unit, and a leading `≈` if it rests on too few samples.
    pub fn figure(figure: Option<&Measurement>) -> Self {
        let Some(figure) = figure else { return Self::default() };
        Self::number(figure.value, figure.text())
    }

    /// A record's measurement of a built-in metric.
    pub fn metric(record: Option<&Record>, metric: Metric) -> Self {
        Self::figure(record.and_then(|record| record.get(metric.name())))
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_change_has_a_sign_unless_it_rounds_to_zero() {
        assert_eq!(Cell::relative(Some(0.1)).text, "+10%");
        assert_eq!(Cell::relative(Some(-0.1)).text, "-10%");
        assert_eq!(Cell::relative(Some(0.0)).text, "0%");
        assert!(Cell::relative(None).is_empty());
    }
}
