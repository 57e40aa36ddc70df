//! The table "Claims": whether a threshold held or was refuted, by how much, and how sure that is.

use super::cells::judged_case_cell;
use crate::domain::metric::{Better, Gauge};
use crate::domain::run::Run;
use crate::domain::threshold::{Judgement, Level, Quantity, Threshold, Verdict};
use crate::domain::units::Unit;
use crate::report::judged::{JudgedThreshold, judged_thresholds};
use crate::report::table::{Cell, Row, Table, Tone};

/// A row for each claim, with the figures of its deciding case.
pub fn table(run: &Run, max_rows: usize) -> Table {
    let mut claims: Vec<_> = judged_thresholds(run).into_iter().filter(is_claim).collect();
    claims.sort_by_key(|claim| rank(deciding_judgement(claim)));
    Table::of(claims, max_rows, |claim| row(run, claim.threshold, deciding_judgement(&claim)))
}

/// A claim is a threshold that only warns, or one that is judged on samples.
fn is_claim(judged: &JudgedThreshold) -> bool {
    let rests_on_samples = judged.judgements.iter().any(|judgement| judgement.evidence.is_some());
    judged.threshold.level == Level::Warn || rests_on_samples
}

/// The worst first, but skipped ones last.
fn rank(judgement: &Judgement) -> (bool, Verdict) {
    (judgement.verdict == Verdict::Skipped, judgement.verdict)
}

/// The first by its rank. Among equals, the value with the least margin.
fn deciding_judgement<'a>(claim: &JudgedThreshold<'a>) -> &'a Judgement {
    let margin = |judgement: &Judgement| match judgement.value {
        Some(value) => claim.threshold.margin(value),
        None => f64::INFINITY,
    };
    let deciding = claim.judgements.iter().min_by(|a, b| {
        let by_verdict = rank(a).cmp(&rank(b));
        by_verdict.then(margin(a).total_cmp(&margin(b)))
    });
    deciding.expect("a judged threshold has a judgement")
}

fn row(run: &Run, threshold: &Threshold, judgement: &Judgement) -> Row<'static> {
    let interval = judgement.evidence.map(|evidence| evidence.interval.text(&threshold.unit));
    let p_value = judgement.evidence.map(|evidence| p_value_cell(evidence.p_value));
    let value_title = if run.is_prediction() { "Predicted" } else { "Measured" };
    vec![
        ("Claim", Cell::text(&threshold.name)),
        ("Finding", finding_cell(judgement.verdict)),
        (value_title, Cell::amount(&threshold.unit, judgement.value)),
        ("Expected", Cell::text(threshold.expectation())),
        ("95% interval", Cell::optional_text(interval)),
        ("p-value", p_value.unwrap_or_default()),
        ("Gap", Cell::optional_text(describe_gap(run, threshold, judgement))),
        ("Case", judged_case_cell(run, judgement)),
    ]
}

fn finding_cell(verdict: Verdict) -> Cell {
    match verdict {
        Verdict::Pass => Cell::toned("held", Tone::Good),
        Verdict::Fail => Cell::toned("refuted", Tone::Bad),
        Verdict::Inconclusive => Cell::toned("inconclusive", Tone::Warn),
        Verdict::Skipped => Cell::toned("not tested", Tone::Muted),
    }
}

fn p_value_cell(p_value: f64) -> Cell {
    let text = if p_value < 0.001 { "< 0.001".into() } else { format!("{p_value:.3}") };
    Cell::number(p_value, text)
}

/// How far the value is from what it is compared with. If there is no value, the reason for that.
fn describe_gap(run: &Run, threshold: &Threshold, judgement: &Judgement) -> Option<String> {
    let Some(value) = judgement.value else { return judgement.reason.clone() };
    let ratio = match threshold.quantity {
        Quantity::Value => return judgement.reason.clone(),
        Quantity::Ratio => value,
        Quantity::Saving => 1.0 - value,
    };
    let record = run.entries[judgement.case?].record.as_ref()?;
    let gauge = &record.get(&threshold.metric)?.gauge;
    gap_to_other_case(ratio, gauge, threshold.versus_text.as_deref()?)
}

/// "1.52× slower than model ollama". `ratio` is this case's value over the other case's.
fn gap_to_other_case(ratio: f64, gauge: &Gauge, other_case: &str) -> Option<String> {
    if ratio <= 0.0 {
        return None;
    }
    let is_higher = ratio > 1.0;
    let is_better = is_higher == (gauge.better == Better::Higher);
    let comparative = if gauge.unit.is_timed() {
        if is_better { "faster" } else { "slower" }
    } else if is_higher {
        "more"
    } else {
        "less"
    };
    let factor = ratio.max(ratio.recip());
    Some(format!("{} {comparative} than {other_case}", format_factor(factor)))
}

fn format_factor(factor: f64) -> String {
    if (0.1..100.0).contains(&factor) {
        format!("{factor:.2}×")
    } else {
        format!("{}×", Unit::Ratio.format(factor))
    }
}
