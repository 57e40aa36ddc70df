//! Tables of claims and verdicts.

use super::table::{Cell, Table, Tone};
use crate::domain::named::Named;
use crate::domain::run::Run;
use crate::domain::threshold::{Judgement, Level, Quantifier, Threshold, Verdict};
use crate::domain::units::Unit;

fn verdict_cell(verdict: Verdict, level: Level) -> Cell {
    match (verdict, level) {
        (Verdict::Pass, _) => Cell::toned(verdict, Tone::Good),
        (Verdict::Fail, Level::Error) => Cell::toned(verdict, Tone::Bad),
        (Verdict::Fail, Level::Warn) => Cell::toned("fail (warn)", Tone::Warn),
        (Verdict::Inconclusive, _) => Cell::toned(verdict, Tone::Warn),
        (Verdict::Skipped, _) => Cell::toned(verdict, Tone::Muted),
    }
}

fn expectation(threshold: &Threshold) -> Cell {
    let any = if threshold.cases == Quantifier::Any { ", in any case" } else { "" };
    Cell::text(format!("{} {}{any}", threshold.metric, threshold.expectation()))
}

/// "2 fail (1 did not end ok), 6 pass".
fn breakdown(judgements: &[Judgement]) -> String {
    let part = |&verdict: &Verdict| {
        let alike = judgements.iter().filter(|judgement| judgement.verdict == verdict);
        match (alike.clone().count(), alike.filter(|judgement| judgement.value.is_none()).count()) {
            (0, _) => None,
            (count, ended @ 1..) if verdict == Verdict::Fail => {
                Some(format!("{count} fail ({ended} did not end ok)"))
            }
            (count, _) => Some(format!("{count} {verdict}")),
        }
    };
    Verdict::ALL.iter().filter_map(part).collect::<Vec<_>>().join(", ")
}

/// Expected against actual: a row for each threshold, worst first.
pub fn expectations(run: &Run, limit: usize) -> Table {
    let mut groups: Vec<(&Threshold, &[Judgement], Verdict)> = run
        .judgements
        .chunk_by(|a, b| a.threshold == b.threshold)
        .map(|group| {
            // Skipped cases say nothing against those that passed; the row's count shows them.
            let decided = group
                .iter()
                .map(|judgement| judgement.verdict)
                .filter(|&verdict| verdict != Verdict::Skipped);
            (
                &run.experiment.thresholds[group[0].threshold],
                group,
                decided.min().unwrap_or(Verdict::Skipped),
            )
        })
        .collect();
    groups.sort_by_key(|(threshold, _, verdict)| {
        (*verdict, (*verdict == Verdict::Fail).then_some(threshold.level))
    });
    Table::of(groups, limit, |(threshold, group, verdict)| {
        let values = group.iter().filter_map(|judgement| judgement.value);
        let text = |value| threshold.unit.format(value);
        let actual =
            match (values.clone().reduce(f64::min).map(text), values.reduce(f64::max).map(text)) {
                (Some(least), Some(most)) if least != most => format!("{least} to {most}"),
                (least, _) => least.or_else(|| group[0].reason.clone()).unwrap_or_default(),
            };
        let cases = if group[0].case.is_some() { breakdown(group) } else { String::new() };
        vec![
            ("Threshold", Cell::text(&threshold.name)),
            ("Expected", expectation(threshold)),
            ("Actual", Cell::text(actual)),
            ("Verdict", verdict_cell(verdict, threshold.level)),
            ("Cases", Cell::text(cases)),
        ]
    })
}

/// A row for each verdict that `wanted` takes, worst first.
pub fn verdicts(run: &Run, limit: usize, wanted: impl Fn(&Judgement, &Threshold) -> bool) -> Table {
    let all = run
        .judgements
        .iter()
        .map(|judgement| (judgement, &run.experiment.thresholds[judgement.threshold]));
    let mut rows: Vec<_> =
        all.filter(|(judgement, threshold)| wanted(judgement, threshold)).collect();
    rows.sort_by_key(|(judgement, threshold)| (judgement.verdict, threshold.level));
    Table::of(rows, limit, |(judgement, threshold)| {
        let unit: &Unit = &threshold.unit;
        vec![
            ("Verdict", verdict_cell(judgement.verdict, threshold.level)),
            ("Threshold", Cell::text(&threshold.name)),
            (
                "Case",
                judgement.case.map(|case| Cell::text(&run.entries[case].case)).unwrap_or_default(),
            ),
            ("Value", Cell::amount(unit, judgement.value)),
            ("Expected", Cell::text(threshold.expectation())),
            ("Why", Cell::text(judgement.reason.as_deref().unwrap_or_default())),
        ]
    })
}
