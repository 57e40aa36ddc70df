//! Cells that several of a report's tables have.

use crate::analysis::doubts;
use crate::domain::case::Case;
use crate::domain::metric::Metric;
use crate::domain::named::Named;
use crate::domain::record::{Outcome, Record};
use crate::domain::run::{Entry, Run};
use crate::domain::threshold::{Judgement, Level, Verdict};
use crate::kinds;
use crate::report::table::{Cell, Tone};

/// `peak_memory`, or else `process_memory` with a mark. An external program has only the second,
/// since its allocations cannot be counted.
pub fn peak_cell(record: Option<&Record>) -> Cell {
    let peak = Cell::metric(record, Metric::PeakMemory);
    if !peak.is_empty() {
        return peak;
    }
    let mut process = Cell::metric(record, Metric::ProcessMemory);
    if !process.is_empty() {
        process.text.push_str(" (process)");
    }
    process
}

pub fn verdict_cell(verdict: Verdict, level: Level) -> Cell {
    match verdict {
        Verdict::Pass => Cell::toned(verdict, Tone::Good),
        Verdict::Fail if level == Level::Warn => Cell::toned("fail (warn)", Tone::Warn),
        Verdict::Fail => Cell::toned(verdict, Tone::Bad),
        Verdict::Inconclusive => Cell::toned(verdict, Tone::Warn),
        Verdict::Skipped => Cell::toned(verdict, Tone::Muted),
    }
}

/// The name of the case that a verdict is about. Empty if its threshold selected no case.
pub fn judged_case_cell(run: &Run, judgement: &Judgement) -> Cell {
    Cell::optional_text(judgement.case.map(|position| &run.entries[position].case))
}

/// The answer of a `largest` search, as in "4,096 at batch 1".
pub fn largest_value(entry: &Entry) -> Cell {
    let (Some(record), Some(batch_size)) = (&entry.record, entry.case.batch_size) else {
        return Cell::default();
    };
    if !entry.case.is_search() || record.outcome != Outcome::Ok {
        return Cell::default();
    }
    match entry.figure(Metric::LargestValue) {
        Some(figure) => {
            Cell::number(figure.value, format!("{} at batch {batch_size}", figure.text()))
        }
        None => Cell::toned(format!("none at batch {batch_size}"), Tone::Bad),
    }
}

/// As in "largest safe batch 64". Absent for a case that is no search, or that has no answer.
pub fn search_answer(entry: &Entry) -> Option<String> {
    answer_of(&entry.case, entry.record.as_ref()?)
}

pub fn answer_of(case: &Case, record: &Record) -> Option<String> {
    if !case.is_search() || record.outcome != Outcome::Ok {
        return None;
    }
    let (subject, metric) = match case.definition.searched_param() {
        Some(param) => (param, Metric::LargestValue),
        None => ("batch", Metric::MaxBatchSize),
    };
    Some(match record.get(metric.name()) {
        Some(figure) if figure.value > 0.0 || metric == Metric::LargestValue => {
            let basis = if kinds::is_judged_by_host_memory(case) { ", by host memory" } else { "" };
            format!("largest safe {subject} {}{basis}", figure.text())
        }
        _ => format!("no {subject} is safe"),
    })
}

/// Adds a `*` if there is a warning about the record's figures.
pub fn marked_if_doubted(mut cell: Cell, record: Option<&Record>) -> Cell {
    if record.is_some_and(|record| record.notes.iter().any(doubts::is_shown)) {
        cell.text.push('*');
    }
    cell
}
