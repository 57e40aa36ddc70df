//! The table "Changes" of a diff.

use crate::analysis::diff::{Aspect, Change, ChangeStatus, Note, Side};
use crate::domain::units::count;
use crate::report::cases::CaseColumn;
use crate::report::table::{Cell, Row, Table, Tone};

pub fn table(changes: &[Change], max_rows: usize) -> Table {
    Table::of(changes, max_rows, row)
}

fn row(change: &Change) -> Row<'static> {
    let mut row = vec![("Status", status_cell(change.status))];
    for &column in CaseColumn::ALL {
        row.push((column.title(), case_cell(change, column)));
    }
    row.extend([
        ("What", Cell::text(describe_subject(change))),
        ("Base", side_cell(&change.base)),
        ("New", side_cell(&change.new)),
        ("Change", Cell::relative(change.relative)),
        ("Note", Cell::optional_text(note_text(&change.note))),
    ]);
    row
}

fn status_cell(status: ChangeStatus) -> Cell {
    let tone = match status {
        ChangeStatus::Regression => Tone::Bad,
        ChangeStatus::Improvement => Tone::Good,
        ChangeStatus::Allowed | ChangeStatus::Changed => Tone::Warn,
        ChangeStatus::Added | ChangeStatus::Removed | ChangeStatus::Inconclusive => Tone::Muted,
    };
    Cell::toned(status, tone)
}

/// Empty where the column does not apply to the change.
fn case_cell(change: &Change, column: CaseColumn) -> Cell {
    let Some(case) = change.case else { return Cell::default() };
    // A change to a model's definition holds for every mode, precision and batch size.
    let names_definition = matches!(column, CaseColumn::Model | CaseColumn::Variant);
    if change.aspect == Aspect::Definition && !names_definition {
        return Cell::default();
    }
    column.cell(case)
}

fn describe_subject(change: &Change) -> String {
    match change.aspect {
        Aspect::Metric => change.subject.into(),
        Aspect::Verdict => format!("verdict of \"{}\"", change.subject),
        Aspect::Definition => format!("definition: {}", change.subject),
        Aspect::Threshold => format!("threshold \"{}\"", change.subject),
        Aspect::Tolerance => format!("[diff] {}", change.subject),
        Aspect::Outcome | Aspect::Case => change.aspect.to_string(),
    }
}

fn side_cell(side: &Side) -> Cell {
    match side {
        Side::Absent => Cell::default(),
        Side::Amount(unit, value) => Cell::amount(unit, Some(*value)),
        Side::Text(text) => Cell::text(text),
    }
}

pub fn note_text(note: &Note) -> Option<String> {
    match *note {
        Note::None => None,
        Note::Text(text) => Some(text.into()),
        Note::Pairs(pairs) => Some(count(pairs, "pair")),
    }
}
