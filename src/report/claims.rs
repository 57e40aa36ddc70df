//! Thresholds as claims: each held, refuted or inconclusive, with how far off it is and how sure that is.

use super::table::{Cell, Table, Tone};
use crate::domain::metric::Better;
use crate::domain::run::Run;
use crate::domain::threshold::{Judgement, Level, Quantity, Threshold, Verdict};
use crate::domain::units::Unit;

/// The thresholds that only report, and those that rest on samples, each by its deciding case.
pub fn table(run: &Run, limit: usize) -> Table {
    let claims = run.judgements.chunk_by(|a, b| a.threshold == b.threshold).filter_map(|group| {
        let threshold = &run.experiment.thresholds[group[0].threshold];
        let is_claim = threshold.level == Level::Warn
            || group.iter().any(|judgement| judgement.evidence.is_some());
        let rank =
            |judgement: &Judgement| (judgement.verdict == Verdict::Skipped, judgement.verdict);
        let margin = |judgement: &Judgement| {
            judgement.value.map_or(f64::INFINITY, |value| threshold.margin(value))
        };
        let deciding = group
            .iter()
            .min_by(|a, b| rank(a).cmp(&rank(b)).then(margin(a).total_cmp(&margin(b))))?;
        is_claim.then_some((threshold, deciding))
    });
    Table::of(claims, limit, |(threshold, judgement)| {
        let finding = match judgement.verdict {
            Verdict::Pass => Cell::toned("held", Tone::Good),
            Verdict::Fail => Cell::toned("refuted", Tone::Bad),
            Verdict::Inconclusive => Cell::toned("inconclusive", Tone::Warn),
            Verdict::Skipped => Cell::toned("inconclusive (not tested)", Tone::Muted),
        };
        let evidence = judgement.evidence;
        let p_value = |p: f64| Cell {
            value: Some(p),
            ..Cell::text(if p < 0.001 { "< 0.001".into() } else { format!("{p:.3}") })
        };
        let why = judgement.reason.as_deref().filter(|_| judgement.value.is_none());
        vec![
            ("Claim", Cell::text(&threshold.name)),
            ("Finding", finding),
            ("Measured", Cell::amount(&threshold.unit, judgement.value)),
            (
                "95% interval",
                evidence
                    .map(|it| Cell::text(it.interval.text(&threshold.unit)))
                    .unwrap_or_default(),
            ),
            ("p-value", evidence.map(|it| p_value(it.p_value)).unwrap_or_default()),
            (
                "Gap",
                Cell::text(
                    gap(run, threshold, judgement).or(why.map(String::from)).unwrap_or_default(),
                ),
            ),
            (
                "Case",
                judgement.case.map(|case| Cell::text(&run.entries[case].case)).unwrap_or_default(),
            ),
        ]
    })
}

/// "1.52× slower than model ollama", or for a plain bound "6.6× the bound".
fn gap(run: &Run, threshold: &Threshold, judgement: &Judgement) -> Option<String> {
    let (value, times) = (judgement.value?, |ratio: f64| match ratio {
        0.1..100.0 => format!("{ratio:.2}×"),
        _ => format!("{}×", Unit::Ratio.format(ratio)),
    });
    let ratio = match threshold.quantity {
        Quantity::Value => {
            let bound = threshold.min.or(threshold.max).filter(|&bound| bound > 0.0)?;
            return Some(format!("{} the bound", times(value / bound)));
        }
        Quantity::Ratio => value,
        Quantity::Saving => 1.0 - value,
    };
    let gauge = &run.entries[judgement.case?].record.as_ref()?.get(&threshold.metric)?.gauge;
    let word = match (gauge.unit.is_timed(), (ratio > 1.0) == (gauge.better == Better::Higher)) {
        (true, true) => "faster",
        (true, false) => "slower",
        (false, _) if ratio > 1.0 => "more",
        (false, _) => "less",
    };
    let twin = threshold.versus_text.as_deref()?;
    (ratio > 0.0).then(|| format!("{} {word} than {twin}", times(ratio.max(ratio.recip()))))
}
