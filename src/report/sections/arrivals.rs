//! The table "Token by token", for a model that generates text while fragments of its weights are
//! still arriving. It compares each token with the one that the whole model gives.

use crate::domain::case::Case;
use crate::domain::record::Arrival;
use crate::domain::run::Entry;
use crate::report::cases::{CaseColumn, case_cells, remove_constant_columns};
use crate::report::table::{Cell, Row, Table, Tone};

struct GeneratedToken<'a> {
    case: &'a Case,
    /// Its place in the case's text, from 1.
    number: u64,
    arrival: &'a Arrival,
}

/// `entries` are one model's cases.
pub fn table(entries: &[Entry], max_rows: usize) -> Table {
    let mut tokens = Vec::new();
    for entry in entries {
        let Some(record) = &entry.record else { continue };
        for (index, arrival) in record.curves.arrivals.iter().enumerate() {
            tokens.push(GeneratedToken { case: &entry.case, number: index as u64 + 1, arrival });
        }
    }

    let mut table = Table::of(tokens, max_rows, row);
    let usually_constant = [CaseColumn::Mode, CaseColumn::Precision, CaseColumn::Batch];
    remove_constant_columns(&mut table, &usually_constant);
    table
}

fn row(token: GeneratedToken) -> Row<'static> {
    let arrival = token.arrival;
    let agreement =
        if arrival.agrees { Cell::toned("yes", Tone::Good) } else { Cell::toned("no", Tone::Warn) };

    let mut row = case_cells(token.case, CaseColumn::WITHIN_MODEL);
    row.extend([
        ("Token", Cell::whole(Some(token.number))),
        ("Fragments", Cell::whole(Some(arrival.loaded as u64))),
        // Quotes show the spaces and line breaks in a token.
        ("Generated", Cell::text(format!("{:?}", arrival.token))),
        ("Whole model", Cell::text(format!("{:?}", arrival.expected))),
        ("Agrees", agreement),
    ]);
    row
}
