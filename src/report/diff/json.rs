//! A diff as JSON. `docs/diffs.md` describes it. Scripts read the keys, so they must not change.

use serde::Serialize;
use serde_json::{Value, json};

use super::changes::note_text;
use super::growth::growth_json;
use crate::analysis::diff::{Change, Counts, Diff, Gap, PredictionCheck, Side};
use crate::domain::metric::Metric;
use crate::domain::record::Record;
use crate::domain::run::RunInfo;
use crate::report::conclusion::conclusion_name;
use crate::report::lazy_list::LazyList;

#[derive(Serialize)]
struct DiffJson<'a, Changes, Gaps, Errors> {
    base: &'a RunInfo,
    new: &'a RunInfo,
    interleaved: bool,
    strict: bool,
    memory_only: bool,
    conclusion: &'static str,
    counts: &'a Counts,
    warnings: &'a [String],
    growth: Vec<Value>,
    changes: Changes,
    unchecked: Gaps,
    prediction_errors: Errors,
}

pub fn to_json(diff: &Diff) -> impl Serialize {
    DiffJson {
        base: &diff.base.info,
        new: &diff.new.info,
        interleaved: diff.interleaved,
        strict: diff.options.strict,
        memory_only: diff.options.memory_only,
        conclusion: conclusion_name(diff.conclusion()),
        counts: &diff.counts,
        warnings: &diff.warnings,
        growth: diff.growth().iter().map(growth_json).collect(),
        changes: LazyList(diff.changes.iter().map(change_json)),
        unchecked: LazyList(diff.gaps.iter().map(gap_json)),
        prediction_errors: LazyList(diff.prediction_checks.iter().map(prediction_error_json)),
    }
}

pub fn change_json(change: &Change) -> Value {
    let subject = if change.subject.is_empty() { None } else { Some(change.subject) };
    let unit = match (&change.new, &change.base) {
        (Side::Amount(unit, _), _) | (_, Side::Amount(unit, _)) => Some(unit),
        _ => None,
    };
    json!({
        "status": change.status,
        "aspect": change.aspect,
        "case": change.case,
        "subject": subject,
        "base": side_json(&change.base),
        "new": side_json(&change.new),
        "unit": unit,
        "change": change.relative,
        "note": note_text(&change.note),
    })
}

fn side_json(side: &Side) -> Value {
    match side {
        Side::Absent => Value::Null,
        Side::Amount(_, value) => json!(value),
        Side::Text(text) => json!(text),
    }
}

pub fn gap_json(gap: &Gap) -> Value {
    json!({ "cause": gap.cause, "case": gap.case, "metric": gap.metric, "allowed": gap.is_allowed })
}

fn prediction_error_json(check: &PredictionCheck) -> Value {
    json!({
        "case": check.case,
        "predicted": outcome_and_peak(check.predicted),
        "measured": outcome_and_peak(check.measured),
        "error": check.relative_error(Metric::PeakMemory),
    })
}

fn outcome_and_peak(record: &Record) -> Value {
    json!({ "outcome": record.outcome, "peak_memory": record.value(Metric::PeakMemory) })
}
