//! The picture that opens a report: every model against the card, with a row for each mode.

mod standing;

use serde::Serialize;

use self::standing::{need, standings};
use crate::domain::metric::Metric;
use crate::domain::run::Run;
use crate::domain::target::Target;
use crate::domain::units::{Unit, bytes};
use crate::report::table::{Cell, Table, Tone};

/// The card's end, in percent of a bar's length. The rest has room for what is over it.
const CARD_END: f64 = 80.0;
const TEXT_BAR_LENGTH: usize = 10;

/// Templates read these fields by name, so the names must not change.
#[derive(Serialize)]
pub struct Picture {
    rows: Vec<PictureRow>,
    omitted: usize,
    /// Empty without a target.
    limits: Vec<Limit>,
}

#[derive(Serialize)]
struct PictureRow {
    model: String,
    /// The position of the model among the run's, from 1.
    model_number: usize,
    /// With its mode.
    case: String,
    need: String,
    status: Cell,
    /// In percent. It is 100 for a need that is off the scale.
    length: f64,
    /// Where the row's other cases are on the same scale.
    marks: Vec<f64>,
    /// As in "2 of 9 oom".
    problems: String,
    /// As in "largest safe batch 64".
    largest: Option<String>,
}

#[derive(Serialize)]
struct Limit {
    at: f64,
    text: String,
    tone: Tone,
}

impl Picture {
    pub fn has_doubted_case(&self) -> bool {
        self.rows.iter().any(|row| row.status.text.ends_with('*'))
    }
}

pub fn picture(run: &Run, max_rows: usize) -> Picture {
    let target = run.experiment.target.as_ref();
    let (standings, omitted) = standings(run, max_rows);
    let largest_need = standings.iter().filter_map(|it| need(it.shown, target)).max();
    let full_length = match target {
        Some(target) => target.usable as f64 * 100.0 / CARD_END,
        None => largest_need.unwrap_or(0).max(1) as f64,
    };
    let length = |bytes: u64| (bytes as f64 / full_length * 1e3).round().min(1e3) / 10.0;

    let mut rows = Vec::new();
    for standing in standings {
        let shown_need = need(standing.shown, target);
        let mut marks =
            Vec::from_iter(standing.entries.iter().filter_map(|it| need(it, target)).map(length));
        marks.sort_by(f64::total_cmp);
        marks.dedup();
        // Host memory is not drawn against a card.
        let is_drawn = target.is_none() || !standing.is_host_memory();
        rows.push(PictureRow {
            model: standing.shown.case.model().into(),
            model_number: standing.model_number,
            case: format!("{}, {}", standing.shown.case.mode, standing.settings()),
            need: shown_need.map(bytes).unwrap_or_default(),
            status: standing.status(target),
            length: if is_drawn { shown_need.map_or(0.0, length) } else { 0.0 },
            marks: if is_drawn { marks } else { Vec::new() },
            problems: standing.problems(target),
            largest: standing.largest(),
        });
    }
    Picture { rows, omitted, limits: target.map(limits).unwrap_or_default() }
}

fn limits(target: &Target) -> Vec<Limit> {
    let limit = |share: f64, name: &str, tone| Limit {
        at: share * CARD_END,
        text: format!("{name} {}", Unit::Bytes.format(share * target.usable as f64)),
        tone,
    };
    vec![
        limit(target.safe, "safe up to", Tone::Good),
        limit(target.tight, "tight up to", Tone::Warn),
        limit(1.0, "oom above", Tone::Bad),
    ]
}

/// The same rows as text. A bar's full length is the card.
pub fn table(run: &Run, max_rows: usize, has_bars: bool) -> Table {
    let target = run.experiment.target.as_ref();
    let has_one_mode = run.entries.windows(2).all(|pair| pair[0].case.mode == pair[1].case.mode);
    let (standings, omitted) = standings(run, max_rows);
    let table = Table::of(standings, max_rows, |standing| {
        let share = standing.shown.figure(Metric::TargetShare).map(|share| share.value);
        let bar = if has_bars && !standing.is_host_memory() { share.map(text_bar) } else { None };
        let mode = if has_one_mode { None } else { Some(standing.shown.case.mode) };
        let need = need(standing.shown, target).map(|need| need as f64);
        let largest = standing.largest().map(|answer| answer.replace("largest safe ", ""));
        vec![
            ("Model", Cell::text(standing.shown.case.model())),
            ("Mode", Cell::optional_text(mode)),
            ("Of the card", Cell::optional_text(bar)),
            ("Need", Cell::amount(&Unit::Bytes, need)),
            ("Status", standing.status(target)),
            ("Case", Cell::text(standing.settings())),
            ("Latency", Cell::metric(standing.record(), Metric::Latency)),
            ("Largest safe", Cell::optional_text(largest)),
            ("Problems", Cell::text(standing.problems(target))),
        ]
    });
    Table { omitted, ..table }
}

fn text_bar(share: f64) -> String {
    let filled = ((share * TEXT_BAR_LENGTH as f64).round() as usize).min(TEXT_BAR_LENGTH);
    let overflow = if share > 1.0 { "▸" } else { "" };
    format!("{}{}{overflow}", "█".repeat(filled), "░".repeat(TEXT_BAR_LENGTH - filled))
}
