//! Which of a case's figures a diff compares and lists.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use super::change::{Aspect, Change, ChangeStatus, Side};
use super::criteria::{Criteria, FigureChange, is_gated_timing_or_declared};
use super::findings::Findings;
use crate::domain::case::{Case, Definition};
use crate::domain::metric::{Metric, MetricFlag};
use crate::domain::named::Named;
use crate::domain::record::Record;

/// The amounts that a diff gates on, in the order in which it lists changes of equal size.
static GATED_AMOUNTS: LazyLock<Vec<Metric>> = LazyLock::new(|| {
    let mut metrics = Metric::ALL.to_vec();
    metrics.retain(|metric| metric.gate_rank().is_some());
    metrics.sort_by_key(|metric| metric.gate_rank());
    metrics
});

/// Compares the figures of one diff, a case at a time.
pub struct FigureComparer {
    criteria: Criteria,
    /// The listed changes that would otherwise come again at every batch size.
    listed: HashSet<ListedChange>,
}

#[derive(PartialEq, Eq, Hash)]
struct ListedChange {
    definition: *const Definition,
    metric: Metric,
    /// It tells the precisions of one definition apart.
    new_value_bits: u64,
}

impl FigureComparer {
    pub fn new(criteria: Criteria) -> Self {
        Self { criteria, listed: HashSet::new() }
    }

    pub fn compare<'a>(
        &mut self,
        case: &'a Case,
        base: &'a Record,
        new: &'a Record,
        findings: &mut Findings<'a>,
    ) {
        for &metric in GATED_AMOUNTS.iter() {
            if !is_superseded(metric, base, new)
                && let Some(change) = self.criteria.compare(metric.name(), base, new)
            {
                self.list_amount(case, metric, change, findings);
            }
        }
        for figure in &new.measurements {
            if is_gated_timing_or_declared(&figure.gauge)
                && let Some(change) = self.criteria.compare(&figure.gauge.metric, base, new)
            {
                list(case, change, findings);
            }
        }
    }

    fn list_amount<'a>(
        &mut self,
        case: &'a Case,
        metric: Metric,
        change: FigureChange<'a>,
        findings: &mut Findings<'a>,
    ) {
        if !metric.has(MetricFlag::SameAtAnyBatch) {
            list(case, change, findings);
            return;
        }
        let key = ListedChange {
            definition: Arc::as_ptr(&case.definition),
            metric,
            new_value_bits: change.new.value.to_bits(),
        };
        if self.listed.contains(&key) {
            return;
        }
        // `--allow` may accept the change at this batch size only, and the next must still fail.
        if list(case, change, findings) != ChangeStatus::Allowed {
            self.listed.insert(key);
        }
    }
}

/// Whether the metric is only a fallback for another, which both records have.
fn is_superseded(metric: Metric, base: &Record, new: &Record) -> bool {
    for flag in metric.flags() {
        if let MetricFlag::FallbackFor(preferred) = *flag {
            return base.value(preferred).is_some() && new.value(preferred).is_some();
        }
    }
    false
}

/// Adds a figure's change to the findings, and gives its status after `--allow`.
fn list<'a>(case: &'a Case, change: FigureChange<'a>, findings: &mut Findings<'a>) -> ChangeStatus {
    let FigureChange { base, new, status, relative, note } = change;
    let metric = &new.gauge.metric;
    let change = Change {
        base: Side::Amount(&base.gauge.unit, base.value),
        new: Side::Amount(&new.gauge.unit, new.value),
        relative,
        note,
        ..Change::bare(status, Aspect::Metric, Some(case), metric)
    };
    findings.add(change, Some(metric))
}
