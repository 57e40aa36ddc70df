//! Decides whether a figure changed that does not depend on a clock.

use super::observation::{FigureChange, Observation};
use crate::domain::metric::{DiffRule, Measurement};
use crate::domain::units::MIB;

/// A move of exactly the tolerance is no change, whatever rounding did to either.
const ROUNDING: f64 = 1e-12;
/// Memory that is not counted exactly can move by a huge page with no change in the program.
const NOISE_BYTES: f64 = (2 * MIB) as f64;
/// A resident set has clearly changed once it moves by more than this share of its value.
const NEARLY_EXACT_SHARE: f64 = 0.05;
/// Unsteady memory has clearly changed once it moves by more than this share of its value, and by
/// more than this many bytes.
const UNSTEADY_SHARE: f64 = 0.25;
const UNSTEADY_BYTES: f64 = (16 * MIB) as f64;

/// Absent if the figure is unchanged. A `tolerance` of 0.01 accepts a move of 1%.
pub fn compare(base: Observation, new: Observation, tolerance: f64) -> Option<FigureChange> {
    if is_within(tolerance, base.figure.value, new.figure.value) {
        // A median holds even if nearly half of a series diverges.
        if has_worse_step(base, new, tolerance) {
            let doubt = Some("some of its steps got worse");
            return Some(FigureChange::between(base.figure, new.figure, doubt));
        }
        return None;
    }
    let rule = base.figure.gauge.diff_rule().max(new.figure.gauge.diff_rule());
    let distance = (new.figure.value - base.figure.value).abs();
    if rule != DiffRule::Exact && distance <= NOISE_BYTES {
        return None;
    }

    let doubt = if base.figure.few_samples || new.figure.few_samples {
        Some("too few samples")
    } else if is_within_own_variation(rule, base.figure, new.figure) {
        Some("this memory can move so far by itself")
    } else if values_overlap(base.figure, new.figure) && !has_moved_at_every_step(base, new) {
        Some("its values overlap")
    } else {
        None
    };
    Some(FigureChange::between(base.figure, new.figure, doubt))
}

fn is_within(tolerance: f64, before: f64, after: f64) -> bool {
    (after - before).abs() <= tolerance * before.abs() * (1.0 + ROUNDING)
}

fn is_within_own_variation(rule: DiffRule, base: &Measurement, new: &Measurement) -> bool {
    if base.value == 0.0 || new.value == 0.0 {
        return false;
    }
    let distance = (new.value - base.value).abs();
    match rule {
        DiffRule::NearlyExact => distance <= NEARLY_EXACT_SHARE * base.value,
        DiffRule::Unsteady => distance <= UNSTEADY_BYTES.max(UNSTEADY_SHARE * base.value),
        DiffRule::Exact | DiffRule::Timed => false,
    }
}

/// Whether a user's own metric scatters so much that the two sides' intervals meet.
fn values_overlap(base: &Measurement, new: &Measurement) -> bool {
    new.gauge.built_in().is_none() && base.range().overlaps(new.range())
}

/// Compares a logged series step by step. A loss that falls from 4 to 2 overlaps one that falls
/// from 6 to 3, yet the second is worse all the way.
///
/// It holds if no step moved against the figure itself, and most moved with it. Some may be equal,
/// as the first loss often is.
fn has_moved_at_every_step(base: Observation, new: Observation) -> bool {
    let has_risen = new.figure.value > base.figure.value;
    let steps = common_steps(base, new);
    let mut moved = 0;
    for step in &steps {
        if step.after == step.before {
            continue;
        }
        if (step.after > step.before) != has_risen {
            return false;
        }
        moved += 1;
    }
    2 * moved > steps.len()
}

/// Whether any step of a user's logged series is worse by more than the tolerance.
fn has_worse_step(base: Observation, new: Observation, tolerance: f64) -> bool {
    let gauge = &new.figure.gauge;
    if gauge.built_in().is_some() {
        return false;
    }
    common_steps(base, new).iter().any(|&Step { before, after }| {
        gauge.better.is_worse(before, after) && !is_within(tolerance, before, after)
    })
}

/// The values that the two sides logged at one step.
struct Step {
    before: f64,
    after: f64,
}

/// The steps that both sides have, process by process.
fn common_steps(base: Observation, new: Observation) -> Vec<Step> {
    let metric = &new.figure.gauge.metric;
    let mut steps = Vec::new();
    for (base_series, new_series) in
        base.record.samples(metric).iter().zip(new.record.samples(metric))
    {
        for (&before, &after) in base_series.iter().zip(new_series) {
            steps.push(Step { before, after });
        }
    }
    steps
}
