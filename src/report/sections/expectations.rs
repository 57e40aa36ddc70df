//! The table "Expected against actual": a row for each threshold, which sums up all of its cases.

use super::cells::verdict_cell;
use crate::domain::named::Named;
use crate::domain::run::Run;
use crate::domain::threshold::{Level, Quantifier, Threshold, Verdict};
use crate::report::judged::{JudgedThreshold, judged_thresholds};
use crate::report::table::{Cell, Row, Table};

/// Worst first. Among the failures, those at level `error` come before those at level `warn`.
pub fn table(run: &Run, max_rows: usize) -> Table {
    let mut thresholds = judged_thresholds(run);
    thresholds.sort_by_cached_key(|judged| {
        let verdict = overall_verdict(judged);
        let is_warning = verdict == Verdict::Fail && judged.threshold.level == Level::Warn;
        (verdict, is_warning)
    });
    Table::of(&thresholds, max_rows, row)
}

fn row(judged: &JudgedThreshold) -> Row<'static> {
    let threshold = judged.threshold;
    vec![
        ("Threshold", Cell::text(&threshold.name)),
        ("Expected", Cell::text(describe_expected(threshold))),
        ("Actual", Cell::optional_text(describe_actual(judged))),
        ("Verdict", verdict_cell(overall_verdict(judged), threshold.level)),
        ("Cases", Cell::optional_text(count_verdicts(judged))),
    ]
}

/// The worst verdict of the cases that were not skipped. A skipped case says nothing against those
/// that passed, and the row's counts still show it.
fn overall_verdict(judged: &JudgedThreshold) -> Verdict {
    let verdicts = judged.judgements.iter().map(|judgement| judgement.verdict);
    let worst = verdicts.filter(|&verdict| verdict != Verdict::Skipped).min();
    worst.unwrap_or(Verdict::Skipped)
}

/// "peak_memory at most 50 MiB".
fn describe_expected(threshold: &Threshold) -> String {
    let quantifier = match threshold.cases {
        Quantifier::All => "",
        Quantifier::Any => ", in any case",
    };
    format!("{} {}{quantifier}", threshold.metric, threshold.expectation())
}

/// The range of the cases' values, as in "3 MiB to 48 MiB". If no case has a value, the reason.
fn describe_actual(judged: &JudgedThreshold) -> Option<String> {
    let values: Vec<f64> =
        judged.judgements.iter().filter_map(|judgement| judgement.value).collect();
    if values.is_empty() {
        return judged.judgements[0].reason.clone();
    }

    let unit = &judged.threshold.unit;
    let min = unit.format(values.iter().copied().reduce(f64::min)?);
    let max = unit.format(values.iter().copied().reduce(f64::max)?);
    if min == max { Some(min) } else { Some(format!("{min} to {max}")) }
}

/// "2 fail (1 did not end ok), 6 pass". Absent if the threshold selected no case.
fn count_verdicts(judged: &JudgedThreshold) -> Option<String> {
    let has_cases = judged.judgements[0].case.is_some();
    if !has_cases {
        return None;
    }

    let mut parts = Vec::new();
    for &verdict in Verdict::ALL {
        let total = judged.with_verdict(verdict).count();
        let without_value =
            judged.with_verdict(verdict).filter(|judgement| judgement.value.is_none()).count();
        if verdict == Verdict::Fail && without_value > 0 {
            parts.push(format!("{total} fail ({without_value} did not end ok)"));
        } else if total > 0 {
            parts.push(format!("{total} {verdict}"));
        }
    }
    Some(parts.join(", "))
}
