//! One side of the comparison of a figure, and what that comparison gives.

use super::change::{ChangeStatus, Note};
use crate::domain::metric::{DiffRule, Gauge, Measurement};
use crate::domain::record::{Outcome, Record};

/// A figure, and the record that holds it.
#[derive(Clone, Copy)]
pub struct Observation<'a> {
    pub record: &'a Record,
    pub figure: &'a Measurement,
}

impl<'a> Observation<'a> {
    /// Absent if the record has no figure of the metric that is worth comparing.
    pub fn comparable(record: &'a Record, metric: &str) -> Option<Self> {
        let figure = record.get(metric)?;
        if !is_comparable(record.outcome, &figure.gauge) {
            return None;
        }
        Some(Self { record, figure })
    }
}

/// Whether a case with this outcome has a figure of this gauge that is worth comparing.
pub fn is_comparable(outcome: Outcome, gauge: &Gauge) -> bool {
    match outcome {
        Outcome::Ok => true,
        // Its memory was still counted, but its times and its own metrics may be partial.
        Outcome::Oom => {
            gauge.built_in().is_some_and(|metric| metric.diff_rule() != DiffRule::Timed)
        }
        Outcome::Timeout | Outcome::Crashed | Outcome::Unsupported => false,
    }
}

/// How a figure changed, or may have changed.
pub struct FigureChange {
    /// A regression, an improvement, or inconclusive.
    pub status: ChangeStatus,
    /// 0.1 for a figure that grew by 10%.
    pub relative: Option<f64>,
    pub note: Note<'static>,
}

impl FigureChange {
    /// The move from one figure's value to another's. With a `doubt` it is inconclusive.
    pub fn between(base: &Measurement, new: &Measurement, doubt: Option<&'static str>) -> Self {
        let status = if doubt.is_some() {
            ChangeStatus::Inconclusive
        } else if new.gauge.better.is_worse(base.value, new.value) {
            ChangeStatus::Regression
        } else {
            ChangeStatus::Improvement
        };
        Self { status, relative: new.change_from(base), note: Note::from_reason(doubt) }
    }
}
