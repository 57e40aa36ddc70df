//! The picture that opens a report: every model against the card.
//!
//! Each model has a row for each mode. The row shows its safe case that needs most, or if none is
//! safe, the case that needs least.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::cells::{marked_if_doubted, search_answer};
use crate::domain::case::{Case, Mode};
use crate::domain::metric::Metric;
use crate::domain::record::{Outcome, Record};
use crate::domain::run::{Entry, Run, by_model};
use crate::domain::target::{Fit, Target};
use crate::domain::threshold::{Level, Verdict};
use crate::domain::units::{Unit, bytes};
use crate::report::cases::status;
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

/// A model's cases in one mode.
struct Standing<'a> {
    model_number: usize,
    entries: Vec<&'a Entry>,
    shown: &'a Entry,
    /// How many of the entries fail a threshold of level `error` by their values.
    failing: usize,
}

/// The `max_rows` most troubled ones in the spec's order, and how many are left out.
fn standings(run: &Run, max_rows: usize) -> (Vec<Standing<'_>>, usize) {
    let target = run.experiment.target.as_ref();
    let failing = failing_cases(run);
    let mut standings = Vec::new();
    for (index, of_model) in by_model(&run.entries).enumerate() {
        for mode in [Mode::Inference, Mode::Training] {
            let entries: Vec<&Entry> = of_model.iter().filter(|it| it.case.mode == mode).collect();
            if let Some(shown) = choose(&entries, target) {
                let failing = failing.get(&(shown.case.model(), mode)).copied().unwrap_or(0);
                standings.push(Standing { model_number: index + 1, entries, shown, failing });
            }
        }
    }
    let omitted = standings.len().saturating_sub(max_rows);
    standings.sort_by_cached_key(|standing| Reverse(standing.trouble(target)));
    standings.truncate(max_rows);
    standings.sort_by_key(|standing| (standing.model_number, standing.shown.case.mode));
    (standings, omitted)
}

/// For each model and mode, the number of cases whose values fail the run.
fn failing_cases(run: &Run) -> HashMap<(&str, Mode), usize> {
    let mut positions = HashSet::new();
    for judgement in &run.judgements {
        let is_error = run.experiment.thresholds[judgement.threshold].level == Level::Error;
        if is_error && judgement.verdict == Verdict::Fail && judgement.value.is_some() {
            positions.extend(judgement.case);
        }
    }
    let mut counts = HashMap::new();
    for position in positions {
        let case = &run.entries[position].case;
        *counts.entry((case.model(), case.mode)).or_default() += 1;
    }
    counts
}

fn choose<'a>(entries: &[&'a Entry], target: Option<&Target>) -> Option<&'a Entry> {
    let is_safe = |entry: &&Entry| {
        let record = entry.record.as_ref().filter(|record| record.outcome == Outcome::Ok);
        record.is_some_and(|record| {
            record.has_only_host_memory() || record.fit(target).is_none_or(|fit| fit == Fit::Safe)
        })
    };
    let with_need = entries.iter().copied().filter(|entry| need(entry, target).is_some());
    let most_demanding_safe = with_need.clone().filter(is_safe).max_by_key(|it| need(it, target));
    let is_oom = |entry: &Entry| entry.record.as_ref().is_some_and(|it| it.outcome == Outcome::Oom);
    most_demanding_safe
        .or_else(|| with_need.min_by_key(|entry| (is_oom(entry), need(entry, target))))
        .or_else(|| {
            entries.iter().copied().min_by_key(|entry| entry.case.batch_size.unwrap_or(u64::MAX))
        })
}

/// With a target, this includes the overhead.
fn need(entry: &Entry, target: Option<&Target>) -> Option<u64> {
    let record = entry.record.as_ref()?;
    let need = match (target, record.value(Metric::TargetShare)) {
        (Some(target), Some(share)) => share * target.usable as f64,
        (Some(_), None) => return None,
        (None, _) => record.value(Metric::PeakMemory).or(record.value(Metric::ProcessMemory))?,
    };
    Some(need.round() as u64)
}

impl Picture {
    pub fn has_doubted_case(&self) -> bool {
        self.rows.iter().any(|row| row.status.text.ends_with('*'))
    }
}

impl Standing<'_> {
    fn record(&self) -> Option<&Record> {
        self.shown.record.as_ref()
    }

    fn is_host_memory(&self) -> bool {
        self.record().is_some_and(Record::has_only_host_memory)
    }

    fn status(&self, target: Option<&Target>) -> Cell {
        marked_if_doubted(status(self.record(), target), self.record())
    }

    /// Names only what tells the shown case from the row's others.
    fn settings(&self) -> String {
        let case = &self.shown.case;
        let mut words = vec![case.precision.to_string()];
        let is_only_batch_one = self.entries.iter().all(|entry| entry.case.batch_size == Some(1));
        if let Some(size) = case.batch_size
            && !is_only_batch_one
        {
            words.push(format!("batch {size}"));
        }
        words.push(case.definition.variant());
        words.join(" ").trim_end().into()
    }

    /// Higher for a row that a shortened list should keep.
    fn trouble(&self, target: Option<&Target>) -> (bool, bool, Option<u64>) {
        let has_fault = self.records().any(|record| record.outcome.is_fault());
        let has_problems = !self.problems(target).is_empty();
        (has_fault || self.failing > 0, has_problems, need(self.shown, target))
    }

    fn records(&self) -> impl Iterator<Item = &Record> {
        self.entries.iter().filter_map(|entry| entry.record.as_ref())
    }

    /// The answers for the batch and for a param, as in "largest safe batch 64".
    fn largest(&self) -> Option<String> {
        let answers: Vec<String> = [false, true]
            .into_iter()
            .filter_map(|of_param| self.closest_answer(of_param))
            .collect();
        if answers.is_empty() { None } else { Some(answers.join("; ")) }
    }

    /// The answer of the search that is most like the shown case.
    fn closest_answer(&self, of_param: bool) -> Option<String> {
        let shown = &self.shown.case;
        let differences = |case: &Case| {
            let batch_differs = case.batch_size.is_some() && case.batch_size != shown.batch_size;
            let is_other_variant = case.definition.swept_params().any(|(param, value)| {
                case.definition.searched_param() != Some(param)
                    && shown.definition.params.get(param) != Some(value)
            });
            (case.precision != shown.precision, is_other_variant, batch_differs)
        };
        let searches = self.entries.iter().filter(|entry| {
            entry.case.definition.searched_param().is_some() == of_param
                && search_answer(entry).is_some()
        });
        let search = searches.min_by_key(|entry| differences(&entry.case))?;
        let mut answer = search_answer(search)?;
        let (precision_differs, is_other_variant, batch_differs) = differences(&search.case);
        if precision_differs {
            answer += &format!(" in {}", search.case.precision);
        }
        if let Some(size) = search.case.batch_size
            && batch_differs
        {
            answer += &format!(" at batch {size}");
        }
        if is_other_variant {
            answer += &format!(" with {}", search.case.definition.variant());
        }
        Some(answer)
    }

    /// As in "2 of 9 oom, 1 critical". A search that has its answer is not among the nine.
    fn problems(&self, target: Option<&Target>) -> String {
        let mut counts = Vec::new();
        for outcome in [Outcome::Oom, Outcome::Crashed, Outcome::Timeout, Outcome::Unsupported] {
            let number = self.records().filter(|record| record.outcome == outcome).count();
            counts.push((number, outcome.to_string()));
        }
        let critical = self.records().filter(|record| record.is_critical(target)).count();
        counts.push((critical, Fit::Critical.to_string()));
        counts.retain(|(number, _)| *number > 0);

        let cases = self.entries.iter().filter(|entry| search_answer(entry).is_none()).count();
        let mut parts = Vec::new();
        for (number, word) in counts {
            let whole = if parts.is_empty() { format!(" of {cases}") } else { String::new() };
            parts.push(format!("{number}{whole} {word}"));
        }
        if self.failing > 0 {
            parts.push("fails a threshold".into());
        }
        parts.join(", ")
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
