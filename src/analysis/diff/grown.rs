//! The cases that regressed and whose peak grew, which are those worth explaining.

use std::collections::HashSet;
use std::ptr;

use super::change::{Change, ChangeStatus};
use crate::domain::metric::Metric;
use crate::domain::run::Run;

/// More than these would mostly repeat each other.
const MAX_EXPLAINED: usize = 3;

/// A case, by its position in each run.
#[derive(Clone, Copy)]
pub struct GrownCase {
    pub base: usize,
    pub new: usize,
}

/// Of each model and mode, the case that grew most; the largest growth first. Cases that are
/// explained on both sides are preferred.
pub fn worst(
    base: &Run,
    new: &Run,
    matches: &[Option<usize>],
    changes: &[Change],
) -> Vec<GrownCase> {
    let regressions = changes.iter().filter(|change| change.status == ChangeStatus::Regression);
    let regressed: HashSet<_> = regressions.filter_map(|it| it.case).map(ptr::from_ref).collect();

    let mut grown = Vec::new();
    for (position, (entry, base_position)) in new.entries.iter().zip(matches).enumerate() {
        if regressed.contains(&ptr::from_ref(&entry.case))
            && let Some(base_position) = *base_position
            && let Some(base_record) = &base.entries[base_position].record
            && let Some(new_record) = &entry.record
            && let Some(before) = base_record.value(Metric::PeakMemory)
            && let Some(after) = new_record.value(Metric::PeakMemory)
            && after > before
        {
            let is_explained =
                base_record.explanation.is_some() && new_record.explanation.is_some();
            let rank = (is_explained, (after - before) as u64);
            grown.push((rank, GrownCase { base: base_position, new: position }));
        }
    }
    grown.sort_by_key(|&(rank, _)| std::cmp::Reverse(rank));

    let mut seen = HashSet::new();
    let is_first_of_its_sort = |grown: &GrownCase| {
        let case = &new.entries[grown.new].case;
        seen.insert((case.model(), case.mode))
    };
    grown
        .into_iter()
        .map(|(_, case)| case)
        .filter(is_first_of_its_sort)
        .take(MAX_EXPLAINED)
        .collect()
}
