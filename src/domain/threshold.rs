//! Thresholds, which are the user's claims, and the verdicts on them.

use serde::{Deserialize, Serialize};

use super::metric::Interval;
use super::named::named_enum;
use super::selector::Selector;
use super::units::Unit;

named_enum! {
    /// Whether a failed threshold fails the run, or is only reported.
    Level as "level" {
        Error = "error",
        Warn = "warn" | "warning",
    }
}

named_enum! {
    /// How many of the selected cases must pass.
    Quantifier as "choice of cases" {
        All = "all",
        Any = "any",
    }
}

named_enum! {
    /// What a threshold's bounds apply to.
    Quantity as "quantity" {
        Value = "value",
        /// The case's value divided by its twin's.
        Ratio = "ratio",
        /// One minus the ratio.
        Saving = "saving",
    }
}

named_enum! {
    /// Whether a case meets a threshold. The verdicts are ordered from the worst to the best.
    Verdict as "verdict" {
        Fail = "fail",
        Inconclusive = "inconclusive",
        Skipped = "skipped",
        Pass = "pass",
    }
}

/// Bounds on one metric, for the cases that it selects.
///
/// With `versus`, each case is compared with its twin: the case that differs from it only in what
/// `versus` sets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Threshold {
    pub name: String,
    /// The `where` table.
    pub selector: Selector,
    pub except: Vec<Selector>,
    /// Picks each case's twin, for a ratio or a saving.
    pub versus: Option<Selector>,
    /// The `versus` table as the spec has it, for messages.
    pub versus_text: Option<String>,
    pub metric: String,
    pub quantity: Quantity,
    /// The unit of the bounds, and of the values that are judged.
    pub unit: Unit,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub level: Level,
    pub cases: Quantifier,
    /// How many cases this selects on the run's device, before any filter.
    pub planned: usize,
}

impl Threshold {
    /// How far inside its bounds a value is; negative outside them.
    pub fn margin(&self, value: f64) -> f64 {
        let above_min = self.min.map_or(f64::INFINITY, |min| value - min);
        let below_max = self.max.map_or(f64::INFINITY, |max| max - value);
        above_min.min(below_max)
    }

    /// The bounds in words: "at most 50 MiB", "saves 49% to 51% against precision f32".
    pub fn expectation(&self) -> String {
        let text = |bound| self.unit.format(bound);
        let range = match (self.min, self.max) {
            (Some(min), Some(max)) => format!("{} to {}", text(min), text(max)),
            (Some(min), None) => format!("at least {}", text(min)),
            (None, Some(max)) => format!("at most {}", text(max)),
            (None, None) => "anything".into(),
        };
        let twin = self.versus_text.as_deref().unwrap_or_default();
        match self.quantity {
            Quantity::Value => range,
            Quantity::Ratio => format!("{range} times that of {twin}"),
            Quantity::Saving => format!("saves {range} against {twin}"),
        }
    }
}

/// A verdict on one threshold and one case.
#[derive(Clone, Debug, PartialEq)]
pub struct Judgement {
    /// An index into the experiment's thresholds.
    pub threshold: usize,
    /// An index into the run's cases; absent if the threshold selected none.
    pub case: Option<usize>,
    pub verdict: Verdict,
    pub value: Option<f64>,
    /// The reason for the verdict, if the value alone does not show it.
    pub reason: Option<String>,
    /// Present for a value that is estimated from samples.
    pub evidence: Option<Evidence>,
}

/// How certain a value is that was estimated from samples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// A bootstrap 95% interval.
    pub interval: Interval,
    /// Two-sided, for the hypothesis that the true value is exactly at the nearest bound.
    pub p_value: f64,
}

impl Judgement {
    /// What was found and expected: "51 MiB; expected at most 50 MiB".
    pub fn explain(&self, threshold: &Threshold) -> String {
        let mut found = Vec::new();
        let mut needs_reason = true;
        if let Some(value) = self.value {
            let text = threshold.unit.format(value);
            // A failure's reason is its distance from the bound, which rounding can hide.
            let mut bounds = threshold.min.into_iter().chain(threshold.max);
            let looks_like_bound = bounds.any(|bound| threshold.unit.format(bound) == text);
            needs_reason = self.verdict != Verdict::Fail || looks_like_bound;
            found.push(text);
        }
        if needs_reason && let Some(reason) = &self.reason {
            found.push(reason.clone());
        }
        let colon = if threshold.quantity == Quantity::Saving { ":" } else { "" };
        format!("{}; expected{colon} {}", found.join(", "), threshold.expectation())
    }
}
