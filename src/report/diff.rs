//! A diff for templates and terminals, and as data. `docs/diffs.md` describes both; their names are public.

use serde::Serialize;
use serde_json::{Value, json};

use super::cases::{identity, status};
use super::document::Streamed;
use super::provenance;
use super::table::{Cell, Table, Tone};
use super::view::conclusion_name;
use crate::analysis::diff::{Aspect, Change, Counts, Diff, Forecast, Note, Side, Standing};
use crate::analysis::tally::Tally;
use crate::domain::metric::Metric;
use crate::domain::run::{Run, RunInfo};
use crate::domain::units::count;

/// The rows that a terminal or a pull request's comment gets.
pub const BRIEF: usize = 50;
/// Undecided timings are mostly noise, so a brief diff shows only the largest.
const BRIEF_INCONCLUSIVE: usize = 5;
const IDENTITY: [&str; 5] = ["Model", "Params", "Mode", "Precision", "Batch"];

#[derive(Serialize)]
pub struct DiffView<'a> {
    pub title: &'a str,
    pub base: &'a RunInfo,
    pub new: &'a RunInfo,
    pub base_origin: String,
    pub new_origin: String,
    pub conclusion: &'static str,
    pub headline: String,
    pub counts: &'a Counts,
    pub count_line: String,
    pub notices: Vec<String>,
    /// What all rows of `changes` have in common, and so has no column.
    pub scope: Option<String>,
    pub changes: Table,
    pub prediction_errors: Table,
    /// What would decide the inconclusive timings.
    pub advice: Option<&'static str>,
}

impl<'a> DiffView<'a> {
    pub fn new(diff: &'a Diff, limit: usize) -> Self {
        let decided =
            diff.changes.partition_point(|change| change.standing != Standing::Inconclusive);
        let rows = if limit == BRIEF { limit.min(decided + BRIEF_INCONCLUSIVE) } else { limit };
        let mut changes = Table::of(&diff.changes, rows, change_row);
        let common = changes.take_constant_columns(&IDENTITY);
        Self {
            title: &diff.new.experiment.name,
            base: &diff.base.info,
            new: &diff.new.info,
            base_origin: origin(diff.base),
            new_origin: origin(diff.new),
            conclusion: conclusion_name(diff.conclusion()),
            headline: headline(diff),
            counts: &diff.counts,
            count_line: count_line(&diff.counts),
            notices: diff.warnings.clone(),
            scope: Some(common.join(", ")).filter(|scope| !scope.is_empty()),
            changes,
            prediction_errors: prediction_errors(&diff.forecasts, limit),
            advice: (diff.counts.inconclusive > 0).then_some(match diff.interleaved {
                true => "To decide the inconclusive timings, raise --max-pairs and --max-pair-time, or use a quieter machine.",
                false => "Between separate runs only a large change in time can be told from drift. \
                          \"runner run SPEC --against REV\" interleaves the two commits, and decides small ones.",
            }),
        }
    }
}

fn origin(run: &Run) -> String {
    let verb = if run.is_prediction() { "predicted" } else { "measured" };
    let commit = provenance::commit(&run.info).map(|commit| format!("commit {commit}"));
    let device = format!("{verb} on {}", provenance::devices(run));
    let parts =
        [Some(format!("run {}", run.info.id)), run.info.label.clone(), commit, Some(device)];
    parts.into_iter().flatten().chain(run.info.changes()).collect::<Vec<_>>().join(", ")
}

fn headline(diff: &Diff) -> String {
    match diff.counts {
        Counts { regressions: regressions @ 1.., .. } => count(regressions, "regression"),
        Counts { compared: 0, .. } => "nothing could be compared".into(),
        _ if diff.base.is_prediction() != diff.new.is_prediction() => {
            "the prediction's error".into()
        }
        _ if Tally::of(diff.new).fail > 0 => {
            "no regression, but the new run fails a threshold".into()
        }
        _ => "no regression".into(),
    }
}

fn count_line(counts: &Counts) -> String {
    let plain = |amount, word| (amount, format!("{amount} {word}"));
    let parts = [
        plain(counts.not_compared, "without a result on both sides"),
        plain(counts.added, "added"),
        plain(counts.removed, "removed"),
        (counts.regressions, count(counts.regressions, "regression")),
        plain(counts.allowed, "allowed"),
        (counts.improvements, count(counts.improvements, "improvement")),
        (counts.changed, count(counts.changed, "other change")),
        (counts.inconclusive, count(counts.inconclusive, "inconclusive timing")),
    ];
    let parts = parts.into_iter().filter(|(amount, _)| *amount > 0).map(|(_, text)| text);
    [format!("{} compared", count(counts.compared, "case"))]
        .into_iter()
        .chain(parts)
        .collect::<Vec<_>>()
        .join(", ")
}

fn note(note: &Note) -> Option<String> {
    match *note {
        Note::None => None,
        Note::Text(text) => Some(text.into()),
        Note::Pairs(pairs) => Some(count(pairs, "pair")),
    }
}

fn change_row(change: &Change) -> Vec<(&'static str, Cell)> {
    let tone = match change.standing {
        Standing::Regression => Tone::Bad,
        Standing::Improvement => Tone::Good,
        Standing::Allowed | Standing::Changed => Tone::Warn,
        Standing::Added | Standing::Removed | Standing::Inconclusive => Tone::Muted,
    };
    let side = |side: &Side| match side {
        Side::Absent => Cell::default(),
        Side::Amount(unit, value) => Cell::amount(unit, Some(*value)),
        Side::Text(text) => Cell::text(text),
    };
    let what = match change.aspect {
        Aspect::Metric => change.subject.into(),
        Aspect::Verdict => format!("verdict of \"{}\"", change.subject),
        Aspect::Definition => format!("definition: {}", change.subject),
        Aspect::Threshold => format!("threshold \"{}\"", change.subject),
        Aspect::Outcome | Aspect::Case => change.aspect.to_string(),
    };
    let mut case = identity(change.case);
    if change.aspect == Aspect::Definition {
        // A definition is that of every mode, precision and batch.
        case[2..].iter_mut().for_each(|(_, cell)| *cell = Cell::default());
    }
    let mut row = vec![("Status", Cell::toned(change.standing, tone))];
    row.extend(case);
    row.extend([
        ("What", Cell::text(what)),
        ("Base", side(&change.base)),
        ("New", side(&change.new)),
        ("Change", Cell::relative(change.relative)),
        ("Note", Cell::text(note(&change.note).unwrap_or_default())),
    ]);
    row
}

/// The predicted peak over the measured one, less one.
fn error(forecast: &Forecast) -> Option<f64> {
    let measured = forecast.measured.value(Metric::PeakMemory).filter(|&peak| peak > 0.0)?;
    Some(forecast.predicted.value(Metric::PeakMemory)? / measured - 1.0)
}

/// Wrong outcomes first, then the largest errors.
fn prediction_errors(forecasts: &[Forecast], limit: usize) -> Table {
    let is_right = |forecast: &Forecast| forecast.predicted.outcome == forecast.measured.outcome;
    let size = |forecast: &Forecast| error(forecast).map_or(0.0, f64::abs);
    let mut forecasts: Vec<&Forecast> = forecasts.iter().collect();
    forecasts.sort_by(|a, b| is_right(a).cmp(&is_right(b)).then(size(b).total_cmp(&size(a))));
    Table::of(forecasts, limit, |forecast| {
        let mut row = identity(Some(forecast.case));
        row.extend([
            ("Predicted", status(Some(forecast.predicted), None)),
            ("Measured", status(Some(forecast.measured), None)),
            ("Predicted peak", Cell::metric(Some(forecast.predicted), Metric::PeakMemory)),
            ("Measured peak", Cell::metric(Some(forecast.measured), Metric::PeakMemory)),
            ("Error", Cell::relative(error(forecast))),
        ]);
        row
    })
}

#[derive(Serialize)]
struct Document<'a, C, E> {
    base: &'a RunInfo,
    new: &'a RunInfo,
    interleaved: bool,
    conclusion: &'static str,
    counts: &'a Counts,
    warnings: &'a [String],
    changes: C,
    prediction_errors: E,
}

pub fn document(diff: &Diff) -> impl Serialize {
    Document {
        base: &diff.base.info,
        new: &diff.new.info,
        interleaved: diff.interleaved,
        conclusion: conclusion_name(diff.conclusion()),
        counts: &diff.counts,
        warnings: &diff.warnings,
        changes: Streamed(|| diff.changes.iter().map(change_data)),
        prediction_errors: Streamed(|| diff.forecasts.iter().map(forecast_data)),
    }
}

fn change_data(change: &Change) -> Value {
    let side = |side: &Side| match side {
        Side::Absent => Value::Null,
        Side::Amount(_, value) => json!(value),
        Side::Text(text) => json!(text),
    };
    json!({
        "status": change.standing, "aspect": change.aspect, "case": change.case,
        "subject": Some(change.subject).filter(|subject| !subject.is_empty()),
        "base": side(&change.base), "new": side(&change.new),
        "unit": if let Side::Amount(unit, _) = change.new { Some(unit) } else { None },
        "change": change.relative, "note": note(&change.note),
    })
}

fn forecast_data(forecast: &Forecast) -> Value {
    let [predicted, measured] = [forecast.predicted, forecast.measured]
        .map(|record| json!({ "outcome": record.outcome, "peak_memory": record.value(Metric::PeakMemory) }));
    json!({ "case": forecast.case, "predicted": predicted, "measured": measured, "error": error(forecast) })
}
