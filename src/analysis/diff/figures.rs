//! Which metrics a diff compares, and how.

use std::sync::{Arc, LazyLock};

use super::{Aspect, Change, Diff, Note, Side, Standing};
use crate::analysis::slowdown::{Finding, Test};
use crate::domain::case::Case;
use crate::domain::metric::{Better, DiffRule, Measurement, Metric, MetricFlag};
use crate::domain::named::Named;
use crate::domain::record::{Outcome, Record};
use crate::domain::units::MIB;

/// Memory that is polled or charged by the system moves by itself, by up to this share and size.
const UNSTEADY_SHARE: f64 = 0.25;
const UNSTEADY_BYTES: f64 = (16 * MIB) as f64;

impl DiffRule {
    /// Whether an amount of memory, or a count, has moved by more than it may.
    pub fn has_moved(self, base: f64, new: f64, tolerance: f64) -> bool {
        let step = (new - base).abs();
        step > tolerance * base.abs() * (1.0 + 1e-12)
            && (self == Self::Exact || step > UNSTEADY_BYTES.max(UNSTEADY_SHARE * base))
    }
}

/// The amounts that a diff gates on, in the order in which it lists changes of equal size.
static GATED_AMOUNTS: LazyLock<Vec<Metric>> = LazyLock::new(|| {
    let mut metrics = Metric::ALL.to_vec();
    metrics.retain(|metric| metric.gate_rank().is_some());
    metrics.sort_by_key(|metric| metric.gate_rank());
    metrics
});

impl<'a> Diff<'a> {
    pub(super) fn compare_figures(
        &mut self,
        case: &'a Case,
        before: &'a Record,
        after: &'a Record,
        test: &Test,
    ) {
        let both = |metric: Metric| before.get(metric.name()).zip(after.get(metric.name()));
        // The system's charge only adds noise where the allocator's peak is known.
        let amounts = GATED_AMOUNTS.iter().copied().filter(|metric| {
            !metric.flags().iter().any(
                |flag| matches!(flag, MetricFlag::FallbackFor(other) if both(*other).is_some()),
            )
        });
        for (metric, (base, new)) in amounts.filter_map(|metric| Some((metric, both(metric)?))) {
            let weights = metric
                .has(MetricFlag::SameAtAnyBatch)
                .then(|| (Arc::as_ptr(&case.definition), metric, new.value.to_bits()));
            if !weights.is_some_and(|key| self.listed.contains(&key))
                && self
                    .compare_amounts(case, base, new)
                    .is_some_and(|standing| standing != Standing::Allowed)
            {
                self.listed.extend(weights);
            }
        }
        if (before.outcome, after.outcome) != (Outcome::Ok, Outcome::Ok) {
            return;
        }
        let is_compared = |new: &&Measurement| {
            new.gauge.built_in().is_none_or(|metric| metric.has(MetricFlag::GateTime))
        };
        for new in after.measurements.iter().filter(is_compared) {
            let Some(base) =
                before.get(&new.gauge.metric).filter(|base| base.gauge.unit == new.gauge.unit)
            else {
                continue;
            };
            if new.gauge.diff_rule() == DiffRule::Timed {
                self.compare_times(
                    change(Standing::Inconclusive, case, base, new),
                    before,
                    after,
                    test,
                );
            } else {
                self.compare_amounts(case, base, new);
            }
        }
    }

    /// Gives the standing of the change, if there is one.
    fn compare_amounts(
        &mut self,
        case: &'a Case,
        base: &'a Measurement,
        new: &'a Measurement,
    ) -> Option<Standing> {
        let rule = if base.gauge.diff_rule() == DiffRule::Exact {
            new.gauge.diff_rule()
        } else {
            DiffRule::Unsteady
        };
        // A user's own metric may scatter. Where its values do, they have to have moved apart.
        let overlap = base.range().low <= new.range().high && new.range().low <= base.range().high;
        if base.few_samples
            || new.few_samples
            || (overlap && Metric::parse(&new.gauge.metric).is_none())
            || !rule.has_moved(base.value, new.value, self.new.experiment.tolerance.memory)
        {
            return None;
        }
        let is_worse = (new.value > base.value) == (new.gauge.better == Better::Lower);
        let standing = if is_worse { Standing::Regression } else { Standing::Improvement };
        let relative = (base.value != 0.0).then(|| (new.value - base.value) / base.value.abs());
        Some(
            self.add(
                Change { relative, ..change(standing, case, base, new) },
                Some(&new.gauge.metric),
            ),
        )
    }

    fn compare_times(&mut self, change: Change<'a>, before: &Record, after: &Record, test: &Test) {
        // A rate is judged as the time that one item takes.
        let is_rate =
            after.get(change.subject).is_some_and(|figure| figure.gauge.better == Better::Higher);
        let oriented = |value: f64| if is_rate { value.recip() } else { value };
        let [base, new] = [before, after]
            .map(|record| Vec::from_iter(record.medians(change.subject).into_iter().map(oriented)));
        let few_samples = [before, after]
            .iter()
            .any(|record| record.get(change.subject).is_some_and(|figure| figure.few_samples));
        let (estimate, can_decide, note) = match self.interleaved {
            true => (test.paired(&base, &new), true, Note::Pairs(base.len().min(new.len()))),
            false if !before.machine.is_like(&after.machine) => {
                (test.apart(&base, &new), false, Note::Text("other hardware"))
            }
            false if before.was_crowded() || after.was_crowded() => {
                (test.apart(&base, &new), false, Note::Text("the machine was busy"))
            }
            false if few_samples => (test.apart(&base, &new), false, Note::Text("too few samples")),
            false => (test.apart(&base, &new), true, Note::None),
        };
        let Some(estimate) = estimate.filter(|estimate| estimate.ratio.is_finite()) else { return };
        let standing = match estimate.finding {
            Finding::Slower if can_decide => Standing::Regression,
            Finding::Faster if can_decide => Standing::Improvement,
            Finding::Unchanged => return,
            _ => Standing::Inconclusive,
        };
        let metric = change.subject;
        self.add(
            Change { standing, relative: Some(oriented(estimate.ratio) - 1.0), note, ..change },
            Some(metric),
        );
    }
}

fn change<'a>(
    standing: Standing,
    case: &'a Case,
    base: &'a Measurement,
    new: &'a Measurement,
) -> Change<'a> {
    Change {
        base: Side::Amount(&base.gauge.unit, base.value),
        new: Side::Amount(&new.gauge.unit, new.value),
        ..Change::of(standing, Aspect::Metric, case, &new.gauge.metric)
    }
}
